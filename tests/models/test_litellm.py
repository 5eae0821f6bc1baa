"""litellm's OpenAI and Anthropic routes, against a loopback server."""

import subprocess
import sys
import time

import pytest

from persona_test.core.errors import FatalModelError, InputError, ModelError, RequestRejected
from persona_test.models import ModelPool, PromptTooLong
from tests.support.scripted import shown_by_pytest
from tests.support.server import Raw, ScriptedServer, anthropic_message, completion, error, in_turn

KEY = "sk-loopback-0123456789abcdef"
OPENAI, ANTHROPIC = "openai/gpt-4o-mini", "anthropic/claude-haiku-4-5"
MESSAGES = [{"role": "system", "content": "You are Ann."}, {"role": "user", "content": "Hi"}]
both_routes = pytest.mark.parametrize("name", [OPENAI, ANTHROPIC])


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer(lambda messages: "Hello") as server:
        for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(variable, f"{server.url}/v1")
        for variable in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield server


@pytest.fixture
def pool(tmp_path):
    with ModelPool(cache_dir=tmp_path) as pool:
        yield pool


@pytest.mark.parametrize(("name", "dollars_per_million"), [(OPENAI, (0.15, 0.6)), (ANTHROPIC, (1, 5))])
def test_a_call_is_answered_and_priced(server, pool, name, dollars_per_million, capsys):
    assert pool.model(name)(MESSAGES) == "Hello"
    (request,) = server.requests
    assert (request["temperature"], request["max_tokens"]) == (0, 512)
    assert KEY in str(server.headers[0])
    assert pool.usage()["cost"] == pytest.approx((10 * dollars_per_million[0] + 2 * dollars_per_million[1]) / 1e6)
    assert capsys.readouterr().out == ""


@both_routes
def test_passing_faults_are_retried_by_our_policy_alone(server, pool, name):
    faults = [error(500), error(429), error(529), Raw(drop_after=0), Raw(body=b'{"choices": [{'), Raw(body={})]
    server.reply = in_turn(*faults, "Hello")
    assert pool.model(name)(MESSAGES) == "Hello"
    assert len(server.requests) == 7


@both_routes
def test_litellm_adds_no_retries_of_its_own(server, pool, name, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "1")
    server.reply = lambda messages: error(503)
    with pytest.raises(ModelError, match="503"):
        pool.model(name)(MESSAGES)
    assert len(server.requests) == 2


@both_routes
def test_retry_after_is_honoured(server, pool, name):
    server.reply = in_turn(error(429, headers={"Retry-After": "0.4"}), "Hello", times=(times := []))
    pool.model(name)(MESSAGES)
    assert times[1] - times[0] >= 0.4


@both_routes
@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "_API_KEY"),
        (error(429, "No more for you", code="insufficient_quota"), "quota"),
        (error(400, "Your credit balance is too low"), "quota"),
        (error(404, "model: nope", code="model_not_found"), "name"),
    ],
)
def test_a_lasting_failure_stops_after_one_call_and_hides_the_key(server, pool, name, response, said):
    server.reply = lambda messages: response
    for _ in range(2):
        with pytest.raises(FatalModelError, match=said) as caught:
            pool.model(name)(MESSAGES)
        assert KEY not in shown_by_pytest(caught)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("name", "variable"), [(OPENAI, "OPENAI_API_KEY"), (ANTHROPIC, "ANTHROPIC_API_KEY")])
def test_a_missing_key_is_named(server, pool, name, variable, monkeypatch):
    monkeypatch.delenv(variable)
    with pytest.raises(FatalModelError, match=f"needs a key. Set {variable}"):
        pool.model(name)(MESSAGES)
    assert not server.requests


@pytest.mark.parametrize("name", ["no-such-model", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_an_unknown_model_is_one_clear_error(server, pool, name, capsys):
    with pytest.raises(FatalModelError, match=r"is unknown. Write hf:NAME"):
        pool.model(name)(MESSAGES)
    assert capsys.readouterr().out == ""


@both_routes
def test_a_dead_server_stops_the_run(server, pool, name):
    server.__exit__()
    with pytest.raises(FatalModelError, match="Cannot reach"):
        pool.model(name)(MESSAGES)


@pytest.mark.parametrize(
    ("name", "response"),
    [(OPENAI, completion(None, finish_reason="length")), (ANTHROPIC, anthropic_message("", stop_reason="max_tokens"))],
)
def test_a_reply_cut_off_names_the_limit(server, pool, name, response):
    server.reply = lambda messages: response
    with pytest.raises(ModelError, match="max_tokens=512"):
        pool.model(name)(MESSAGES)
    assert [body["max_tokens"] for body in server.requests] == [512, 4608, 16896]


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_a_reply_that_broke_off_is_not_taken_for_a_whole_one(server, pool, reason):
    server.reply = in_turn(completion("Hel", finish_reason=reason), "Hello")
    assert pool.model(OPENAI)(MESSAGES) == "Hello"


def test_a_refusal_with_null_content_is_the_reply(server, pool):
    server.reply = lambda messages: completion(None, refusal="I can't help with that.")
    assert pool.model(OPENAI)(MESSAGES) == "I can't help with that."


@both_routes
def test_an_overlong_prompt_is_told_apart(server, pool, name):
    server.reply = lambda messages: error(400, "prompt is too long: 210000 tokens > 200000 maximum")
    with pytest.raises(PromptTooLong):
        pool.model(name)(MESSAGES)


@both_routes
def test_a_trickling_reply_times_out_and_is_retried(server, pool, name, monkeypatch):
    pool.model(f"{name}#warm")(MESSAGES)
    monkeypatch.setenv("PERSONA_CALL_TIMEOUT", "1")
    server.reply = in_turn(Raw(body=b" " * 1000, trickle=0.05), "Hello")
    start = time.monotonic()
    assert pool.model(name)(MESSAGES) == "Hello"
    assert time.monotonic() - start < 25


def test_a_seed_that_the_provider_lacks_is_dropped(server, pool):
    assert pool.model(ANTHROPIC)(MESSAGES, temperature=0.7) == "Hello"
    assert pool.usage()["dropped_settings"] == ["seed"]
    assert server.requests[0]["temperature"] == 0.7


def test_a_temperature_that_litellm_itself_refuses(server, pool):
    model = pool.model("openai/o3-mini")
    assert model(MESSAGES) == "Hello"
    assert pool.usage()["dropped_settings"] == ["temperature"]
    with pytest.raises(RequestRejected, match="remove the setting temperature"):
        model(MESSAGES, temperature=0)


@pytest.mark.parametrize("effort", ["low", "medium", "high"])
def test_claude_gets_more_tokens_than_its_thinking_budget(server, effort):
    def respond(body):
        if body["max_tokens"] <= body["thinking"]["budget_tokens"]:
            return error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        return (
            error(400, "`temperature` may only be set to 1 when thinking is enabled.")
            if "temperature" in body
            else "Hi"
        )

    server.respond = respond
    with ModelPool(cache_mode="off", settings={"reasoning_effort": effort}) as pool:
        assert pool.model(ANTHROPIC)(MESSAGES) == "Hi"


def test_an_unlisted_models_cost_is_unknown_and_cannot_be_limited(server, pool):
    pool.model("openai/our-own-model")(MESSAGES)
    assert pool.usage()["cost"] is None
    with ModelPool(cache_mode="off", max_cost=1) as limited, pytest.raises(FatalModelError, match="--persona-price"):
        limited.model("openai/our-own-model")(MESSAGES)
    assert len(server.requests) == 1


def test_the_listed_price_keeps_the_cost_limit(server):
    with ModelPool(cache_mode="off", max_cost=0.0003) as pool:
        pool.model(OPENAI)(MESSAGES, max_tokens=400)
        with pytest.raises(FatalModelError, match="cost limit"):
            pool.model(OPENAI)(MESSAGES, max_tokens=500)
    assert len(server.requests) == 1


def test_the_base_url_is_in_the_key_unless_a_tag_stands_in(server, tmp_path, monkeypatch):
    def made(name):
        with ModelPool(cache_dir=tmp_path, cache_mode="use") as pool:
            pool.model(name)(MESSAGES)
            return 1 - pool.usage()["cached"]

    assert [made(OPENAI), made(OPENAI), made(f"{OPENAI}#v1")] == [1, 0, 1]
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}-other")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/other")
    assert made(OPENAI) == 0
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other/v1")
    assert [made(OPENAI), made(f"{OPENAI}#v1")] == [1, 0]
    assert server.requests[1]["model"] == "gpt-4o-mini"


def test_a_cached_reply_needs_neither_litellm_nor_a_key(server, pool, tmp_path, monkeypatch):
    pool.model(OPENAI)(MESSAGES)
    monkeypatch.delenv("OPENAI_API_KEY")
    script = f"""
import sys
from persona_test.models import open_model
model = open_model({OPENAI!r}, cache="replay", cache_dir={str(tmp_path)!r})
print(model({MESSAGES!r}), {{"litellm", "urllib3"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Hello set()\n"


def test_without_litellm_the_error_gives_the_install_command(server, pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", None)
    with pytest.raises(InputError, match=r'pip install "\.\[litellm\]"'):
        pool.model(OPENAI)(MESSAGES)
