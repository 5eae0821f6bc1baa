"""Providers and servers as they really answer, on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from persona_test.core.errors import FatalModelError, PromptTooLong
from persona_test.models import ModelPool, open_model
from tests.support.server import Raw, ScriptedServer, completion, error, in_turn

HI = [{"role": "system", "content": "You are Ann."}, {"role": "user", "content": "Hi"}]


def ask_all(model, count):
    with ThreadPoolExecutor(32) as threads:
        futures = [threads.submit(model, [{"role": "user", "content": str(n)}]) for n in range(count)]
        return [future.exception() or future.result() for future in futures]


def gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.3s"}]
    message = "You exceeded your current quota. Please retry in 0.3s."
    return Raw(status=429, body=[{"error": {"code": 429, "message": message, "details": details}}])


@pytest.mark.parametrize(
    "first",
    [
        error(500, "Context size has been exceeded."),
        error(402, "Too many requests in flight", code="in_flight_budget_exhausted"),
        error(429, "Allocated quota exceeded, please increase your quota limit.", code="insufficient_quota"),
    ],
)
def test_a_busy_server_is_asked_again(first):
    with ScriptedServer(in_turn(first, "Hello")) as server, open_model(server.model, cache="off") as model:
        assert model(HI) == "Hello"


def test_a_wait_in_the_body_is_kept():
    times = []
    reply = in_turn(gemini("GenerateRequestsPerMinutePerProject"), "Hello", times=times)
    with ScriptedServer(reply) as server, open_model(server.model, cache="off") as model:
        assert model(HI) == "Hello"
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (gemini("GenerateRequestsPerDayPerProject"), "spent"),
        (error(400, "You have reached your specified API usage limits."), "spent"),
        (Raw(body={"error": "Unexpected endpoint or method. (POST /chat/completions)"}), "/v1"),
    ],
)
def test_a_lasting_failure_stops_the_calls_that_wait(response, words):
    with ScriptedServer(lambda m: response) as server, open_model(server.model, cache="off", concurrency=1) as model:
        errors = ask_all(model, 20)
    assert all(isinstance(each, FatalModelError) and words in str(each) for each in errors)
    assert len(server.requests) == 1


def test_a_cause_that_a_gateway_wrapped_is_adapted_to():
    wrapped = {"message": "Provider returned error", "metadata": {"raw": "Developer instruction is not enabled"}}
    refusal = Raw(status=400, body={"error": wrapped})
    with (
        ScriptedServer(lambda m: refusal if len(m) > 1 else "Hello") as server,
        open_model(server.model, cache="off") as model,
    ):
        assert model(HI) == "Hello"


@pytest.mark.parametrize("text", ["She bakes rye bread every day. " * 1500, "她每天都烤面包" * 3000])
def test_a_prompt_that_the_server_cut_is_an_error(text):
    with (
        ScriptedServer(lambda m: completion("Hi", input_tokens=2050)) as server,
        open_model(server.model, cache="off") as model,
    ):
        assert model([{"role": "user", "content": text[:2500]}]) == "Hi"
        with pytest.raises(PromptTooLong, match=r"only 2,050 tokens.*context length"):
            model([{"role": "user", "content": text}])


@pytest.mark.parametrize(
    "cut_off",
    [
        completion(None, finish_reason="length"),
        completion("<think>Well,", finish_reason="length"),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_a_reasoning_budget_is_learnt_once_and_is_in_no_key(tmp_path, cut_off):
    with ScriptedServer(respond=lambda body: "A" if body["max_tokens"] > 1500 else cut_off) as server:
        with open_model(server.model, cache_dir=tmp_path) as model:
            assert model(HI) == "A"
            assert ask_all(model, 40) == ["A"] * 40
        assert len(server.requests) == 42
    with open_model(server.model, cache_dir=tmp_path, cache="replay") as model:
        assert ask_all(model, 40) == ["A"] * 40


def test_a_reasoning_budget_shrinks_to_fit_the_context_length():
    def respond(body):
        if body["max_tokens"] > 3000:
            return error(400, "This model's maximum context length is 3100 tokens.")
        return "A" if body["max_tokens"] > 1500 else completion(None, finish_reason="length")

    with ScriptedServer(respond=respond) as server, open_model(server.model, cache="off") as model:
        assert model(HI) == "A"


@pytest.mark.parametrize("extra", [{"total_tokens": 4010}, {"completion_tokens_details": {"reasoning_tokens": 3998}}])
def test_reasoning_that_is_billed_apart_counts_against_the_limit(extra):
    response = completion("A")
    response.body["usage"] |= extra
    with ScriptedServer(lambda messages: response) as server:
        with open_model(server.model, cache="off", prices=(0, 10), max_cost=0.2) as model:
            model(HI)
            ask_all(model, 40)
        assert len(server.requests) in (4, 5)


@pytest.mark.parametrize(("max_cost", "made"), [(None, 5), (float("inf"), 20)])
def test_a_paid_model_has_a_limit_by_default(max_cost, made):
    with ScriptedServer(lambda messages: completion("A", output_tokens=512)) as server:
        with open_model(server.model, cache="off", prices=(0, 1900), max_cost=max_cost) as model:
            errors = [str(each) for each in ask_all(model, 20) if each != "A"]
        assert len(server.requests) == made
    assert all("default cost limit of $5" in each and "--persona-max-cost" in each for each in errors)


def test_requests_per_minute_spaces_the_calls():
    with ScriptedServer() as server, ModelPool(cache_mode="off", requests_per_minute=1200) as pool:
        start = time.monotonic()
        ask_all(pool.model(server.model), 11)
        assert time.monotonic() - start >= 0.5


def test_the_judge_has_settings_of_its_own():
    with (
        ScriptedServer() as server,
        ModelPool(cache_mode="off", settings={"top_p": 1}, judge_settings={"top_k": 2}) as pool,
    ):
        pool.model(server.model, "judge")(HI)
    assert "top_p" not in server.requests[0] and server.requests[0]["top_k"] == 2
