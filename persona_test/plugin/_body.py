"""Binds a check's function to its fixtures, so that it can be called with nothing but a case."""

from __future__ import annotations

import contextlib
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pytest

from persona_test.agents import Agent, Cast, Conversation, borrowing
from persona_test.core.errors import InputError, Skip
from persona_test.core.personas import Persona
from persona_test.core.trace import note, record
from persona_test.models import Model
from persona_test.plugin._casts import Casting, PerCaseAgent
from persona_test.plugin._isolation import watching_for_patches
from persona_test.plugin._live_fixtures import set_up_again
from persona_test.plugin._output import keeping_output, routing_output
from persona_test.plugin._own_threads import following_threads
from persona_test.plugin.checks import Spec
from persona_test.runs import SHUFFLED, Body, Case, built_in_scorer

# Each changes or records the state of the whole process, so its cases run one at a time.
_SET_UP_PER_CASE = ("monkeypatch", "mocker", "recwarn")
_CAPTURES = (pytest.CaptureFixture, pytest.LogCaptureFixture)
# At the default temperature of 0, all repeats of a case would be one reply.
_REPEAT_TEMPERATURE = 1.0


class BoundCheck:
    def __init__(self, item: pytest.Function, spec: Spec, cases: Sequence[Case], casting: Casting) -> None:
        self._item, self._spec, self._cases, self._casting = item, spec, cases, casting
        self._taken: dict[str, object] = {
            name: item.funcargs[name] for name in spec.parameters if name in item.funcargs
        }
        _refuse_what_cases_cannot_share(spec.name, self._taken)
        self._takes_cast = isinstance(self._taken.get("cast"), Cast) and "make_agent" in item.funcargs
        self._plays = self._takes_cast or "agent" in self._taken
        live = casting.fixtures
        patchers = [found for name in _SET_UP_PER_CASE if name in self._taken and (found := live.named(name))]
        self._per_case = [*patchers, *live.in_the_folder(taken=self._taken, cases=spec.cases_fixture)]
        self._captures = [value for value in self._taken.values() if isinstance(value, _CAPTURES)]
        used = (fixture for fixture in live.all if fixture.name in item.fixturenames)
        self._judgements = [judgement for fixture in used for judgement in fixture.judgements]
        self.runs_alone = bool(patchers or self._captures)

    def body(self, seed: int) -> Body:
        spec = self._spec
        personas = {case.persona_id: case.persona for case in self._cases if isinstance(case.persona, Persona)}
        baselines = {**spec.beside, **spec.beats}
        shuffles = baselines.get(SHUFFLED, False) is None
        if shuffles and (len(personas) < 2 or not self._plays):
            raise InputError(
                f"{spec.name}: the baseline 'shuffled' needs two or more personas, and an `agent` or `cast`."
            )
        if shuffles:
            del baselines[SHUFFLED]
        return Body(
            call=self._caller(list(personas.values()), shuffled=False),
            call_shuffled=self._caller(list(personas.values()), shuffled=True) if shuffles else None,
            baselines={name: scorer or built_in_scorer(name, self._cases) for name, scorer in baselines.items()},
            graded=spec.graded,
            seed=seed,
            failures=(AssertionError, pytest.fail.Exception),
            skips=(Skip, pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest),
            is_time_limit=_is_from_pytest_timeout,
        )

    @contextlib.contextmanager
    def running(self, *, plainly: bool = False) -> Iterator[None]:
        """What has to be in place while the cases run."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(following_threads())
            if loop := self._casting.fixtures.loop_for(self._item):
                stack.enter_context(borrowing(loop))
            if not plainly:
                shown = bool(self._captures) or self._item.config.getoption("capture") in ("no", "tee-sys")
                stack.enter_context(routing_output(also_shown=shown))
                stack.enter_context(watching_for_patches())
            yield

    def _caller(self, personas: Sequence[Persona], *, shuffled: bool) -> Callable[[Case], object]:
        item, spec = self._item, self._spec
        make_cast = self._casting.for_test(item, personas, shuffled=shuffled, cases=spec.cases_fixture)
        shared: Any = dict(item.funcargs)
        if spec.repeats > 1 and isinstance(shared.get("model"), Model):
            shared["model"] = shared["model"].with_defaults(temperature=_REPEAT_TEMPERATURE)

        def call(case: Case) -> object:
            __tracebackhide__ = True
            with keeping_output(), contextlib.ExitStack() as stack:
                self._clear_captures()
                record(*self._judgements)
                if case.script:
                    from persona_test.conversations.hunting import replace_script

                    replace_script(case.script)
                for analysis in spec.analyses:
                    note(**analysis.notes_on(case.value))
                values: Any = shared | set_up_again(self._per_case, stack)
                if self._plays:
                    cast = make_cast(values["make_agent"], values["model"])
                    values |= {"cast": cast} if self._takes_cast else {}
                    values |= {"agent": cast.agent(case.persona)} if "agent" in self._taken else {}
                arguments = {name: values[name] for name in self._taken} | {spec.argument: case.value}
                returned = item.obj(**arguments)
            _refuse_soft_assertions(spec.name)
            return returned

        return call

    def _clear_captures(self) -> None:
        for capture in self._captures:
            if isinstance(capture, pytest.LogCaptureFixture):
                capture.clear()
            else:
                capture.readouterr()


def _refuse_what_cases_cannot_share(check_name: str, fixtures: dict[str, object]) -> None:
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
        if name == "subtests":
            raise InputError(f"{check_name}: a failed subtest would not count as its case's miss. Use `assert`.")


def _refuse_soft_assertions(check_name: str) -> None:
    if (pytest_check := sys.modules.get("pytest_check")) and pytest_check.any_failures():
        raise InputError(f"{check_name}: a failure of pytest-check cannot be traced to its case. Use `assert`.")


def _is_from_pytest_timeout(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__) if isinstance(error, pytest.fail.Exception) else ()
    return any(frame.f_globals.get("__name__") == "pytest_timeout" for frame, _ in frames)
