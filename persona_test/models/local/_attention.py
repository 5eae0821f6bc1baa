"""Attention over a prefix tree, plugged into transformers' AttentionInterface.

The model reads one flat row of tokens. Each attends to its own ancestors, whose keys and values lie in slots.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

IMPLEMENTATION = "persona_test_tree"
# A long segment is split, so that its early tokens are not scored against the keys that come after them.
_SEGMENT_TOKENS = {"cpu": 128}
# In units of one query scored against one key: what fetching a key costs, and what a call costs.
_FETCH_COST = 8
_CALL_COST = {"cpu": 2_000}
_ACCELERATOR_CALL_COST = 2_000_000

_running = threading.local()


@dataclass(frozen=True, kw_only=True)
class Segment:
    """Consecutive tokens of one text: the last `len(tokens)` nodes of `path`."""

    path: list[int]
    tokens: list[int]


@dataclass(kw_only=True)
class _AttentionGroup:
    """Rows of the flat input that share one call of attention, and the slots that any of them sees."""

    rows: slice
    paths: list[tuple[NDArray[np.int64], int]]
    slots: NDArray[np.int64]
    tensors: dict[Any, tuple[torch.Tensor, torch.Tensor | None]] = field(default_factory=dict)

    def slots_and_mask(self, like: torch.Tensor, window: int | None, repeats: int) -> tuple[Any, Any]:
        key = (like.device, like.dtype, window, repeats)
        if key not in self.tensors:
            seen = self._seen(window)
            mask = None
            if not seen.all():
                hidden = torch.from_numpy(~seen).to(like.device)
                mask = like.new_zeros(seen.shape).masked_fill_(hidden, -torch.inf).repeat(repeats, 1)[None, None]
            self.tensors[key] = torch.from_numpy(self.slots).to(like.device), mask
        return self.tensors[key]

    def _seen(self, window: int | None) -> NDArray[np.bool_]:
        blocks = []
        for path, count in self.paths:
            depths = np.full(len(self.slots), len(path))
            depths[np.searchsorted(self.slots, path)] = np.arange(len(path))
            behind = np.arange(len(path) - count, len(path))[:, None] - depths
            blocks.append((behind >= 0) & (behind < (window or len(path))))
        return np.concatenate(blocks)


class KeyValueStore:
    """For each layer, the keys and values of every slot, on that layer's device."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._layers: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.windows: set[int | None] = set()

    def layer(self, index: int, key: torch.Tensor, value: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if index == len(self._layers):
            keys, values = (new.new_empty(self._capacity, *new.shape[1:]) for new in (key, value))
            self._layers.append((keys, values))
        return self._layers[index]

    def bytes_per_slot(self) -> dict[torch.device, int]:
        sizes: dict[torch.device, int] = {}
        for keys, values in self._layers:
            sizes[keys.device] = sizes.get(keys.device, 0) + keys[0].nbytes + values[0].nbytes
        return sizes


class Pass:
    """One forward pass over some segments. Inside `with`, the model's attention layers call `attend`."""

    def __init__(
        self, segments: Sequence[Segment], store: KeyValueStore, device: str, check: Callable[[], None]
    ) -> None:
        self._store = store
        self._check = check
        self._layer = 0
        # Sorting by path puts the segments with a common prefix side by side.
        segments = sorted(segments, key=lambda segment: segment.path)
        self.tokens = [token for segment in segments for token in segment.tokens]
        self.positions = [at for each in segments for at in range(len(each.path) - len(each.tokens), len(each.path))]
        self.slots = [slot for segment in segments for slot in segment.path[-len(segment.tokens) :]]
        self._written = torch.tensor(self.slots)
        self._groups = _group(segments, device)

    def __enter__(self) -> None:
        _running.current = self

    def __exit__(self, *exception: object) -> None:
        _running.current = None

    def attend(self, query: Any, key: Any, value: Any, scale: float | None, window: int | None) -> torch.Tensor:
        """Takes tensors of (1, heads, tokens, width), and gives (1, tokens, heads, width)."""
        self._check()
        key, value = key[0].transpose(0, 1), value[0].transpose(0, 1)
        keys, values = self._store.layer(self._layer, key, value)
        self._store.windows.add(window)
        self._layer += 1
        self._written = self._written.to(keys.device)
        keys.index_copy_(0, self._written, key)
        values.index_copy_(0, self._written, value)
        heads, key_heads = query.shape[1], key.shape[1]
        output = query.new_empty(1, len(self.slots), heads, value.shape[-1])
        for group in self._groups:
            slots, mask = group.slots_and_mask(query, window, heads // key_heads)
            # Heads that share a key head become more rows of it, so that no key is copied per head.
            mixed = torch.nn.functional.scaled_dot_product_attention(
                query[:, :, group.rows].reshape(1, key_heads, -1, query.shape[-1]),
                keys.index_select(0, slots).transpose(0, 1)[None],
                values.index_select(0, slots).transpose(0, 1)[None],
                attn_mask=mask,
                scale=scale,
            )
            output[0, group.rows] = mixed.reshape(heads, -1, value.shape[-1]).transpose(0, 1)
        return output


def _group(segments: Sequence[Segment], device: str) -> list[_AttentionGroup]:
    """Joins neighbours whenever one masked call costs less than two. On a GPU that is nearly always."""
    call_cost = _CALL_COST.get(device, _ACCELERATOR_CALL_COST)
    groups: list[_AttentionGroup] = []
    row = 0
    for segment in segments:
        whole, step = np.array(segment.path), _SEGMENT_TOKENS.get(device, len(segment.tokens))
        for start in range(len(whole) - len(segment.tokens), len(whole), step):
            path = whole[: start + step]
            count = len(path) - start
            row += count
            if groups:
                last, slots = groups[-1], np.union1d(groups[-1].slots, path)
                rows = last.rows.stop - last.rows.start
                apart = len(last.slots) * (rows + _FETCH_COST) + len(path) * (count + _FETCH_COST) + call_cost
                if len(slots) * (rows + count + _FETCH_COST) <= apart:
                    last.rows, last.slots = slice(last.rows.start, row), slots
                    last.paths.append((path, count))
                    continue
            groups.append(_AttentionGroup(rows=slice(row - count, row), paths=[(path, count)], slots=np.sort(path)))
    return groups


def _tree_attention(module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any) -> Any:
    extras = [name for name in ("softcap", "s_aux", "position_bias", "alibi") if options.get(name) is not None]
    if extras or attention_mask is not None:
        # The check of a newly loaded model catches this, and then runs the model with transformers' own attention.
        raise NotImplementedError("The prefix tree supports only plain scaled dot-product attention.")
    return _running.current.attend(query, key, value, options.get("scaling"), options.get("sliding_window")), None


transformers.AttentionInterface.register(IMPLEMENTATION, _tree_attention)
