"""Faster matrix products on x86 CPUs, by the FBGEMM kernels that come with torch."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

# Half the gap between float16's smallest numbers: the most that a bfloat16 weight loses in it.
_FLOAT16_UNDERFLOW = 2.0**-25


class HalfStoredLinear(torch.nn.Module):  # type: ignore[misc]
    """Computes in float32 from weights stored in float16. Writing a token is bound by reading the weights."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.quantized.linear_dynamic_fp16.default(rows, self._packed)


def has_fast_kernels(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm")


def pack_linear_layers(model: Any, check: Callable[[], None]) -> Callable[[], None]:
    """Replaces the linear layers where nothing is lost. Gives a function that undoes it."""
    places = [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]

    def pack(linear: torch.nn.Linear) -> torch.nn.Module:
        check()
        weight = linear.weight.detach()
        bias = None if linear.bias is None else linear.bias.detach().float()
        return HalfStoredLinear(weight.float(), bias) if _fits_float16(weight) else linear

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        packed = list(threads.map(pack, [linear for _, _, linear in places]))
    for (parent, name, _), layer in zip(places, packed, strict=True):
        setattr(parent, name, layer)

    def restore() -> None:
        for parent, name, linear in places:
            setattr(parent, name, linear)

    return restore


def _fits_float16(weight: torch.Tensor) -> bool:
    if weight.dtype == torch.float32:
        return bool(weight.half().float().sub_(weight).abs_().max() <= _FLOAT16_UNDERFLOW)
    return max(-float(weight.amin()), float(weight.amax())) <= torch.finfo(torch.float16).max
