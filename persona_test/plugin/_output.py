"""Gives what a case prints and logs to that case, whichever thread it runs on."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, TextIO

from persona_test.core.trace import note

OUTPUT_NOTE = "output"
_KEPT_CHARACTERS = 4000

_written: ContextVar[list[str] | None] = ContextVar("persona_test_output", default=None)


class _Stream:
    def __init__(self, stream: TextIO, *, also_shown: bool) -> None:
        self._stream = stream
        self._also_shown = also_shown

    def write(self, text: str) -> int:
        written = _written.get()
        if written is not None:
            written.append(text)
        return self._stream.write(text) if written is None or self._also_shown else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (written := _written.get()) is not None:
            written.append(f"{record.levelname} {record.name}: {self.format(record)}\n")


@contextlib.contextmanager
def routing_output(*, also_shown: bool) -> Iterator[None]:
    """Around all the cases of a check."""
    handler = _Handler()
    streams: list[Any] = [_Stream(stream, also_shown=also_shown) for stream in (sys.stdout, sys.stderr)]
    logging.getLogger().addHandler(handler)
    try:
        with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
            yield
    finally:
        logging.getLogger().removeHandler(handler)


@contextlib.contextmanager
def keeping_output() -> Iterator[None]:
    """Around one case."""
    written: list[str] = []
    token = _written.set(written)
    try:
        yield
    finally:
        _written.reset(token)
        if written:
            note(**{OUTPUT_NOTE: "".join(written)[-_KEPT_CHARACTERS:]})
