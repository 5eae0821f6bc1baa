"""The local route gives the numbers of transformers' own forward pass, however it batches and shares."""

import collections
import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch

from persona_test.core.errors import PromptTooLong
from persona_test.models._backend import Request
from persona_test.models.local import LocalBackend, _runners
from persona_test.models.local._jobs import Scoring
from persona_test.models.local._packed import PackedRunner
from persona_test.models.local._plain import PlainRunner
from persona_test.models.local._sampling import Sampler, Sampling
from tests.support.tiny_models import Reference, chat, save_model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LABELS = ["A", "B", "7", "yes"]
PROMPTS = [
    chat("Tea?"),
    chat("Tea or coffee? " * 40),
    chat("Tea or cocoa?", "You are Bo."),
    [*chat("Tea?"), {"role": "assistant", "content": "Answer:"}],
    chat("Tea?"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def reference(folder):
    return Reference(folder)


@pytest.fixture
def backend(folder):
    with closing(LocalBackend(f"{folder},device=cpu")) as backend:
        yield backend


def runner_of(backend):
    return backend._open().engine.runner


def write(backend, messages, seed=0, **settings):
    return backend.generate(
        Request(messages=messages, settings={"temperature": 0, "max_tokens": 24, **settings}, seed=seed)
    )


def assert_weighs_like(backend, reference, prompts=PROMPTS, labels=LABELS, tolerance=1e-4):
    for messages, found in zip(prompts, backend.weigh(prompts, labels), strict=True):
        assert found == pytest.approx(reference.weigh(messages, labels), abs=tolerance)


@pytest.mark.parametrize(
    ("kind", "settings", "runner"),
    [
        ("llama", {}, PackedRunner),
        ("llama", {"dtype": torch.float32}, PackedRunner),
        ("qwen3", {}, PackedRunner),
        ("mistral", {"sliding_window": 20}, PackedRunner),
        ("gemma3_text", {"sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]}, PackedRunner),
        ("mixtral", {"num_local_experts": 2}, PackedRunner),
        ("gpt2", {}, PackedRunner),
        ("gemma2", {"attn_logit_softcapping": 1.0}, PlainRunner),
        ("bloom", {}, PlainRunner),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, PlainRunner),
    ],
)
def test_each_architecture_matches_transformers(tmp_path, kind, settings, runner):
    reference = Reference(save_model(tmp_path, kind, **settings))
    with closing(LocalBackend(f"{tmp_path},device=cpu")) as backend:
        assert isinstance(runner_of(backend), runner)
        assert_weighs_like(backend, reference, PROMPTS[:4], ["A", "7"])
        assert write(backend, PROMPTS[0], max_tokens=12).text == reference.write(PROMPTS[0], 12)


def test_a_short_and_a_long_prompt_weigh_the_same_alone_and_together(backend, folder):
    together = backend.weigh(PROMPTS[:2], LABELS)
    for messages, expected in zip(PROMPTS, together, strict=False):
        with closing(LocalBackend(f"{folder},device=cpu")) as fresh:
            assert fresh.weigh([messages], LABELS)[0] == pytest.approx(expected, abs=1e-4)


def test_a_label_does_not_swallow_the_longer_ones(backend, reference):
    def starts(label):
        return math.exp(reference.weigh(PROMPTS[0], [label])[0])

    found = [math.exp(value) for value in backend.weigh(PROMPTS[:1], ["1", "10", "100"])[0]]
    assert found == pytest.approx([starts("1") - starts("10"), starts("10") - starts("100"), starts("100")], rel=1e-4)


def test_one_and_ten_worked_on_paper():
    # Tokens: 0 is "0", 1 is "1", 2 is anything else. P("1") = 0.8, and "0" follows it three times in four.
    job = Scoring([2], [[(1,)], [(1, 0)], [(0,)]])
    assert [read.tokens for read in job.reads()] == [[2], [2, 1]]
    job.take(torch.tensor([[0.1, 0.8, 0.1], [0.75, 0.0, 0.25]]).log())
    assert [math.exp(value) for value in job.log_probabilities] == pytest.approx([0.2, 0.6, 0.1])


def test_a_prefix_is_read_once_across_prompts_and_calls(backend):
    persona = "You bake rye. " * 60
    backend.weigh([chat(f"{letter}?", persona) for letter in "wxyz"], ["A"])
    first = runner_of(backend).tokens_read
    assert len(persona) < first < len(persona) + 100
    backend.weigh([chat("v?", persona)], ["A"])
    assert runner_of(backend).tokens_read - first < 20


def test_a_dialogue_reads_only_each_new_turn(backend, reference):
    messages = chat("Hello. " * 100)
    write(backend, messages, max_tokens=1)
    before = runner_of(backend).tokens_read
    messages += [{"role": "assistant", "content": "Hi."}, {"role": "user", "content": "Rye?"}]
    assert write(backend, messages, max_tokens=5).text == reference.write(messages, 5)
    assert runner_of(backend).tokens_read - before < 50


def test_a_full_store_forgets_and_stays_right(backend, reference, monkeypatch):
    monkeypatch.setattr(_runners, "_capacity", lambda sizes: 300)
    draw = random.Random(0)
    personas = ["".join(draw.choices("abc ", k=draw.randrange(20, 150))) for _ in range(6)]
    prompts = [chat("".join(draw.choices("xy", k=draw.randrange(1, 40))), draw.choice(personas)) for _ in range(24)]

    def ask(index):
        return write(backend, prompts[index], max_tokens=8).text if index % 2 else backend.weigh([prompts[index]], "A7")

    with ThreadPoolExecutor(24) as threads:
        answers = list(threads.map(ask, range(24)))
    assert runner_of(backend).tokens_read > 900
    assert answers[1::2] == [reference.write(messages, 8) for messages in prompts[1::2]]
    for messages, (found,) in zip(prompts[::2], answers[::2], strict=True):
        assert found == pytest.approx(reference.weigh(messages, "A7"), abs=1e-4)


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_batch(backend):
    def sample(seed):
        return write(backend, PROMPTS[seed % 3], seed, temperature=1.0, top_p=0.95).text

    with ThreadPoolExecutor(9) as threads:
        together = list(threads.map(sample, range(9)))
    assert [sample(seed) for seed in range(9)] == together
    assert len(set(together)) == 9


def test_guessing_ahead_saves_passes_and_changes_no_token(tmp_path):
    # With small weights a model soon repeats itself, so guesses come true.
    reference = Reference(save_model(tmp_path, initializer_range=0.02))
    with closing(LocalBackend(f"{tmp_path},device=cpu")) as backend:
        passes = []
        runner_of(backend)._model.register_forward_hook(lambda *_: passes.append(1))
        reply = write(backend, PROMPTS[0], max_tokens=120)
    assert (reply.text, reply.output_tokens) == (reference.write(PROMPTS[0], 120), 120)
    assert len(passes) < 100


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"temperature": 1}, [0.5, 0.3, 0.15, 0.05]),
        ({"temperature": 0.5}, [0.25 / 0.365, 0.09 / 0.365, 0.0225 / 0.365, 0.0025 / 0.365]),
        ({"temperature": 1, "top_p": 0.7}, [0.625, 0.375, 0, 0]),
        ({"temperature": 1, "top_k": 3}, [0.5 / 0.95, 0.3 / 0.95, 0.15 / 0.95, 0]),
        ({"temperature": 1, "presence_penalty": math.log(5)}, [0.1 / 0.6, 0.5, 0.25, 0.05 / 0.6]),
    ],
)
def test_tokens_are_drawn_as_often_as_they_should_be(settings, expected):
    sampler, logits = Sampler(Sampling(**settings)), torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    counts = collections.Counter(sampler.pick(logits, [], [0]) for _ in range(3000))
    assert [counts[token] / 3000 for token in range(4)] == pytest.approx(expected, abs=0.025)


def test_the_repetition_penalty_is_that_of_transformers(backend, reference):
    expected = reference.write(PROMPTS[0], 24, repetition_penalty=3.0)
    assert write(backend, PROMPTS[0], repetition_penalty=3.0).text == expected != reference.write(PROMPTS[0], 24)


def test_a_stop_ends_the_reply_and_the_limit_cuts_it_off(backend):
    whole = write(backend, PROMPTS[0], max_tokens=60)
    assert whole.cut_off
    stop = next(pair for index in range(8, 50) if (pair := whole.text[index : index + 2]).isascii())
    stopped = write(backend, PROMPTS[0], max_tokens=60, stop=["never said", stop])
    assert (stopped.text, stopped.cut_off) == (whole.text.partition(stop)[0], False)
    assert stopped.output_tokens < 60


def test_a_prompt_must_leave_space_for_its_reply(backend):
    with pytest.raises(PromptTooLong, match="context length is 2,048"):
        backend.weigh([chat("x" * 2048)], ["A"])
    with pytest.raises(PromptTooLong, match="max_tokens"):
        write(backend, chat("x" * 1600), max_tokens=512)


@pytest.mark.real_model
def test_a_pretrained_model_matches_transformers():
    reference = Reference(SMOL)
    question = chat("What is the capital of France?")
    with closing(LocalBackend(f"{SMOL},device=cpu")) as backend:
        assert_weighs_like(backend, reference, [PROMPTS[3]], ["A", "7"])
        reply = write(backend, question, max_tokens=40)
    assert "Paris" in reply.text
    assert reply.text == reference.write(question, 40)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
class TestOnCuda:
    def test_it_is_chosen_and_runs_in_half_precision(self, folder, reference):
        with closing(LocalBackend(str(folder))) as backend:
            runner = runner_of(backend)
            assert isinstance(runner, PackedRunner)
            assert (runner._model.device.type, runner._model.dtype.itemsize) == ("cuda", 2)
            assert_weighs_like(backend, reference, labels=["A", "B"], tolerance=0.25)

    def test_float32_matches_the_cpu_and_samples_by_seed(self, folder, reference):
        with closing(LocalBackend(f"{folder},precision=float32")) as backend, ThreadPoolExecutor(4) as threads:
            assert_weighs_like(backend, reference, tolerance=1e-3)
            together = list(threads.map(lambda seed: write(backend, PROMPTS[0], seed, temperature=1), range(4)))
            assert [write(backend, PROMPTS[0], seed, temperature=1) for seed in range(4)] == together

    def test_a_model_is_spread_over_several(self, folder, reference, monkeypatch):
        if torch.cuda.device_count() < 2:
            pytest.skip("needs two CUDA devices")
        monkeypatch.setattr("persona_test.models.local._loading._needs_several_gpus", lambda *_: True)
        with closing(LocalBackend(f"{folder},precision=float32")) as backend:
            assert len({weight.device for weight in runner_of(backend)._model.parameters()}) > 1
            assert_weighs_like(backend, reference, tolerance=1e-3)
