"""Chooses the fastest way to run a model that gives the same numbers as the model's own forward pass."""

from __future__ import annotations

from typing import Any

import psutil
import torch

from persona_test.models._local._attention import IMPLEMENTATION
from persona_test.models._local._jobs import Job, Read
from persona_test.models._local._linear import can_pack, pack_linear_layers
from persona_test.models._local._packed import PackedRunner
from persona_test.models._local._plain import PlainRunner, takes

Runner = PackedRunner | PlainRunner

# The most tokens whose keys and values are kept, and the share of free memory that they may take.
_MOST_SLOTS = {"cpu": 32_768, "mps": 32_768, "cuda": 262_144}
_MEMORY_SHARE = {"cpu": 0.4, "mps": 0.4, "cuda": 0.6}
_FEWEST_SLOTS = 1024


def choose_runner(model: Any) -> Runner:
    if not _may_read_trees(model):
        return PlainRunner(model)
    # Two texts with a common start. Flattened, the second follows tokens that it must not see.
    texts = [[11, 12, 13, 14], [11, 12, 15, 16]]
    expected = model(input_ids=torch.tensor(texts, device=model.device), use_cache=False).logits[:, -1]
    own_attention = model.config._attn_implementation
    model.set_attn_implementation(IMPLEMENTATION)
    restore = pack_linear_layers(model) if can_pack(model) else None
    trial = _trial(model, texts, expected)
    if trial is None and restore:
        restore()
        trial = _trial(model, texts, expected)
    if trial is None:
        model.set_attn_implementation(own_attention)
        return PlainRunner(model)
    return PackedRunner(model, _capacity(trial.store.bytes_per_slot()))


def _may_read_trees(model: Any) -> bool:
    """Rules out what a short trial cannot show, because it only matters in long texts."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    return (
        model.is_backend_compatible()
        and takes(model, "position_ids")
        and takes(model, "logits_to_keep")
        and layers <= {"full_attention", "sliding_attention"}
        # Its frequencies depend on the longest text in the pass.
        and "longrope" not in str(getattr(config, "rope_parameters", ""))
        and not getattr(config, "attn_temperature_tuning", False)
    )


class _Probe(Job):
    def reads(self, guesses: int = 0) -> list[Read]:
        return [Read(tokens=self.prompt)]

    def take(self, logits: torch.Tensor) -> None:
        self.logits = logits[0].cpu()


def _trial(model: Any, texts: list[list[int]], expected: torch.Tensor) -> PackedRunner | None:
    runner, probes = PackedRunner(model, 16), [_Probe(text) for text in texts]
    try:
        runner.step(probes, lambda: None)
        found = torch.stack([probe.logits for probe in probes])
    except Exception:
        return None
    config = model.config.get_text_config()
    slides = "sliding_attention" in (getattr(config, "layer_types", None) or ["sliding_attention"])
    window = getattr(config, "sliding_window", None) if slides else None
    # Some architectures put their window only into the mask that they build, and not into the call of attention.
    if not runner.store.windows or (window and window not in runner.store.windows):
        return None
    expected = expected.float().cpu()
    tolerance = 1e-4 if model.dtype == torch.float32 else 0.1
    return runner if (found - expected).norm() <= tolerance * expected.norm() else None


def _capacity(bytes_per_slot: dict[torch.device, int]) -> int:
    fitting = [
        min(int(_free_bytes(device) * _MEMORY_SHARE.get(device.type, 0.4) / size), _MOST_SLOTS.get(device.type, 32_768))
        for device, size in bytes_per_slot.items()
    ]
    return max(_FEWEST_SLOTS, min(fitting))


def _free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
