"""Binds a check's function to its fixtures, so that it can be called with nothing but a case."""

from __future__ import annotations

import unittest
from collections.abc import Callable, Sequence
from typing import Any

import pytest

from persona_test.agents import Agent, Conversation
from persona_test.core.errors import InputError, Skip
from persona_test.plugin._casts import Casting, PerCaseAgent
from persona_test.plugin._settings import Settings
from persona_test.plugin.checks import Spec
from persona_test.runs import SHUFFLED, Body, Case, built_in_scorer
from persona_test.suites import Persona

# Each changes or records the state of the whole process.
_PROCESS_WIDE = (pytest.MonkeyPatch, pytest.CaptureFixture, pytest.LogCaptureFixture, pytest.WarningsRecorder)
_PROCESS_WIDE_NAMES = ("mocker", "subtests")


def bind_body(item: pytest.Function, spec: Spec, cases: Sequence[Case], casting: Casting, settings: Settings) -> Body:
    fixtures: dict[str, Any] = {name: item.funcargs[name] for name in spec.parameters if name in item.funcargs}
    _refuse_shared_state(spec.name, fixtures, threaded=settings.concurrency > 1 and not settings.case)
    takes_agent = "agent" in fixtures
    takes_cast = "cast" in fixtures and "make_agent" in item.funcargs
    personas = list({case.persona_id: case.persona for case in cases if isinstance(case.persona, Persona)}.values())

    def caller(*, shuffled: bool) -> Callable[[Case], object]:
        if not (takes_agent or takes_cast):
            return lambda case: item.obj(**fixtures, **{spec.argument: case.value})
        funcargs: dict[str, Any] = item.funcargs
        cast = casting.cast(funcargs["make_agent"], funcargs["model"], personas, shuffled=shuffled)

        def call(case: Case) -> object:
            __tracebackhide__ = True
            arguments = fixtures | {spec.argument: case.value}
            if takes_cast:
                arguments["cast"] = cast
            if takes_agent:
                arguments["agent"] = cast.agent(case.persona)
            return item.obj(**arguments)

        return call

    baselines = {**spec.beside, **spec.beats}
    shuffles = baselines.get(SHUFFLED, False) is None
    if shuffles and (len(personas) < 2 or not (takes_agent or takes_cast)):
        raise InputError(f"{spec.name}: the baseline 'shuffled' needs two or more personas, and an `agent` or `cast`.")
    if shuffles:
        del baselines[SHUFFLED]
    return Body(
        call=caller(shuffled=False),
        call_shuffled=caller(shuffled=True) if shuffles else None,
        baselines={name: scorer or built_in_scorer(name, cases) for name, scorer in baselines.items()},
        graded=spec.graded,
        seed=settings.seed,
        failures=(AssertionError, pytest.fail.Exception),
        skips=(Skip, pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest),
    )


def _refuse_shared_state(check_name: str, fixtures: dict[str, Any], *, threaded: bool) -> None:
    for name, value in fixtures.items():
        if name == "agent" and not isinstance(value, PerCaseAgent):
            raise InputError(
                f"{check_name}: your own `agent` fixture would be shared by all cases and threads. "
                "Override `make_agent` with a factory (persona, model) instead: each case then gets a fresh agent."
            )
        if isinstance(value, Agent | Conversation):
            raise InputError(
                f"{check_name}: the fixture {name!r} is one agent, shared by all cases and threads. "
                "Take `agent` or `cast`, and make it in the check's body."
            )
        if threaded and (isinstance(value, _PROCESS_WIDE) or name in _PROCESS_WIDE_NAMES):
            raise InputError(
                f"{check_name}: the fixture {name!r} is not safe to share between the threads that run cases. "
                "Use it in a fixture of your own, before the cases run, or pass --persona-concurrency 1."
            )
