"""Finds a model's files and says which version they are. Only a download imports transformers."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persona_test.core.errors import FatalModelError, require
from persona_test.core.seeding import digest

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ("*.json", "*.jinja", "*.model", "*.txt", "*.tiktoken")
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")
_REMEMBER_DIGEST_FROM_BYTES = 32 << 20


@dataclass(frozen=True, kw_only=True)
class ModelFiles:
    weights: Path
    adapter: Path | None = None
    # Changes whenever the weights, the adapter, the tokenizer or the chat template do.
    revision: str

    @property
    def tokenizer(self) -> Path:
        return self.adapter if self.adapter and _has_tokenizer(self.adapter) else self.weights


def find_files(name: str, revision: str = "main") -> ModelFiles | None:
    """The files if they are all on this machine. It uses no network."""
    try:
        return _locate(name, revision, download=False)
    except FatalModelError:
        return None


def fetch_files(name: str, revision: str = "main", *, must_write: bool = False) -> ModelFiles:
    """The files, downloaded only if they are not here yet. With `must_write`, only those of a language model."""
    return _locate(name, revision, download=True, must_write=must_write)


def is_on_hub(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and not Path(name).expanduser().is_dir()


def read_config(path: Path) -> Any:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise FatalModelError(f"Cannot read {path}: {error}") from None
    if not isinstance(config, dict):
        raise FatalModelError(f"{path} must hold a JSON object.")
    return config


def _locate(name: str, revision: str, *, download: bool, must_write: bool = False) -> ModelFiles:
    folder, version = _folder(name, revision, download=download, must_write=must_write)
    if not _is_adapter(folder):
        return ModelFiles(weights=folder, revision=version)
    config = read_config(folder / "adapter_config.json")
    base = config.get("base_model_name_or_path")
    if not base or not isinstance(base, str):
        raise FatalModelError(f"{folder / 'adapter_config.json'} needs base_model_name_or_path: a hub name or folder.")
    if not Path(base).is_dir() and (folder / base).is_dir():
        base = str(folder / base)
    weights, base_version = _folder(base, config.get("revision") or "main", download=download)
    if _is_adapter(weights):
        raise FatalModelError(f"The base of the adapter {name} is itself an adapter. Merge that one into its base.")
    return ModelFiles(weights=weights, adapter=folder, revision=digest(version, base_version))


def _folder(name: str, revision: str, *, download: bool, must_write: bool = False) -> tuple[Path, str]:
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        _check(name, folder)
        return folder, _folder_digest(folder)
    if not _HUB_NAME.fullmatch(name):
        raise FatalModelError(
            f"There is no model folder {name!r}. Write hf:./FOLDER for a folder or hf:OWNER/NAME for a hub model."
        )
    folder = _snapshot(name, revision)
    if download and _lacking(folder):
        folder = _download(name, revision, must_write=must_write)
    _check(name, folder)
    return folder, folder.name


def _check(name: str, folder: Path) -> None:
    if lacking := _lacking(folder):
        raise FatalModelError(f"The model {name} has no {lacking}.")


def _lacking(folder: Path) -> str | None:
    if not _is_adapter(folder) and not (folder / "config.json").is_file():
        return "config.json or adapter_config.json, so it is not in the format of transformers or PEFT"
    if not all(name.endswith(".safetensors") and (folder / name).is_file() for name in weight_files(folder)):
        return (
            "weights in safetensors files, or only some of them. Pickled weights (.bin, .pt) can run code and are"
            " never loaded: save the model again with save_pretrained"
        )
    if not _is_adapter(folder) and not _has_tokenizer(folder):
        return "tokenizer: save it beside the weights with save_pretrained"
    return None


def weight_files(folder: Path) -> list[str]:
    """The files that transformers or PEFT would open for the weights."""
    if _is_adapter(folder):
        return ["adapter_model.safetensors"]
    config, index = folder / "config.json", "model.safetensors.index.json"
    name = read_config(config).get("transformers_weights") if config.is_file() else None
    if not name:
        sharded = (folder / index).is_file() and not (folder / "model.safetensors").is_file()
        name = index if sharded else "model.safetensors"
    shards = read_config(folder / name).get("weight_map") if str(name).endswith(".index.json") else None
    return sorted(set(map(str, shards.values()))) if shards and isinstance(shards, dict) else [str(name)]


def _is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()


def _has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _TOKENIZER_FILES)


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()


def _hub_cache() -> Path:
    # The order of huggingface_hub.constants, which a replay need not have installed.
    home = Path(os.environ.get("HF_HOME") or _user_cache() / "huggingface")
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or home / "hub"
    return Path(os.path.expandvars(cache)).expanduser()


def _snapshot(name: str, revision: str) -> Path:
    repository = _hub_cache() / f"models--{name.replace('/', '--')}"
    with contextlib.suppress(OSError):
        revision = (repository / "refs" / revision).read_text().strip()
    return repository / "snapshots" / revision


def _download(name: str, revision: str, *, must_write: bool) -> Path:
    hub = require("huggingface_hub", extra="local")
    absent = require("huggingface_hub.errors", extra="local").RemoteEntryNotFoundError
    try:
        patterns = {"allow_patterns": [*_SMALL_FILES], "ignore_patterns": ["onnx/*", "openvino/*", "checkpoint-*"]}
        folder = Path(hub.snapshot_download(name, revision=revision, cache_dir=_hub_cache(), **patterns))
        if must_write:
            _refuse_unless_it_writes(name, folder)
        # The weights come last, so that an interrupted download never looks whole, and in this thread, because Python
        # waits for the hub's own threads before it exits.
        for file in weight_files(folder):
            if file.endswith(".safetensors"):
                with contextlib.suppress(absent):
                    hub.hf_hub_download(name, file, revision=folder.name, cache_dir=_hub_cache())
    except FatalModelError:
        raise
    except Exception as error:
        reason = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
    else:
        return folder
    # Raised here, so that the traceback holds no frame with the hub's token.
    raise FatalModelError(
        f"Cannot get the model {name}: it is not a folder here, and the Hugging Face hub did not give it ({reason})."
        " Check the spelling and the network; a gated or private model needs HF_TOKEN."
    )


def _refuse_unless_it_writes(name: str, folder: Path) -> None:
    kind = read_config(folder / "config.json").get("model_type") if (folder / "config.json").is_file() else None
    known = require("transformers.models.auto.modeling_auto", extra="local").MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if kind and kind not in known:
        raise FatalModelError(
            f"{name} is of the type {kind!r}, which transformers does not load as a plain language model, so its "
            "weights were not downloaded. Serve it yourself, and name it as NAME@URL."
        )


def _folder_digest(folder: Path) -> str:
    paths = {path for pattern in _SMALL_FILES for path in folder.glob(pattern) if path.is_file()}
    paths |= {folder / name for name in weight_files(folder)}
    try:
        return digest({path.name: _file_digest(path) for path in paths})
    except OSError as error:
        raise FatalModelError(f"Cannot read the model in {folder}: {error}") from None


def _file_digest(path: Path) -> str:
    """A digest of the content, so that a copy keeps its cached replies. A large file is read only when it changes."""
    status = path.stat()
    stamp = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    note = _user_cache() / "persona-test" / "digests" / stamp
    with contextlib.suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", known := note.read_text()):
            return known
    with path.open("rb") as file:
        value = hashlib.file_digest(file, "sha256").hexdigest()
    if status.st_size >= _REMEMBER_DIGEST_FROM_BYTES:
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(value)
    return value
