"""What a caller of `Model` gets, whatever the route."""

import copy
import math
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
        ("<THINKING>a</THINKING>B<think>no</think> D", "D"),
        ("[THINK]B[/THINK]D", "D"),
        ("<|channel|>analysis<|message|>B<|end|><|start|>assistant<|channel|>final<|message|>D", "D"),
        ("D <reasoning>not B</reasoning>", "D"),
        ("I think 1 < 2.", "I think 1 < 2."),
    ],
)
def test_reasoning_is_stripped(text, answer):
    assert scripted_model(lambda messages: text)(HI) == answer


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(text="<think>Maybe B, but", cut_off=True), "max_tokens=512.*--persona-reasoning-tokens"),
        (Reply(text="<think>Maybe B, but"), "before its answer"),
        (Reply(text="", cut_off=True), "max_tokens=512"),
    ],
)
def test_a_reply_that_ends_before_its_answer_is_always_an_error(reply, said):
    with pytest.raises(ModelError, match=said):
        scripted_model(lambda messages: reply)(HI, allow_cut_off=True, allow_empty=True)


@pytest.mark.parametrize(
    ("reply", "permission", "text"),
    [
        (Reply(text="Well, I", cut_off=True), "allow_cut_off", "Well, I"),
        (Reply(text=" \n"), "allow_empty", ""),
        (Reply(text="<think>B</think>"), "allow_empty", ""),
    ],
)
def test_a_cut_off_or_empty_reply_needs_permission_even_from_the_cache(tmp_path, reply, permission, text):
    backend = ScriptedBackend(lambda messages: reply)
    model = pool_of(backend, cache_dir=tmp_path).model("m")
    assert model(HI, **{permission: True}) == model.with_defaults(**{permission: True})(HI) == text
    assert len(backend.requests) == 1
    with pytest.raises(ModelError):
        model(HI)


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
            model(messages)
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
        with pool_of(backend, cache_dir=tmp_path) as pool:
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
