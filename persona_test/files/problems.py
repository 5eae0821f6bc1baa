"""Collects what is wrong with some input, so that one run of a command shows all of it."""

from __future__ import annotations

import contextlib
import difflib
import itertools
from collections.abc import Iterable, Iterator

from persona_test.core.errors import InputError

_SHOWN = 100


class ProblemsError(InputError):
    """Several problems, kept apart so that an outer collector can merge them with its own."""

    def __init__(self, message: str, lines: Iterable[str] = (), count: int = 0) -> None:
        super().__init__(message)
        self.lines = list(lines)
        self.count = count


class Problems:
    """Call `add` for each problem and `raise_if_any` at the end, or use it in a `with` block, which does the latter."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> Problems:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            self._absorb(error)
        elif error is not None:
            return
        self.raise_if_any()

    def add(self, place: object, message: str = "") -> None:
        self._count += 1
        if len(self._lines) < _SHOWN:
            self._lines.append(f"{place}: {message}" if message else str(place))

    @contextlib.contextmanager
    def catch(self, place: object = "") -> Iterator[None]:
        """Turns an InputError in the block into a problem at `place`, and carries on after the block."""
        try:
            yield
        except InputError as error:
            self._absorb(error, place)

    def raise_if_any(self) -> None:
        if not self._count:
            return
        message = self._lines[0]
        if self._count > 1:
            more = [f"... and {self._count - _SHOWN:,} more"] if self._count > _SHOWN else []
            message = "\n  ".join([f"{self._count:,} problems:", *self._lines, *more])
        raise ProblemsError(message, self._lines, self._count) from None

    def _absorb(self, error: InputError, place: object = "") -> None:
        lines = error.lines if isinstance(error, ProblemsError) else [str(error)]
        for line in lines:
            self.add(f"{place}: {line}" if place else line)
        if isinstance(error, ProblemsError):
            self._count += error.count - len(lines)


def quoted(text: str, limit: int = 60) -> str:
    """A user's text for a message: short, on one line, with control characters escaped."""
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def listed(texts: Iterable[str], limit: int = 12) -> str:
    shown = list(itertools.islice(texts, limit + 1))
    return ", ".join(map(quoted, shown[:limit])) + (", ..." if len(shown) > limit else "")


def suggestion(text: str, known: Iterable[str]) -> str:
    """` (did you mean 'x'?)`, or nothing."""
    spellings = {name.casefold(): name for name in itertools.islice(known, 500) if len(name) <= 100}
    close = difflib.get_close_matches(text[:100].casefold(), spellings, n=1)
    return f" (did you mean {quoted(spellings[close[0]])}?)" if close else ""
