"""`--persona-cache auto` reuses an earlier run's replies only for a pinned model."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from persona_test.core.context import CaseContext
from persona_test.core.errors import ModelError
from persona_test.models import ModelPool
from persona_test.models.cache import open_store
from tests.support.scripted import ScriptedBackend, pool_of
from tests.support.server import ScriptedServer, completion, error

JUNE, JULY = "gpt-4o-mini-2024-06-18", "claude-haiku-20240718"


def said(text):
    return [{"role": "user", "content": str(text)}]


def served_by(name, text="tea"):
    response = completion(text)
    response.body["model"] = name
    return lambda messages: response


@pytest.fixture
def server():
    with ScriptedServer(lambda messages: "tea") as server:
        yield server


@pytest.fixture
def run(server, tmp_path):
    """Asks 20 questions twice. Returns the distinct replies, the calls that were made, and the warnings."""

    def run(tag="", role="model", **options):
        with ModelPool(cache_dir=tmp_path, **options) as pool, ThreadPoolExecutor(8) as threads:
            replies = set(threads.map(pool.model(server.model + tag, role), [*map(said, range(20))] * 2))
            return replies, pool.usage()["made"], pool.warnings

    return run


@pytest.mark.parametrize("name", ["scripted", "llama-3.1-70b-2024", "build-12024071812", "m-2024-13-45"])
def test_an_unpinned_model_is_asked_in_every_run_and_the_summary_says_why(server, run, name):
    server.reply = served_by(name)
    assert run() == ({"tea"}, 20, [])
    server.reply = served_by(name, "mud")
    replies, made, (line,) = run()
    assert (replies, made) == ({"mud"}, 20)
    assert server.model in line and "#v1" in line and "\n" not in line
    assert run(cache_mode="use") == run(cache_mode="replay") == ({"mud"}, 0, [])


@pytest.mark.parametrize("options", [{"tag": "#v1"}, {"role": "judge"}, {"role": "user"}, {"role": "writer"}])
def test_a_tagged_model_and_one_that_is_not_under_test_are_reused(server, run, options):
    assert [run(**options) for _ in range(2)] == [({"tea"}, 20, []), ({"tea"}, 0, [])]
    assert len(server.requests) == 20


@pytest.mark.parametrize("name", [JUNE, JULY])
def test_a_snapshot_is_reused_after_one_live_call_whose_reply_counts(server, run, name):
    server.reply = served_by(name)
    run()
    server.reply = served_by(name, "mud")
    assert run() == ({"tea", "mud"}, 1, [])


@pytest.mark.parametrize("now", [JULY, "latest"])
def test_an_alias_that_moved_is_asked_again(server, run, now):
    server.reply = served_by(JUNE)
    run()
    server.reply = served_by(now, "mud")
    assert run()[:2] == ({"mud"}, 20)


def test_a_snapshot_that_cannot_be_confirmed_is_not_reused(server, tmp_path, run, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    server.reply = served_by(JUNE)
    run()
    server.reply = lambda messages: error(500)
    with ModelPool(cache_dir=tmp_path) as pool:
        for number in range(3):
            with pytest.raises(ModelError, match="500"):
                pool.model(server.model)(said(number))


def test_the_workers_of_a_run_share_the_one_live_call(server, run):
    server.reply = served_by(JUNE)
    run()
    assert [run(run_id="second", shared=True)[1] for _ in range(3)] == [1, 0, 0]


def test_a_resumed_run_pays_for_nothing_twice_and_reuses_no_older_run(server, tmp_path, run):
    run()
    server.reply = lambda messages: "mud"
    with ModelPool(cache_dir=tmp_path) as killed:
        for number in range(15):
            killed.model(server.model)(said(number))
    assert run(resume=killed.run_id)[:2] == ({"mud"}, 5)


@pytest.mark.parametrize(("name", "calls"), [("scripted", 20), (JUNE, 0)])
def test_a_dry_run_counts_what_would_be_asked_again(server, run, name, calls):
    server.reply = served_by(name)
    run()
    assert (run(dry_run=True)[1], len(server.requests)) == (calls, 20)


@pytest.mark.parametrize(("revisions", "calls"), [(["", ""], 2), (["r1", "r1"], 1), (["r1", "r2"], 2)])
def test_a_plugin_is_pinned_by_its_revision(tmp_path, revisions, calls):
    backend = ScriptedBackend(lambda messages: "tea")
    for revision in revisions:
        backend.revision = lambda *, fetch, revision=revision: revision if fetch else None
        with pool_of(backend, cache_dir=tmp_path) as pool:
            pool.model("m")(said(1))
    assert len(backend.requests) == calls


def through_the_gateway(model, name=None):
    body = {"model": name or model.name, "messages": said(1)}
    answer = httpx.post(f"{model.base_url}/chat/completions", json=body, trust_env=False, verify=False)
    return answer.json()["choices"][0]["message"]["content"]


def remember(model, compute):
    return model.remember("key", compute)


def remember_turn(model, compute):
    # A turn does not see the calls of a client that was made outside its case.
    return model.remember_turn("key", compute, refresh=False, formerly=None)


@pytest.mark.parametrize("cached", [remember, remember_turn])
@pytest.mark.parametrize(
    ("tag", "compute", "second"),
    [
        ("", lambda model: model(said(1)), "mud"),
        ("", through_the_gateway, "mud"),
        ("", lambda model: through_the_gateway(model.bound_to(CaseContext())), "mud"),
        ("", lambda model: model.remember("inner", lambda: model(said(1))), "mud"),
        ("#v1", lambda model: through_the_gateway(model, "spare"), "mud"),
        ("#v1", lambda model: model(said(1)), "remembered"),
        ("#v1", through_the_gateway, "remembered"),
        ("", lambda model: "tea", "remembered"),
    ],
)
def test_a_remembered_value_never_stands_in_for_an_unpinned_model(server, tmp_path, cached, tag, compute, second):
    def run(mode="auto"):
        with ModelPool(cache_dir=tmp_path, cache_mode=mode) as pool, CaseContext() as case:
            model, values = pool.model(server.model + tag).bound_to(case), []
            for _ in range(2):
                cached(model, lambda: values.append(compute(model)) or values[-1])
            return values or ["remembered"]

    assert run() == ["tea"]
    server.reply = lambda messages: "mud"
    assert [run(), run("use"), run("replay")] == [[second], ["remembered"], ["remembered"]]


def test_another_cases_call_does_not_expire_a_remembered_value(server, tmp_path):
    def run(value):
        with ModelPool(cache_dir=tmp_path) as pool, CaseContext():
            model = pool.model(server.model)

            def compute():
                with CaseContext():
                    model(said(1))
                return value

            return model.remember("key", compute)

    assert [run("first"), run("second")] == ["first", "first"]


@pytest.mark.parametrize(("tag", "value"), [("", "new"), ("#v1", "old")])
def test_a_value_from_an_earlier_release_is_reused_only_with_a_pinned_model(server, tmp_path, tag, value):
    with ModelPool(cache_dir=tmp_path) as pool:
        pool.model(server.model + tag).remember("key", lambda: "old")
    with closing(open_store(tmp_path)) as store:
        ((key, text),) = store.items()
        fields = json.loads(text)
        store.put({key: json.dumps({name: fields[name] for name in ("format", "kind", "model", "created", "value")})})
    with ModelPool(cache_dir=tmp_path) as pool:
        assert pool.model(server.model + tag).remember("key", lambda: "new") == value
