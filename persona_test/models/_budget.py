"""What a run has used, and the limit on what it may spend."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from persona_test.core.errors import FatalModelError
from persona_test.core.messages import Messages
from persona_test.models._backend import Request

# Room for the role and separators that a chat template adds to a message, and for a default system prompt.
_TOKENS_PER_MESSAGE, _TOKENS_PER_PROMPT = 8, 64


def most_tokens(messages: Messages) -> int:
    """No tokenizer makes more than one token of a byte."""
    sizes = (len(message["content"].encode(errors="replace")) + _TOKENS_PER_MESSAGE for message in messages)
    return sum(sizes) + _TOKENS_PER_PROMPT


def likely_tokens(messages: Messages) -> int:
    """English takes about four bytes a token."""
    return sum(len(message["content"].encode(errors="replace")) // 4 + 4 for message in messages)


@dataclass(frozen=True, kw_only=True)
class Prices:
    """US dollars per token."""

    input: float
    output: float

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.input + output_tokens * self.output

    def highest_cost(self, request: Request) -> float | None:
        limit = request.settings.get("max_tokens")
        return None if limit is None else self.cost(most_tokens(request.messages), limit)


class Ledger:
    def __init__(self, max_cost: float | None) -> None:
        self.max_cost = max_cost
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
        assert self.max_cost is not None
        with self._changed:
            while self._charged + sum(self._reserved) + highest > self.max_cost:
                if not self._reserved:
                    raise FatalModelError(
                        f"Stopped at the cost limit of ${self.max_cost:g}: ${self._charged:.4g} is spent, and the next "
                        f"call can cost ${highest:.4g}. Raise --persona-max-cost and rerun; cached replies are free."
                    )
                self._changed.wait()
            self._reserved.append(highest)

    def settle(self, highest: float, charge: float) -> None:
        with self._changed:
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

    def usage(self) -> dict[str, Any]:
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
