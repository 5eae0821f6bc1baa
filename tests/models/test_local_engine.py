"""The local engine under faults: no memory, a broken request, closing."""

import math
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch

from persona_test.core.errors import FatalModelError, ModelError, PromptTooLong
from persona_test.models import open_model
from persona_test.models._backend import Request
from persona_test.models.local import LocalBackend, _loading, _runners
from persona_test.models.local._jobs import Scoring
from persona_test.models.local._tree import PrefixTree
from tests.support.tiny_models import CHATML, Reference, chat, save_model

ENDLESS = Request(messages=chat("Go on."), settings={"temperature": 0, "max_tokens": 1900})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def backend(folder):
    with closing(LocalBackend(f"{folder},device=cpu")) as backend:
        yield backend


def after_each_layer(backend, hook):
    """Calls `hook(tokens in the pass)` in mid-pass, when some keys are written and others are not."""
    layer = backend._open().engine.runner._model.model.layers[0]
    return layer.register_forward_hook(lambda module, inputs, output: hook(output.shape[1]))


def test_requests_that_wait_together_share_a_pass(backend):
    sizes = []
    after_each_layer(backend, sizes.append)
    requests = [Request(messages=chat(str(n)), settings={"temperature": 0, "max_tokens": 30}) for n in range(8)]
    with ThreadPoolExecutor(8) as threads:
        written = sum(reply.output_tokens for reply in threads.map(backend.generate, requests))
    assert len(sizes) < written / 2


@pytest.mark.parametrize("error", [torch.cuda.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_passes_are_halved_until_they_fit(backend, folder, error):
    sizes = []

    def run_out(tokens):
        sizes.append(tokens)
        if tokens > 70:
            raise error

    after_each_layer(backend, run_out)
    prompts = [chat("Tea? " * 120), chat("Rye?")]
    for messages, found in zip(prompts, backend.weigh(prompts, ["A"]), strict=True):
        assert found == pytest.approx(Reference(folder).weigh(messages, ["A"]), abs=1e-4)
    assert sizes[:4] == [480, 240, 120, 60]


def test_no_memory_at_all_is_an_error_and_not_a_hang(backend):
    def run_out(tokens):
        raise MemoryError

    after_each_layer(backend, run_out)
    with pytest.raises(ModelError, match="Out of memory"):
        backend.weigh([chat("Tea?")], ["A"])


def test_a_text_larger_than_the_store_is_an_error_that_is_not_cached(backend, monkeypatch):
    monkeypatch.setattr(_runners, "_capacity", lambda sizes: 200)
    with pytest.raises(ModelError, match="does not fit in the free memory") as caught:
        backend.weigh([chat("x" * 300)], ["A"])
    assert not isinstance(caught.value, PromptTooLong)
    assert backend.weigh([chat("Tea?")], ["A"])


def test_the_store_is_sized_to_the_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: ((10, 1)[device.index] * 10**9, 0))
    assert _runners._capacity({torch.device("cuda:0"): 100_000, torch.device("cuda:1"): 100_000}) == 6_000


@pytest.mark.parametrize(
    ("cuda", "bfloat16", "mps", "expected"),
    [
        (True, True, False, ("cuda", torch.bfloat16)),
        (True, False, False, ("cuda", torch.float16)),
        (False, False, True, ("mps", torch.float32)),
        (False, False, False, ("cpu", torch.float32)),
    ],
)
def test_the_best_device_is_chosen(monkeypatch, cuda, bfloat16, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bfloat16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    device = _loading.choose_device()
    assert (device.type, _loading.choose_dtype(device)) == expected


def test_half_precision_and_an_accelerators_grouping_give_the_same_answers(folder, monkeypatch):
    monkeypatch.setattr("persona_test.models.local._attention._CALL_COST", {})
    monkeypatch.setattr("persona_test.models.local._attention._SEGMENT_TOKENS", {})
    prompts = [chat("Tea? " * 30), chat("Rye?"), chat("Rye?", "You are Bo.")]
    with closing(LocalBackend(f"{folder},device=cpu,precision=bfloat16")) as backend:
        for messages, found in zip(prompts, backend.weigh(prompts, ["A"]), strict=True):
            assert found == pytest.approx(Reference(folder).weigh(messages, ["A"]), abs=0.15)


def test_a_broken_request_spares_its_batch_mates(backend):
    sound, broken = Scoring([5, 6], [[(7,)]]), Scoring([5, 10**6], [[(7,)]])
    with pytest.raises(ModelError, match="IndexError"):
        backend._open().engine.run([sound, broken])
    assert sound.error is None
    assert math.isfinite(sound.log_probabilities[0])


def test_an_overflow_is_an_error_and_not_an_answer(backend):
    backend._open().engine.runner._model.model.norm.weight.data[0] = math.nan
    with pytest.raises(ModelError, match="not a number"):
        backend.weigh([chat("Tea?")], ["A"])
    with pytest.raises(ModelError, match="not a number"):
        backend.generate(ENDLESS)


def test_closing_frees_the_callers_and_ends_the_thread(backend):
    started = threading.Event()
    after_each_layer(backend, lambda tokens: started.set())
    engine = backend._open().engine
    with ThreadPoolExecutor(4) as threads:
        calls = [threads.submit(backend.generate, ENDLESS) for _ in range(4)]
        assert started.wait(30)
        backend.close()
        assert all(isinstance(call.exception(30), FatalModelError) for call in calls)
    assert not engine._thread.is_alive()
    with pytest.raises(FatalModelError, match="closed"):
        backend.generate(ENDLESS)


def test_closing_does_not_wait_for_a_load_and_ends_it(backend, monkeypatch):
    loading, closed, load = threading.Event(), threading.Event(), _loading.load_tokenizer
    monkeypatch.setattr(_loading, "load_tokenizer", lambda files: (loading.set(), closed.wait(30), load(files))[-1])
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(backend.generate, ENDLESS)
        assert loading.wait(30)
        backend.close()
        assert not call.done()
        closed.set()
        assert "closed" in str(call.exception(30))


def test_an_interrupted_caller_takes_its_job_with_it(backend, monkeypatch):
    def interrupt(timeout):
        raise KeyboardInterrupt

    job = Scoring([5] * 2000, [[(7,)]])
    monkeypatch.setattr(job.ended, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        backend._open().engine.run([job])
    backend.weigh([chat("Tea?")], ["A"])
    assert backend._open().engine.runner.tokens_read < 2000


@pytest.mark.parametrize("settings", [{"top_p": 2}, {"max_tokens": "9"}, {"stop": 5}, {"logit_bias": {}}])
def test_a_users_bad_setting_is_named(backend, settings):
    with pytest.raises(FatalModelError, match=next(iter(settings))):
        backend.generate(Request(messages=chat("Tea?"), settings=settings))


def test_a_default_that_means_nothing_here_is_dropped(backend):
    settings = {"max_tokens": 1, "response_format": {}}
    reply = backend.generate(Request(messages=chat("Tea?"), settings=settings, defaults=frozenset(settings)))
    assert reply.dropped_settings == ("response_format",)


def test_reasoning_that_the_template_opened_is_no_answer(tmp_path):
    save_model(tmp_path, template=CHATML + "<think>\n")
    with open_model(f"hf:{tmp_path}", cache="off") as model:
        assert model(chat("Tea?"), max_tokens=5) == ""


@pytest.mark.real_model
def test_a_users_own_tensors_can_still_be_freed_once_the_libraries_are_loaded(pytester):
    result = pytester.runpython_c(
        "import gc, weakref, torch\n"
        "from persona_test.models.local._process import import_libraries\n"
        "own = torch.nn.Linear(1, 1); own.cycle = [own]; alive = weakref.ref(own)\n"
        "import_libraries(); del own; gc.collect(); print(alive())"
    )
    assert result.outlines == ["None"]


def test_an_unloaded_model_is_freed_and_gives_the_same_answer_again(backend):
    before = backend.weigh([chat("Tea?")], ["A", "B"])
    weights = weakref.ref(backend._open().engine.runner._model)
    backend.unload()
    assert weights() is None
    assert backend.weigh([chat("Tea?")], ["A", "B"]) == before


def test_a_model_is_not_unloaded_during_a_call(backend):
    with backend._in_use() as loaded:
        backend.unload()
        assert loaded.weigh([chat("Tea?")], ["A", "B"])


def read_in_one_pass(tree, texts):
    tree.begin_pass()
    slots = []
    for text in texts:
        path = tree.match(text)
        assert tree.hold(path, len(text) - len(path))
        slots += tree.extend(path, text[len(path) :])
    return slots


def test_the_tree_reuses_its_first_slots_until_a_pass_needs_more():
    tree, texts = PrefixTree(1000, limit=100), [[number] * 40 for number in range(20)]
    assert max(slot for text in texts for slot in read_in_one_pass(tree, [text])) < 100
    read_in_one_pass(tree, texts[:6])
    read_in_one_pass(tree, texts[6:9])
    assert [len(tree.match(text)) for text in texts[:9]] == [40] * 9
