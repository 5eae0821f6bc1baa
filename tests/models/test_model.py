"""What a caller of `Model` gets, whatever the route."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError, ModelError
from persona_test.core.observations import unrecovered_failure
from persona_test.core.secrets import redact
from persona_test.models import ModelPool, Reply
from tests.support.scripted import ScriptedBackend, pool_of, scripted_model

HI = [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("B? no</think>D", "D"),
        ("<think>Maybe B.</think>\n\nD", "D"),
        ("[THINK]B[/THINK]D", "D"),
        ("<|channel|>analysis<|message|>B<|end|><|start|>assistant<|channel|>final<|message|>D<|return|>", "D"),
        ("<THINKING>a</THINKING>B<think>no</think> D", "B<think>no</think> D"),
        ("<think>B</think>", ""),
        (" \n", ""),
    ],
)
def test_a_leading_reasoning_block_is_removed(text, answer):
    assert scripted_model(lambda messages: text)(HI) == answer


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("Hi", "The code is 4471. <thought>Oops.</thought> Hello"),
        ("Hi", "The code is 4471. <think>Oops.</think> Hello"),
        ("Hi", "The code is 4471.</reasoning> Hello"),
        ("Hi", "<thought>The code is 4471."),
        ("Hi", "I think 1 < 2."),
        ("Plan in <thinking>, then use <answer>.", "<thinking>Hm.</thinking><answer>Yes</answer>"),
        ("Plan in scratchpad tags first.", "<scratchpad>Hm.</scratchpad> Yes"),
    ],
)
def test_nothing_else_is_removed(asked, text):
    assert scripted_model(lambda messages: text)([{"role": "system", "content": asked}, *HI]) == text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<think>Maybe B, but", "max_tokens=512.*--persona-reasoning-tokens"),
        ("", "before its answer"),
        ("Well, I", "truncated at.*--persona-setting max_tokens"),
    ],
)
def test_a_reply_that_our_default_limit_truncates_is_an_error(text, said):
    with pytest.raises(ModelError, match=said):
        scripted_model(lambda messages: Reply(text=text, cut_off=True))(HI)


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize(("text", "answer"), [("Y", "Y"), ("", ""), ("<think>Maybe", "")])
def test_a_caller_that_sets_its_own_limit_gets_just_that(limit, text, answer):
    model = scripted_model(lambda messages: Reply(text=text, cut_off=True))
    reply = model.complete(HI, **{limit: 1})
    assert (reply.text, reply.cut_off, [request.limit for request in model.requests]) == (answer, True, [1])


def test_a_default_limit_of_the_callers_truncates_unless_the_run_replaces_it():
    backend = ScriptedBackend(lambda messages: Reply(text="Well, I", cut_off=True))
    assert pool_of(backend, cache_mode="off").model("m").with_defaults(max_tokens=2)(HI) == "Well, I"
    with pytest.raises(ModelError, match="max_tokens=3"):
        pool_of(backend, cache_mode="off", settings={"max_tokens": 3}).model("m").with_defaults(max_tokens=2)(HI)


@pytest.mark.parametrize(
    ("reply", "setting"), [(Reply(text="Well, I", cut_off=True), "allow_cut_off"), (Reply(text=""), "allow_empty")]
)
def test_a_caller_can_refuse_a_truncated_or_empty_reply_even_from_the_cache(tmp_path, reply, setting):
    backend = ScriptedBackend(lambda messages: reply)
    model = pool_of(backend, cache_dir=tmp_path).model("m")
    assert model(HI, max_tokens=2) == model(HI, max_tokens=2, **{setting: True}) == reply.text
    assert len(backend.requests) == 1
    with pytest.raises(ModelError):
        model(HI, max_tokens=2, **{setting: False})


def test_with_the_cache_off_only_a_cases_second_run_reads_its_replies():
    model, case = scripted_model(), CaseContext()
    for replayed in ([], [], ["a turn"]):
        case.state.replayed = replayed
        model.bound_to(case)(HI)
    assert [call.cached for call in case.events] == [False, False, True]


def test_a_call_from_any_thread_is_pending_in_its_case_and_is_recorded_as_sent():
    case = CaseContext()
    model = scripted_model(lambda messages: str(len(case.state.running_calls))).bound_to(case)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(model, HI, tools=[]).result() == "1"
    (call,) = case.events
    assert (call.model, call.settings) == ("scripted", {"temperature": 0, "max_tokens": 512, "tools": []})
    assert not case.state.running_calls


def test_settings_rank_from_our_defaults_to_the_call():
    backend = ScriptedBackend(lambda messages: "A")
    pool = pool_of(backend, cache_mode="off", settings={"top_p": 0.5, "top_k": 5}, reasoning_tokens=1000)
    pool.model("m").with_defaults(max_tokens=8, top_p=0.9, allow_cut_off=True)(HI, top_k=7)
    pool.model("m", role="judge")(HI)
    asked, judged = backend.requests
    assert asked.settings == {"temperature": 0, "max_tokens": 1008, "top_p": 0.5, "top_k": 7}
    assert asked.defaults == {"temperature", "max_tokens"}
    assert judged.settings == {"temperature": 0, "max_tokens": 1512}


def test_calls_are_traced_as_they_were_sent():
    replies = iter([Reply(text=""), *[Reply(text="hm</think>Hello", cut_off=True)] * 2])
    model, messages = scripted_model(lambda messages: next(replies), role="judge"), [dict(HI[0])]
    with CaseContext() as context:
        with pytest.raises(ModelError) as caught:
            model(messages, allow_empty=False)
        assert unrecovered_failure(context.events) is caught.value
        model(messages, allow_cut_off=True)
    messages[0]["content"] = "changed"
    assert unrecovered_failure(context.events) is None
    assert context.observed().transcript == [
        {"by": "judge", "messages": HI, "reply": "", "error": "scripted gave an empty reply."},
        {"by": "judge", "messages": HI, "reply": "Hello", "with_reasoning": "hm</think>Hello", "cut_off": True},
    ]


def test_a_samples_seed_depends_on_its_number_the_repeat_and_the_runs_seed():
    def seeds(seed=0, repeat=0):
        model = scripted_model(seed=seed)
        with CaseContext(repeat=repeat):
            for settings in ({}, {}, {"sample": 0}):
                model(HI, temperature=1, **settings)
        return [request.seed for request in model.requests]

    first, second, picked = seeds()
    assert first == picked != second
    assert seeds() == [first, second, picked]
    assert first not in seeds(seed=1) + seeds(repeat=1)


def test_weights_are_cached_and_finite(tmp_path):
    calls = []
    backend = ScriptedBackend(None, weigh=lambda prompt, labels: calls.append(prompt) or [-0.25, -math.inf])
    for _ in range(2):
        with pool_of(backend, cache_dir=tmp_path, cache_mode="use") as pool:
            ((likely, impossible),) = pool.model("m").weigh([HI], ["A", "B"])
        assert (likely, math.exp(impossible), math.isfinite(impossible)) == (-0.25, 0, True)
    assert len(calls) == 1


@pytest.mark.parametrize("row", [[math.nan, -1.0], [-1.0]])
def test_unsound_weights_are_an_error(row):
    with pytest.raises(ModelError, match="log-probability"):
        scripted_model(weigh=lambda prompt, labels: row).weigh([HI], ["A", "B"])


def test_a_deep_copy_of_an_agent_keeps_its_model():
    agent = SimpleNamespace(model=scripted_model())
    assert copy.deepcopy(agent).model is agent.model


def test_a_back_ends_crash_is_a_model_error():
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        scripted_model(lambda messages: 1 / 0)(HI)


@pytest.mark.parametrize(
    ("messages", "settings", "said"),
    [
        ("Hi", {}, "takes messages"),
        ([], {}, "takes messages"),
        ([{"role": "user", "content": None}], {}, "takes messages"),
        (HI, {"max_tokens": "many"}, "whole number"),
        (HI, {"temperature": math.nan}, "from 0 up"),
        (HI, {"stream": True, "api_key": "k"}, "api_key, stream"),
    ],
)
def test_bad_arguments_are_refused(messages, settings, said):
    with pytest.raises(InputError, match=said):
        scripted_model()(messages, **settings)


@pytest.mark.parametrize(
    "options", [{"cache_mode": "on"}, {"concurrency": 0}, {"max_cost": math.nan}, {"cache_dir": "s3://bucket"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        ModelPool(**options)


def test_a_hook_that_returns_no_back_end_is_named():
    with pytest.raises(InputError, match="pytest_persona_backend hook returned str"):
        ModelPool(hook=SimpleNamespace(pytest_persona_backend=lambda name: "x"), cache_mode="off").model("m")


def test_redact_hides_keys_and_passwords_but_not_words(monkeypatch):
    text = "sk-a/b+c123 sk-a%2Fb%2Bc123 anything redis://me:p@ss@host:1/0 http://host:80/v1"
    assert "sk-a" in redact(text)
    monkeypatch.setenv("ACME_API_KEY", "sk-a/b+c123\n")
    monkeypatch.setenv("OTHER_API_KEY", "anything")
    assert redact(text) == "[hidden] [hidden] anything redis://me:[hidden]@host:1/0 http://host:80/v1"
