"""Keeps cases that run at the same time apart: each gets its own output, and none may patch what all threads share."""

import contextlib
import functools
import logging
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TextIO

import pytest

from persona_test.core.context import active_case
from persona_test.core.errors import MustRunSerially

# Libraries call these for their own ends, on import for one. Only the user's calls count.
_PLAIN = (
    (os, "putenv"),
    (os, "unsetenv"),
    (os, "chdir"),
    (random, "seed"),
    (contextlib.redirect_stdout, "__enter__"),
    (contextlib.redirect_stderr, "__enter__"),
    (warnings.catch_warnings, "__enter__"),
)
_MONKEYPATCH_METHODS = ("setattr", "delattr", "setitem", "delitem", "chdir", "syspath_prepend")


@contextlib.contextmanager
def isolating_cases(*, shows_output: bool) -> Iterator[None]:
    """Give what a case prints and logs to that case, and stop it just before it patches something.

    The runner then runs it serially.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in ("stdout", "stderr"):
            patch.setattr(sys, name, _Stream(getattr(sys, name), shows_output))
        for owner, name in [*_PLAIN, *_patching_tools()]:
            patch.setattr(owner, name, _guarded(getattr(owner, name), users_only=(owner, name) in _PLAIN))
        logging.getLogger().addHandler(handler := _Handler())
        try:
            yield
        finally:
            logging.getLogger().removeHandler(handler)


def _patching_tools() -> Iterator[tuple[Any, str]]:
    from unittest import mock

    yield type(mock.patch("os.sep")), "__enter__"
    # The one method behind its uses as a context, a decorator and by `start`.
    yield mock.patch.dict, "_patch_dict"
    yield pytest.WarningsRecorder, "__enter__"
    yield from ((pytest.MonkeyPatch, name) for name in _MONKEYPATCH_METHODS)
    if freezegun := sys.modules.get("freezegun"):
        yield type(freezegun.freeze_time("2000-01-01")), "start"
    if time_machine := sys.modules.get("time_machine"):
        yield time_machine.travel, "start"


def _guarded(function: Callable[..., Any], *, users_only: bool) -> Callable[..., Any]:
    @functools.wraps(function)
    def guard(*arguments: Any, **keywords: Any) -> Any:
        case = active_case()
        if case and case.state.concurrent and not case.state.ended and (not users_only or _is_users(sys._getframe(1))):
            raise MustRunSerially
        return function(*arguments, **keywords)

    return guard


def _is_users(frame: FrameType | None) -> bool:
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in sys.stdlib_module_names:
            is_installed = any(part in frame.f_code.co_filename for part in ("site-packages", "dist-packages"))
            return package != "persona_test" and not is_installed
        frame = frame.f_back
    return False


def _case_output() -> list[str] | None:
    case = active_case()
    return None if case is None or case.state.ended else case.state.output


class _Stream:
    def __init__(self, stream: TextIO, also_shown: bool) -> None:
        self._stream, self._also_shown = stream, also_shown

    def write(self, text: str) -> int:
        written = _case_output()
        if written is not None:
            written.append(text)
        return self._stream.write(text) if written is None or self._also_shown else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (written := _case_output()) is not None:
            written.append(f"{record.levelname} {record.name}: {self.format(record)}\n")
