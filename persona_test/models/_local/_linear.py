"""Faster matrix products on x86 CPUs, by the FBGEMM kernels that come with torch."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

# Half the gap between float16's smallest numbers: the most that a bfloat16 weight loses in it.
_FLOAT16_UNDERFLOW = 2.0**-25
_ROTATED_BLOCK = 32


class HalfStoredLinear(torch.nn.Module):  # type: ignore[misc]
    """Computes in float32 from weights stored in float16. Writing a token is bound by reading the weights."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.quantized.linear_dynamic_fp16.default(rows, self._packed)


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """Rounds weights and inputs to integers. Each token has its own scale, so its batch mates do not coarsen it.

    Both are first rotated in blocks by a Hadamard matrix, which spreads the few huge inputs that language models have.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        weight = _rotate(weight)
        # Seven bits, because AVX2 adds two products of bytes in 16 bits.
        scales = (weight.abs().amax(1) / 63).clamp(min=1e-12)
        rounded = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(rounded, None)
        self._bias = bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        rows = _rotate(rows)
        scales = rows.abs().amax(-1, keepdim=True).clamp_(min=1e-12)
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
        output = multiply(rows.div_(scales), 1 / 127, 128, self._packed).mul_(scales)
        return output if self._bias is None else output.add_(self._bias)


def has_fast_kernels(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm")


def pack_linear_layers(model: Any, check: Callable[[], None], *, int8: bool) -> Callable[[], None]:
    """Replaces the linear layers, without `int8` only where nothing is lost. Gives a function that undoes it."""
    places = [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]
    head = model.get_output_embeddings()

    def pack(linear: torch.nn.Linear) -> torch.nn.Module:
        check()
        weight = linear.weight.detach()
        bias = None if linear.bias is None else linear.bias.detach().float()
        if int8 and linear is not head and linear.in_features % _ROTATED_BLOCK == 0:
            return Int8Linear(weight.float(), bias)
        return HalfStoredLinear(weight.float(), bias) if _fits_float16(weight) else linear

    with warnings.catch_warnings(), ThreadPoolExecutor(torch.get_num_threads()) as threads:
        warnings.filterwarnings("ignore", message=".*quantized tensor creation")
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


def _rotate(rows: torch.Tensor) -> torch.Tensor:
    return (rows.reshape(-1, _ROTATED_BLOCK) @ _hadamard()).view(rows.shape)


@functools.cache
def _hadamard() -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _ROTATED_BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / _ROTATED_BLOCK**0.5
