"""What an accelerator needs, tested on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch
import transformers

from benchmarks import gpu_check
from persona_test.core.errors import InputError
from persona_test.models import Embedder, ModelPool
from persona_test.models.local import LocalBackend, _loading
from persona_test.models.local._packed import PackedRunner
from persona_test.models.local.entailment import infer
from tests.support.tiny_models import chat, make_tokenizer, save_model


@pytest.fixture
def classifier(tmp_path):
    """A tiny random BERT, which also serves as an encoder."""
    tokenizer, labels = make_tokenizer(None), {0: "entailment", 1: "neutral", 2: "contradiction"}
    tokenizer.pad_token = "<s>"
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=labels, **sizes)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path / "bert")
    tokenizer.save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def test_the_model_the_judge_and_the_embedder_hold_their_devices_lock(tmp_path, classifier, monkeypatch):
    assert _loading.using(torch.device("mps")) is _loading.using(torch.device("mps:0"))
    lock, held = threading.RLock(), []
    monkeypatch.setitem(_loading._DEVICE_LOCKS, "cpu", lock)
    name = f"{save_model(tmp_path / 'llama')},device=cpu"
    with (
        torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: held.append(lock._is_owned())),
        closing(LocalBackend(name)) as backend,
    ):
        for work in (
            lambda: backend.weigh([chat("Tea?")], ["A"]),
            lambda: infer(f"nli:{classifier},device=cpu", [("Tea.", "Coffee.")]),
            lambda: Embedder(f"{classifier},device=cpu").embed(["Tea."]),
        ):
            held.clear()
            work()
            assert set(held) == {True}


def test_the_device_of_an_inference_model_is_in_no_cache_key(classifier, tmp_path):
    found = []
    for options, mode in [(",device=cpu", "auto"), ("", "replay")]:
        with ModelPool(cache_dir=tmp_path / "cache", cache_mode=mode) as pool:
            found.append(infer(pool.model(f"nli:{classifier}{options}", "judge"), [("Tea.", "Coffee.")]))
    assert found[0] == found[1]
    with pytest.raises(InputError, match="device, revision"):
        infer(f"nli:{classifier},precision=float16", [("Tea.", "Coffee.")])


def test_cuda_does_not_use_cudnns_attention():
    torch.backends.cuda.enable_cudnn_sdp(True)
    try:
        _loading.choose_device("cpu")
        assert torch.backends.cuda.cudnn_sdp_enabled()
        _loading.choose_device("cuda:1")
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    finally:
        torch.backends.cuda.enable_cudnn_sdp(True)


def test_embedders_on_many_threads_load_the_weights_once(classifier, monkeypatch):
    loads, load = [], _loading.load_encoder
    monkeypatch.setattr(_loading, "load_encoder", lambda *arguments: loads.append(1) or load(*arguments))
    embedders = [Embedder(str(classifier)) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda embedder: embedder.embed(["Tea."]), embedders))
    assert len(loads) == 1


def test_the_gpu_check_passes_on_the_cpu_and_fails_on_a_device_that_computes_wrongly(capsys, monkeypatch):
    arguments = ["--device=cpu", "--family=llama", "--precision=float32"]
    monkeypatch.setattr(gpu_check, "PROMPTS", gpu_check.PROMPTS[:2])
    assert gpu_check.main(arguments) == 0 and "2 of 2" in capsys.readouterr().out
    forward = PackedRunner._forward
    # The trial of a new model reads two short texts, and must still pass.
    monkeypatch.setattr(
        PackedRunner, "_forward", lambda self, *rest: forward(self, *rest) * (1 + (self.tokens_read > 8) / 50)
    )
    assert gpu_check.main(arguments) == 1 and "DIFFERS" in capsys.readouterr().out
