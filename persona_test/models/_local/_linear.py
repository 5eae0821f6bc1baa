"""Faster matrix products on x86 CPUs, by the FBGEMM kernels that come with torch."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

# Half the gap between float16's smallest numbers.
_FLOAT16_UNDERFLOW = 2.0**-25


class HalfStoredLinear(torch.nn.Module):
    """Computes in float32 from weights stored in float16. Writing a token is bound by reading the weights."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(linear.weight, linear.bias)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(rows, self._packed)


def pack_linear_layers(model: Any) -> Callable[[], None]:
    """Replaces the layers whose weights float16 holds without loss, and gives a function that puts them back."""
    places = [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        packed = list(threads.map(_pack, [linear for _, _, linear in places]))
    for (parent, name, _), layer in zip(places, packed, strict=True):
        setattr(parent, name, layer)

    def restore() -> None:
        for parent, name, linear in places:
            setattr(parent, name, linear)

    return restore


def can_pack(model: Any) -> bool:
    on_x86 = torch.backends.quantized.engine in ("x86", "fbgemm")
    return on_x86 and model.device.type == "cpu" and model.dtype == torch.float32


def _pack(linear: torch.nn.Linear) -> torch.nn.Module:
    weight = linear.weight.detach()
    lossless = weight.half().float().sub_(weight).abs_().max() <= _FLOAT16_UNDERFLOW
    return HalfStoredLinear(linear) if lossless else linear
