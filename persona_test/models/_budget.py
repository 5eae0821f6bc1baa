"""What a run has used, and the limit on what it may spend."""

from __future__ import annotations

import json
import math
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from persona_test.core.errors import FatalModelError
from persona_test.core.messages import Messages, text_of
from persona_test.core.usage import Usage
from persona_test.models._backend import Request
from persona_test.models.options import COST_LIMIT, DEFAULT_MAX_COST

# Room for the role and separators that a chat template adds to a message, and for a default system prompt.
_TOKENS_PER_MESSAGE, _TOKENS_PER_PROMPT = 8, 64


def most_tokens(messages: Messages) -> int:
    """No tokenizer makes more than one token of a byte."""
    sizes = (_size(message) + _TOKENS_PER_MESSAGE for message in messages)
    return sum(sizes) + _TOKENS_PER_PROMPT


def likely_tokens(messages: Messages) -> int:
    """English takes about four bytes a token."""
    return sum(_size(message) // 4 + 4 for message in messages)


def most_input_tokens(request: Request) -> int:
    schemas = [request.settings[name] for name in ("tools", "response_format") if name in request.settings]
    return most_tokens(request.messages) + (len(json.dumps(schemas, default=str)) if schemas else 0)


def _size(message: Mapping[str, object]) -> int:
    return len(f"{text_of(message)}{message.get('tool_calls') or ''}".encode(errors="replace"))


@dataclass(frozen=True, kw_only=True)
class Prices:
    """US dollars per token."""

    input: float
    output: float

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.input + output_tokens * self.output

    def highest_cost(self, request: Request) -> float | None:
        return self.cost(most_input_tokens(request), request.limit) if request.limit else None


class Ledger:
    """Without a `max_cost` the default holds, for the models whose price is known. `share` is this process's part."""

    def __init__(self, max_cost: float | None, share: float = 1.0) -> None:
        self.is_strict = max_cost is not None and max_cost < math.inf
        self._whole = DEFAULT_MAX_COST if max_cost is None else max_cost
        self._limit = self._whole * share if self._whole < math.inf else math.inf
        self._changed = threading.Condition(threading.Lock())
        self._made = self._cached = self._input_tokens = self._output_tokens = 0
        self._cost: float | None = 0.0
        self._oldest: float | None = None
        self._dropped: set[str] = set()
        # Against the limit, a call whose cost stayed unknown counts at its highest.
        self._charged = 0.0
        self._reserved: list[float] = []

    def reserve(self, highest: float) -> None:
        """Set aside the most that a call can cost, waiting while calls in flight may still leave room for it."""
        with self._changed:
            while self._charged + sum(self._reserved) + highest > self._limit:
                if not self._reserved:
                    raise FatalModelError(
                        f"Stopped at the {'' if self.is_strict else 'default '}{COST_LIMIT} of ${self._whole:g}: "
                        f"${self._charged:.4g} is spent, and the next call can cost ${highest:.4g}. "
                        "Raise it with --persona-max-cost USD and rerun; cached replies are free."
                    )
                self._changed.wait()
            self._reserved.append(highest)

    def settle(self, highest: float, charge: float) -> None:
        with self._changed:
            if highest:
                self._reserved.remove(highest)
            self._charged += charge
            self._changed.notify_all()

    def count_made(self, *, input_tokens: int, output_tokens: int, cost: float | None, dropped: Iterable[str]) -> None:
        with self._changed:
            self._made += 1
            self._input_tokens += input_tokens
            self._output_tokens += output_tokens
            self._cost = None if cost is None or self._cost is None else self._cost + cost
            self._dropped.update(dropped)

    def count_cached(self, created: float, dropped: Iterable[str]) -> None:
        with self._changed:
            self._cached += 1
            self._oldest = created if self._oldest is None else min(self._oldest, created)
            self._dropped.update(dropped)

    def usage(self) -> Usage:
        with self._changed:
            return {
                "made": self._made,
                "cached": self._cached,
                "input_tokens": self._input_tokens,
                "output_tokens": self._output_tokens,
                "cost": self._cost,
                "oldest_cached": self._oldest,
                "dropped_settings": sorted(self._dropped),
            }
