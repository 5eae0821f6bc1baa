"""What the cache counts as the same request, its modes, and one call for identical requests."""

import contextlib
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError, ModelError
from persona_test.models import ModelPool, PromptTooLong, open_model
from tests.support.scripted import ScriptedBackend, pool_of
from tests.support.server import ScriptedServer, error, in_turn

ANN = [{"role": "system", "content": "You are Ann."}, {"role": "user", "content": "Hi"}]


@pytest.fixture
def server():
    numbers = itertools.count(1)
    with ScriptedServer(lambda messages: str(next(numbers))) as server:
        yield server


@pytest.fixture
def run(server, tmp_path):
    def run(name=server.model, messages=ANN, *, cache="use", seed=0, **settings):
        with open_model(name, cache=cache, cache_dir=tmp_path / "cache", seed=seed) as model:
            return model(messages, **settings)

    return run


def test_whatever_decides_a_reply_is_a_miss(server, run):
    replies = [
        run(),
        run(f"other@{server.url}/v1"),
        run(f"scripted@{server.url}/v2"),
        run(f"{server.model}#v1"),
        run(f"{server.model}#v2"),
        run(max_tokens=9),
        run(top_p=0.5),
        run(messages=[{"role": "system", "content": "You are Bob."}, ANN[1]]),
        run(messages=[{"role": "user", "content": "You are Ann."}, ANN[1]]),
        run(temperature=1),
        run(temperature=1, seed=1),
    ]
    assert len(set(replies)) == len(replies)


def test_what_decides_nothing_is_a_hit(server, run, monkeypatch):
    server.reply = lambda messages: "Hello."
    first, tagged = run(top_p=0.5, logit_bias={"1": 1, "2": 2}), run(f"{server.model}#v1")
    monkeypatch.setenv("PERSONA_API_KEY", "sk-another-0123456789")
    reordered = [{"content": message["content"], "role": message["role"]} for message in ANN]
    same = {"logit_bias": {"2": 2, "1": 1}, "top_p": 0.5, "temperature": 0.0, "seed": 5}
    assert run(f"{server.model}/", reordered, cache="replay", **same) == first
    assert run(f"scripted@{server.url}/elsewhere#v1") == tagged
    assert len(server.requests) == 2


@pytest.mark.parametrize("in_a_case", [True, False])
def test_samples_keep_their_order_and_only_new_ones_are_paid_for(server, tmp_path, in_a_case):
    def sample(count):
        with (
            open_model(f"{server.model}#v1", cache_dir=tmp_path) as model,
            CaseContext() if in_a_case else contextlib.nullcontext(),
        ):
            return [model(ANN, temperature=0.7) for _ in range(count)], len(server.requests)

    assert [sample(3), sample(3), sample(4)] == [(list("123"), 3), (list("123"), 3), (list("1234"), 4)]


def test_an_error_is_not_cached(server, run, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    server.reply = in_turn(error(503), "Hello")
    with pytest.raises(ModelError, match="503"):
        run()
    assert run() == "Hello"


def test_an_overlong_prompt_is_cached_so_that_a_replay_shortens_it_too(server, run):
    server.reply = lambda messages: error(400, "This model's maximum context length is 2048 tokens.")
    for cache in ("use", "replay"):
        with pytest.raises(PromptTooLong):
            run(cache=cache)


def test_a_reply_that_the_caller_does_not_keep_is_asked_for_again(server, tmp_path):
    model = open_model(server.model, cache_dir=tmp_path)
    assert [model.complete(ANN, keep=lambda reply: reply.text == "2").text for _ in range(3)] == ["1", "2", "2"]


def test_the_explicit_modes(server, run, tmp_path):
    with pytest.raises(ModelError, match="replay makes no calls"):
        run(cache="replay")
    assert run(cache="off") == "1"
    assert not list(tmp_path.iterdir())
    assert [
        run(f"{server.model}#v1", cache=mode) for mode in ("use", "use", "off", "replay", "refresh", "use")
    ] == list("223244")
    with open_model(server.model, cache="refresh", cache_dir=tmp_path / "cache") as model:
        assert [model(ANN), model(ANN)] == ["5", "5"]


def test_usage_gives_the_age_of_the_oldest_reply(server, run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1_000_000)
        run()
    run(max_tokens=9)
    with ModelPool(cache_dir=tmp_path / "cache", cache_mode="replay") as pool:
        pool.model(server.model)(ANN)
        pool.model(server.model)(ANN, max_tokens=9)
        assert (pool.usage()["made"], pool.usage()["cached"], pool.usage()["oldest_cached"]) == (0, 2, 1_000_000)


def test_identical_requests_in_flight_make_one_call(server, tmp_path):
    server.latency = 0.05
    with ModelPool(cache_dir=tmp_path) as pool, ThreadPoolExecutor(16) as threads:
        assert set(threads.map(pool.model(server.model), [ANN] * 16)) == {"1"}
        assert (pool.usage()["made"], pool.usage()["cached"]) == (1, 15)


class Downloaded(ScriptedBackend):
    pinned = True

    def __init__(self, *, on_disk, on_hub):
        super().__init__(lambda messages: f"from {self.on_disk}")
        self.on_disk, self.on_hub = on_disk, on_hub

    def revision(self, *, fetch):
        if fetch:
            self.on_disk = self.on_disk or self.on_hub
        return self.on_disk


def test_a_revision_is_in_the_key_and_a_replay_needs_no_weights(tmp_path):
    def run(on_disk, on_hub, messages=ANN, **options):
        backend = Downloaded(on_disk=on_disk, on_hub=on_hub)
        with pool_of(backend, cache_dir=tmp_path, **options) as pool:
            return pool.model("m")(messages), len(backend.requests), backend.on_disk

    assert run(None, "r1") == ("from r1", 1, "r1")
    assert run(None, "r2", cache_mode="replay") == run(None, "r2") == ("from r1", 0, None)
    assert run(None, "r2", ANN[1:]) == ("from r2", 1, "r2")
    assert run("r2", "r2") == ("from r2", 1, "r2")
    assert run("r1", "r2") == ("from r1", 0, "r1")


def test_remember_computes_once_per_declared_version(server, tmp_path):
    def run(version, value, cache="use"):
        with open_model(server.model, cache=cache, cache_dir=tmp_path) as model:
            return model.remember(["bot", version], lambda: value)

    assert [run(1, (0, None)), run(1, "new"), run(1, "new", "replay"), run(2, "new")] == [[0, None]] * 3 + ["new"]
    with pytest.raises(ModelError, match="replay"):
        run(3, "new", "replay")
    with pytest.raises(InputError, match="only JSON"):
        run(3, object())


def test_settings_that_are_equal_in_python_but_not_in_json_are_other_requests(run):
    assert [run(extra=value) for value in (1, 1.0, True, [1], 1)] == ["1", "2", "3", "4", "1"]


def test_a_list_among_the_settings_is_read_anew_after_it_was_changed(server, run):
    stop = ["a"]
    first = run(stop=stop)
    stop.append("b")
    assert [first, run(stop=stop), run(stop=["a"])] == ["1", "2", "1"]
