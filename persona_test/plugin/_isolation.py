"""Stops a case just before it changes what all threads share, so that the runner can run it alone."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import pytest

from persona_test.core.errors import MustRunAlone
from persona_test.core.trace import running_trace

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
def watching_for_patches() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in _PLAIN:
            patch.setattr(owner, name, _guarded(getattr(owner, name), users_only=True))
        for owner, name in _patching_tools():
            patch.setattr(owner, name, _guarded(getattr(owner, name), users_only=False))
        yield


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
        trace = running_trace()
        if trace and trace.beside_others and (not users_only or _is_users(sys._getframe(1))):
            raise MustRunAlone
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
