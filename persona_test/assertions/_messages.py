"""The wording and input checks that the assertions share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from persona_test.core.errors import InputError

T = TypeVar("T")

_LONGEST_QUOTE = 300


def quote(text: str, *, around: str = "") -> str:
    """`text` on one line. Of a long text, the part near `around` is kept."""
    line = " ".join(text.split())
    start = max(0, line.casefold().find(around.casefold()) - _LONGEST_QUOTE // 2) if len(line) > _LONGEST_QUOTE else 0
    stop = start + _LONGEST_QUOTE
    return f'"{"..." if start else ""}{line[start:stop]}{"..." if stop < len(line) else ""}"'


def failure(headline: str, **lines: str) -> AssertionError:
    width = max(map(len, lines), default=0) + 1
    details = [f"  {name.replace('_', ' ') + ':':<{width}} {text}" for name, text in lines.items()]
    return AssertionError("\n".join([headline, *details]))


def listed(items: str | Iterable[T]) -> list[str | T]:
    """A lone string is one item, not a list of letters."""
    return [items] if isinstance(items, str) else list(items)


def at_least_one(items: str | Iterable[T], argument: str) -> list[str | T]:
    found = listed(items)
    if not found:
        raise InputError(f"`{argument}` is empty, so nothing would be tested. Give at least one, or leave it out.")
    return found
