"""Trains dialogues into a local model as a LoRA adapter (Hu et al., 2022)."""

from __future__ import annotations

import dataclasses
import json
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NotRequired, TypedDict, cast

from persona_test.core.errors import InputError, ModelError, require
from persona_test.core.messages import Messages
from persona_test.core.seeding import digest, seeded
from persona_test.files.documents import read_json
from persona_test.files.writing import write_text
from persona_test.models.local._files import ModelFiles, fetch_files
from persona_test.models.local._route import split_options

FORMAT = 1
LOG_NAME = "training.json"
_IGNORED = -100


@dataclass(frozen=True, kw_only=True)
class LoraSettings:
    """The training's hyperparameters. The paper gives none of them."""

    rank: int = 8
    epochs: int = 3
    learning_rate: float = 1e-3
    batch_size: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.rank, self.epochs, self.batch_size) < 1 or not 0 < self.learning_rate < math.inf:
            raise InputError("LoRA's rank, epochs, batch size and learning rate must all be above 0.")


class TrainingLog(TypedDict):
    """training.json, which also holds the settings."""

    format: int
    base: str
    pairs: int
    # The mean loss of each epoch.
    losses: list[float]
    inputs: NotRequired[str]


def check_trainable(model_name: str, folder: Path) -> None:
    """Refuse a model or a folder that cannot be used. Call this before anything is paid for."""
    if not model_name.startswith("hf:"):
        raise InputError(f"LoRA needs a model's weights, so {model_name!r} cannot be trained. Name an hf: model.")
    if folder.exists() and not (folder / LOG_NAME).is_file() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: it holds something other than an adapter from this command. Choose another --out.")


def train_adapter(
    model_name: str,
    dialogues: Sequence[Messages],
    folder: Path,
    settings: LoraSettings,
    *,
    progress: Callable[[str], None] = lambda line: None,
) -> TrainingLog:
    """Learn each dialogue's last turn, and return the log. An adapter in `folder` from the same inputs is kept."""
    check_trainable(model_name, folder)
    base, options = split_options(model_name.removeprefix("hf:"))
    files = fetch_files(base, options["revision"])
    if files.adapter:
        raise InputError(f"{model_name} is itself an adapter. Name its base, or merge it into one.")
    inputs = digest(files.revision, dialogues, dataclasses.asdict(settings))
    if (log := _earlier_log(folder)).get("inputs") == inputs and (folder / "adapter_model.safetensors").is_file():
        return cast(TrainingLog, log)

    model, losses = _train(base, files, options["device"], dialogues, settings, progress)
    config = model.peft_config["default"]
    config.base_model_name_or_path = str(Path(base).resolve()) if Path(base).is_dir() else base
    config.revision = None if options["revision"] == "main" else options["revision"]
    # A set would be saved in another order each time, and the adapter's digest is in cache keys.
    config.target_modules = sorted(config.target_modules)
    log = {"format": FORMAT, "base": base, "pairs": len(dialogues), **dataclasses.asdict(settings), "losses": losses}
    # The log names the inputs only once the weights are all there.
    write_text(folder / LOG_NAME, json.dumps({"format": FORMAT}))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model.save_pretrained(scratch, save_embedding_layers=False)
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            Path(scratch, name).replace(folder / name)
    write_text(folder / LOG_NAME, json.dumps(log | {"inputs": inputs}, indent=2) + "\n")
    return cast(TrainingLog, log)


def _earlier_log(folder: Path) -> dict[str, object]:
    if not (folder / LOG_NAME).is_file():
        return {}
    log = read_json(folder / LOG_NAME)
    if not isinstance(log, dict) or log.get("format") != FORMAT:
        raise InputError(f"{folder / LOG_NAME}: this version reads format {FORMAT}. Upgrade, or choose another --out.")
    return log


def _train(
    name: str,
    files: ModelFiles,
    device_name: str,
    dialogues: Sequence[Messages],
    settings: LoraSettings,
    progress: Callable[[str], None],
) -> tuple[Any, list[float]]:
    peft = require("peft", extra="lora")
    import torch

    from persona_test.models.local import _loading

    with _loading.loading(name, device_name) as device:
        # float16 would need loss scaling.
        dtype = torch.bfloat16 if _loading.choose_dtype(device) == torch.bfloat16 else torch.float32
        tokenizer = _loading.load_tokenizer(files)
        base = _loading.load_language_model(files, device, dtype)
    if device.type == "cpu":
        # They may still be in their stored half precision, in which a CPU trains many times slower.
        base = base.float()
    examples = _examples(tokenizer, dialogues, _loading.context_length_of(base, tokenizer))
    torch.manual_seed(settings.seed)
    config = peft.LoraConfig(
        r=settings.rank, lora_alpha=2 * settings.rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    model = peft.get_peft_model(base, config).train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=settings.learning_rate)
    means = []
    for epoch in range(1, settings.epochs + 1):
        order = seeded(settings.seed, "lora", epoch).sample(examples, len(examples))
        losses = []
        for start in range(0, len(order), settings.batch_size):
            with _loading.using(device):
                loss = model(**_batch(order[start : start + settings.batch_size], model.device), use_cache=False).loss
                if not torch.isfinite(loss):
                    raise ModelError(f"Training diverged in epoch {epoch}. Lower --learning-rate.")
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights, 1.0)
                optimizer.step()
                optimizer.zero_grad()
                losses.append(loss.item())
        means.append(round(fmean(losses), 4))
        progress(f"epoch {epoch} of {settings.epochs}: loss {means[-1]:.3f}")
    return model, means


def _examples(tokenizer: Any, dialogues: Sequence[Messages], context_length: int) -> list[tuple[list[int], list[int]]]:
    """Tokens and labels, in the format in which the model will be asked. Only the answer is learnt."""
    from persona_test.models.local._chat import ChatFormat

    chat = ChatFormat(tokenizer)
    end = next((token for token in (chat.end_of_turn(), tokenizer.eos_token_id) if token is not None), None)
    examples = []
    for dialogue in dialogues:
        asked = len(chat.encode(dialogue[:-1], reasoning=False))
        if asked >= context_length:
            raise InputError(f"A profile and question take {asked} tokens, and the model reads {context_length}.")
        tokens = [*chat.encode(dialogue), *([] if end is None else [end])][:context_length]
        examples.append((tokens, [_IGNORED] * asked + tokens[asked:]))
    return examples


def _batch(examples: Sequence[tuple[list[int], list[int]]], device: Any) -> dict[str, Any]:
    import torch

    width = max(len(tokens) for tokens, _ in examples)

    def padded(rows: list[list[int]], filler: int) -> Any:
        return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=device)

    return {
        "input_ids": padded([tokens for tokens, _ in examples], 0),
        "attention_mask": padded([[1] * len(tokens) for tokens, _ in examples], 0),
        "labels": padded([labels for _, labels in examples], _IGNORED),
    }
