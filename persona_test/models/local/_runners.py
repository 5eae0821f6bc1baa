"""Chooses the fastest way to run a model that gives the same numbers as the model's own forward pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]
import torch

from persona_test.models.local._attention import IMPLEMENTATION
from persona_test.models.local._jobs import LogitsQuery, ModelJob
from persona_test.models.local._linear import has_fast_kernels, pack_linear_layers
from persona_test.models.local._packed import PackedRunner
from persona_test.models.local._plain import PlainRunner, takes

ModelRunner = PackedRunner | PlainRunner

# The most tokens whose keys and values are kept, and the share of free memory that they may take.
_MOST_SLOTS = {"cpu": 32_768, "mps": 32_768, "cuda": 262_144}
_MEMORY_SHARE = {"cpu": 0.4, "mps": 0.4, "cuda": 0.6}
_FEWEST_SLOTS = 1024


def choose_runner(model: Any, dtype: torch.dtype, check: Callable[[], None]) -> ModelRunner:
    """Takes the model as it was loaded, and leaves it computing in `dtype`. `check` raises to give up."""
    may_read_trees = _may_read_trees(model)
    packs = may_read_trees and dtype == torch.float32 and has_fast_kernels(model.device)
    restore = pack_linear_layers(model, check) if packs else None
    if dtype == torch.float32:
        model.float()
    trial = _try_trees(model, exact=dtype == torch.float32) if may_read_trees else None
    if trial is None and restore:
        # Some architectures use their layers' weights directly.
        restore()
        trial = _try_trees(model.float(), exact=True)
    if trial is None:
        return PlainRunner(model)
    return PackedRunner(model, _capacity(trial.store.bytes_per_slot()))


def _may_read_trees(model: Any) -> bool:
    """Rules out what a short trial might miss."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    return (
        model.is_backend_compatible()
        and takes(model, "position_ids")
        and takes(model, "logits_to_keep")
        and layers <= {"full_attention", "sliding_attention"}
        # A convolution or a recurrent state would carry one text into the next, too faintly for half precision to show.
        and not getattr(model, "_is_stateful", False)
        and not any(isinstance(module, torch.nn.Conv1d) for module in model.modules())
        # Its frequencies depend on the longest text in the pass.
        and "longrope" not in str(getattr(config, "rope_parameters", ""))
        and not getattr(config, "attn_temperature_tuning", False)
    )


class _TrialJob(ModelJob):
    def reads(self, guesses: int = 0) -> list[LogitsQuery]:
        return [LogitsQuery(tokens=self.prompt)]

    def take(self, logits: torch.Tensor) -> None:
        self.logits = logits[0].cpu()


def _try_trees(model: Any, *, exact: bool) -> PackedRunner | None:
    """Switches the model to tree attention, if that gives its own logits. The runner returned is the trial's."""
    # Two texts with a common start. Flattened, the second follows tokens that it must not see.
    texts = [[11, 12, 13, 14], [11, 12, 15, 16]]
    runner, jobs = PackedRunner(model, 16), [_TrialJob(text) for text in texts]
    own_attention = model.config._attn_implementation
    with contextlib.suppress(Exception):
        tokens = torch.tensor(texts, device=model.device)
        expected = model(input_ids=tokens, use_cache=False).logits[:, -1].float().cpu()
        model.set_attn_implementation(IMPLEMENTATION)
        runner.step(jobs, lambda: None)
        error = (torch.stack([job.logits for job in jobs]) - expected).norm() / expected.norm()
        if error <= (1e-4 if exact else 0.1) and _saw_every_window(model, runner.store.windows):
            return runner
    model.set_attn_implementation(own_attention)
    return None


def _saw_every_window(model: Any, seen: set[int | None]) -> bool:
    """Some architectures put their sliding window only into the mask that they build, where the tree misses it."""
    config = model.config.get_text_config()
    slides = "sliding_attention" in (getattr(config, "layer_types", None) or ["sliding_attention"])
    window = getattr(config, "sliding_window", None) if slides else None
    return window in seen if window else bool(seen)


def _capacity(bytes_per_slot: dict[torch.device, int]) -> int:
    fitting = [
        min(int(_free_bytes(device) * _MEMORY_SHARE.get(device.type, 0.4) / size), _MOST_SLOTS.get(device.type, 32_768))
        for device, size in bytes_per_slot.items()
    ]
    return max(_FEWEST_SLOTS, min(fitting))


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    # A container sees its host's memory, and is killed at its own limit.
    with contextlib.suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free
