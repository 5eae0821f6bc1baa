"""What happens while one case runs. Agents, judges and models report here, and the runner reads it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True)
class Trace:
    seed: int = 0
    # Which repeat of its case this is. Repeats draw samples of their own.
    repeat: int = 0
    # One entry per exchange: {"by": "model" | "judge" | "agent", "messages": [...], "reply": str, ...}.
    transcript: list[dict[str, Any]] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    # The agent replied to a question and chose nothing.
    no_answer: bool = False
    # The last model call failed. An agent that hides this behind a canned reply has still measured nothing.
    failed_call: Exception | None = None
    # How often each sampled request was made, so that asking again draws the next sample.
    requests: dict[str, int] = field(default_factory=dict)
    # How many requests the cache answered, and how many it did not.
    hits: int = 0
    misses: int = 0


_current: ContextVar[Trace | None] = ContextVar("persona_test_trace", default=None)


def current_trace() -> Trace:
    """The running case's trace, or a throwaway one outside any case."""
    return _current.get() or Trace()


@contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    token = _current.set(trace)
    try:
        yield trace
    finally:
        _current.reset(token)


def note(**values: Any) -> None:
    """Keep JSON values with the running case, for its line in the record and for a check's analysis."""
    current_trace().notes.update(values)
