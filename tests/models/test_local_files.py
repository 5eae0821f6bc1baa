"""Finding, versioning and safely loading a local model."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing

import huggingface_hub
import peft
import pytest
import safetensors.torch
import torch

from persona_test.core.errors import FatalModelError, InputError
from persona_test.models import open_model
from persona_test.models.local import LocalBackend, _files
from tests.support.tiny_models import CHATML, Reference, chat, save_model

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.fixture(autouse=True)
def hub_cache(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise OSError("the network is off")

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    return tmp_path / "hub"


def as_downloaded(folder, hub_cache, name):
    repository = hub_cache / f"models--acme--{name}"
    shutil.copytree(folder, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    return f"acme/{name}"


def weigh(name):
    with closing(LocalBackend(f"{name},device=cpu")) as backend:
        return backend.weigh([chat("Tea?")], ["A", "B"])[0]


def revision(name):
    return LocalBackend(str(name)).revision(fetch=False)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def save_adapter(base, folder, seed=0):
    """Gives a reference that runs the adapter unmerged."""
    reference = Reference(base)
    torch.manual_seed(seed)
    config = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    reference.model = peft.get_peft_model(reference.model, config).eval()
    reference.model.save_pretrained(folder)
    return reference


def test_a_downloaded_model_needs_no_network(folder, hub_cache):
    name = as_downloaded(folder, hub_cache, "tiny")
    assert revision(name) == LocalBackend(name).revision(fetch=True) == revision(f"{name},revision={COMMIT}") == COMMIT
    assert weigh(name) == weigh(folder)


def test_an_interrupted_download_is_taken_up_again(folder, hub_cache, monkeypatch):
    name = as_downloaded(folder, hub_cache, "tiny")
    (weights,) = hub_cache.rglob("model.safetensors")
    weights.unlink()
    assert revision(name) is None
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: weights.parent)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file, **__: shutil.copy(folder / file, weights))
    assert weigh(name) == weigh(folder)


def test_a_model_that_cannot_load_is_refused_before_its_weights_come(folder, hub_cache, monkeypatch):
    name = as_downloaded(folder, hub_cache, "tiny")
    (weights,) = hub_cache.rglob("model.safetensors")
    weights.unlink()
    edit(weights.with_name("config.json"), model_type="qwen3_vl")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: weights.parent)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    with pytest.raises(FatalModelError, match=r"qwen3_vl.*NAME@URL"):
        weigh(name)


def test_a_model_in_shards_needs_them_all(folder, tmp_path):
    expected = weigh(folder)
    Reference(folder).model.save_pretrained(tmp_path / "shards", max_shard_size="100KB")
    (folder / "model.safetensors").unlink()
    shutil.copytree(tmp_path / "shards", folder, dirs_exist_ok=True)
    assert weigh(folder) == pytest.approx(expected, abs=1e-5)
    next(folder.glob("model-00002*")).unlink()
    with pytest.raises(FatalModelError, match="only some of them"):
        weigh(folder)


def test_a_replay_imports_no_torch(folder, tmp_path):
    with open_model(f"hf:{folder}", cache_dir=tmp_path / "replies") as model:
        expected = model.weigh([chat("Tea?")], ["A"])
    script = (
        "import sys; from persona_test.models import open_model\n"
        f"with open_model({f'hf:{folder}'!r}, cache='replay', cache_dir={str(tmp_path / 'replies')!r}) as model:\n"
        f"    print(model.weigh({[chat('Tea?')]}, ['A']))\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip()) == (0, str(expected)), run.stderr


def test_the_revision_follows_the_content(folder, original, monkeypatch):
    monkeypatch.setattr(_files, "_REMEMBER_DIGEST_FROM_BYTES", 0)
    seen = [revision(folder)]
    assert seen == [revision(folder)] == [revision(original)]
    (folder / "chat_template.jinja").write_text(CHATML + " ")
    seen.append(revision(folder))
    # The same size and time, as after a copy that preserves times.
    weights = folder / "model.safetensors"
    before, content = weights.stat(), weights.read_bytes()
    weights.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len({*seen, revision(folder)}) == 3


def test_an_adapter_loads_from_a_folder_or_the_hub(folder, tmp_path, hub_cache):
    expected = save_adapter(folder, tmp_path / "adapter").weigh(chat("Tea?"), ["A", "B"])
    assert weigh(tmp_path / "adapter") == pytest.approx(expected, abs=1e-4)
    assert weigh(folder) != pytest.approx(expected, abs=1e-2)
    edit(tmp_path / "adapter" / "adapter_config.json", base_model_name_or_path=as_downloaded(folder, hub_cache, "base"))
    assert weigh(as_downloaded(tmp_path / "adapter", hub_cache, "adapter")) == pytest.approx(expected, abs=1e-4)


def test_an_adapters_revision_follows_it_and_its_base(folder, tmp_path):
    seen = set()
    for seed in (0, 1):
        save_adapter(folder, tmp_path / "adapter", seed)
        seen.add(revision(tmp_path / "adapter"))
    save_model(folder, seed=1)
    assert len(seen | {revision(tmp_path / "adapter")}) == 3


def test_an_adapter_that_would_change_nothing_is_refused(folder, tmp_path):
    save_adapter(folder, tmp_path / "adapter")
    path = tmp_path / "adapter" / "adapter_model.safetensors"
    safetensors.torch.save_file({f"x.{key}": value for key, value in safetensors.torch.load_file(path).items()}, path)
    with pytest.raises(FatalModelError, match="adapter"):
        weigh(tmp_path / "adapter")


@pytest.mark.parametrize(
    ("name", "message"),
    [("acme/nothing", "Cannot get the model acme/nothing.*network is off"), ("./nothing", "no model folder")],
)
def test_an_unknown_model_gets_one_message(name, message):
    backend = LocalBackend(name)
    assert backend.revision(fetch=False) is None
    for _ in range(2):
        with pytest.raises(FatalModelError, match=message) as caught:
            backend.weigh([chat("Tea?")], ["A"])
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize("option", ["speed=high", "precision=int3", "device="])
def test_a_wrong_option_is_named(option):
    with pytest.raises(InputError, match=option):
        LocalBackend(f"acme/tiny,{option}")


def test_a_device_that_is_not_there_is_named(folder):
    with pytest.raises(FatalModelError, match="abacus"):
        LocalBackend(f"{folder},device=abacus").weigh([chat("Tea?")], ["A"])


@pytest.mark.parametrize("pointed_to", ["not at all", "by the index", "by the config"])
def test_pickled_weights_are_never_loaded(folder, pointed_to):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    if pointed_to == "by the config":
        edit(folder / "config.json", transformers_weights="pytorch_model.bin")
    else:
        (folder / "model.safetensors").unlink()
    if pointed_to == "by the index":
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(FatalModelError, match="Pickled weights"):
        weigh(folder)


def test_code_in_a_model_folder_is_never_run(folder, tmp_path):
    expected = weigh(folder)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own_classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    edit(folder / "config.json", auto_map=own_classes, attn_implementation="acme/kernel")
    assert weigh(folder) == expected
    edit(folder / "config.json", model_type="own")
    with pytest.raises(FatalModelError, match="code of its own, which is never run"):
        weigh(folder)
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_not_made_up(folder):
    edit(folder / "config.json", num_hidden_layers=3)
    with pytest.raises(FatalModelError, match="lack 9 of the weights"):
        weigh(folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_file_gets_a_message(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:100])
    with pytest.raises(FatalModelError, match="Cannot"):
        weigh(folder)
