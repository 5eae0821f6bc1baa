"""Binds a check's function to its fixtures, so that it can be called with nothing but a case."""

from __future__ import annotations

import contextlib
import functools
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from types import MethodType, NoneType
from typing import TYPE_CHECKING, Any

import pytest

from persona_test.agents import Agent, Cast, Conversation, running
from persona_test.core.context import CaseContext, CaseState
from persona_test.core.errors import InputError, Skip
from persona_test.core.events import Event
from persona_test.core.observations import Observations, unanswered_failure
from persona_test.core.personas import Persona, Question
from persona_test.plugin._casts import PerCaseAgent
from persona_test.plugin._isolation import isolating_cases
from persona_test.plugin._live_fixtures import set_up_again
from persona_test.plugin.checks import Spec
from persona_test.runs import SHUFFLED, Body, Case, built_in_scorer

if TYPE_CHECKING:
    from persona_test.plugin._run import Run

# Each changes or records the state of the whole process, so its cases run one at a time.
_SET_UP_PER_CASE = ("monkeypatch", "mocker", "recwarn")
_CAPTURES = (pytest.CaptureFixture, pytest.LogCaptureFixture)
# At the default temperature of 0, all repeats of a case would be one reply.
_REPEAT_DEFAULTS = {"temperature": 1.0}
# What most failed asserts show, and the length from which pytest shortens it.
_BRIEF_REPRS: dict[type, Callable[[Any], str]] = dict.fromkeys((str, int, float, bool, NoneType), repr)
_BRIEF_REPRS |= {MethodType: attrgetter("__name__"), Agent: repr, Question: lambda question: "<Question>"}
_LONGEST_REPR = 240


class CheckFixtures:
    """The fixtures of one check, and how each case gets them."""

    def __init__(self, item: pytest.Function, spec: Spec, run: Run) -> None:
        self._item, self._spec, self._run = item, spec, run
        self._taken = {name: item.funcargs[name] for name in spec.parameters if name in item.funcargs}
        _refuse_what_cases_cannot_share(spec.name, self._taken)
        self._takes_cast = isinstance(self._taken.get("cast"), Cast) and "make_agent" in item.funcargs
        self._has_agents = self._takes_cast or "agent" in self._taken
        live = run.casts.fixtures
        patchers = [found for name in _SET_UP_PER_CASE if name in self._taken and (found := live.named(name))]
        self._per_case = [*patchers, *live.in_the_folder(taken=self._taken, cases=spec.cases_fixture)]
        self._captures = [value for value in self._taken.values() if isinstance(value, _CAPTURES)]
        self._loop = live.loop_for(item)
        # `asyncio.run` and the like fail on a thread whose event loop runs, as in a notebook or for an async fixture.
        asyncio = sys.modules.get("asyncio")
        self.has_event_loop = bool(self._loop or (asyncio and asyncio._get_running_loop()))
        self.serial = spec.serial or bool(patchers or self._captures)
        # Whether any code of the user's own runs in a case, besides the body.
        self.has_own_agent = self._has_agents and item.funcargs["make_agent"] is not run.casts.built_in
        used = [fixture for fixture in live.all if fixture.name in item.fixturenames]
        self.events: list[Event] = [event for fixture in used for event in fixture.events]
        self.failure = next(filter(None, (unanswered_failure(fixture.events) for fixture in used)), None)

    @contextlib.contextmanager
    def body(self, cases: Sequence[Case], *, plainly: bool = False) -> Iterator[Body]:
        """The body, with all that has to be in place while it runs. `plainly` leaves output and asserts to pytest."""
        spec, references = self._spec, dict(self._spec.references)
        personas = list({case.persona_id: case.persona for case in cases if isinstance(case.persona, Persona)}.values())
        shuffles = SHUFFLED in references and references[SHUFFLED] is None
        if shuffles and (len(personas) < 2 or not self._has_agents):
            raise InputError(
                f"{spec.name}: the reference 'shuffled' needs two or more personas, and an `agent` or `cast`."
            )
        if shuffles:
            del references[SHUFFLED]
        with contextlib.ExitStack() as stack:
            if self._loop:
                stack.enter_context(running(self._loop))
            if not plainly:
                shown = bool(self._captures) or self._item.config.getoption("capture") in ("no", "tee-sys")
                stack.enter_context(_explaining_asserts_briefly())
                stack.enter_context(isolating_cases(shows_output=shown))
            yield Body(
                call=self._caller(personas, shuffled=False),
                call_shuffled=self._caller(personas, shuffled=True) if shuffles and not plainly else None,
                references={name: scorer or built_in_scorer(name, cases) for name, scorer in references.items()},
                graded=spec.check.graded,
                seed=self._run.settings.seed,
                defaults=_REPEAT_DEFAULTS if spec.repeats > 1 else {},
                new_state=lambda **own: CaseState(loop=self._loop, open_model=self._run.helper_model, output=[], **own),
                failures=(AssertionError, pytest.fail.Exception),
                skips=(Skip, pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest),
                is_time_limit=_is_from_pytest_timeout,
            )

    def _caller(self, personas: Sequence[Persona], *, shuffled: bool) -> Callable[[Case, CaseContext], object]:
        item, spec, function = self._item, self._spec, self._item.obj
        make_cast = self._run.casts.for_test(item, personas, shuffled=shuffled, cases=spec.cases_fixture)
        judgements = [judgement.without_ratings() for judgement in Observations.of(self.events).judgements]
        # Models and judges.
        bindable = [name for name, value in self._taken.items() if hasattr(type(value), "bound_to")]

        def call(case: Case, context: CaseContext, values: Any = item.funcargs) -> object:
            __tracebackhide__ = True
            context.events += judgements
            for analysis in spec.check.analyses:
                context.add(Observations(notes=dict(analysis.notes_on(case.value))))
            arguments = {name: values[name] for name in self._taken}
            arguments[spec.argument] = case.value
            for name in bindable:
                arguments[name] = values[name].bound_to(context)
            cast = make_cast(values["make_agent"], values["model"]) if self._has_agents else None
            if self._takes_cast:
                arguments["cast"] = cast
            if cast and "agent" in self._taken:
                arguments["agent"] = cast.agent(case.persona)
            returned = function(**arguments)
            _refuse_soft_assertions(spec.name)
            return returned

        def call_with_own_fixtures(case: Case, context: CaseContext) -> object:
            __tracebackhide__ = True
            for capture in self._captures:
                capture.clear() if isinstance(capture, pytest.LogCaptureFixture) else capture.readouterr()
            with contextlib.ExitStack() as stack:
                return call(case, context, item.funcargs | set_up_again(self._per_case, stack))

        return call_with_own_fixtures if self._per_case or self._captures else call


@contextlib.contextmanager
def _explaining_asserts_briefly() -> Iterator[None]:
    """pytest's diff and its safe `repr` cost more than a cached case. --persona-case gives its whole explanation.

    pytest has no public switch for this. A private name that it no longer has is left alone, which only costs time.
    """

    def with_shortcut(safe_repr: Callable[[object], str]) -> Callable[[object], str]:
        def brief(value: object) -> str:
            text = show(value) if (show := _BRIEF_REPRS.get(type(value))) else ""
            return text if 0 < len(text) <= _LONGEST_REPR else safe_repr(value)

        return brief

    replacements: list[tuple[str, str, Callable[[Any], object]]] = [
        ("util", "_reprcompare", lambda diff: None),
        ("rewrite", "_saferepr", with_shortcut),
        ("rewrite", "_format_explanation", functools.lru_cache),
    ]
    with pytest.MonkeyPatch.context() as patch:
        for module_name, name, replace in replacements:
            if hasattr(module := sys.modules.get(f"_pytest.assertion.{module_name}"), name):
                patch.setattr(module, name, replace(getattr(module, name)))
        yield


def _refuse_what_cases_cannot_share(check_name: str, fixtures: Mapping[str, object]) -> None:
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
            raise InputError(f"{check_name}: a failed subtest would not make its case fail. Use `assert`.")


def _refuse_soft_assertions(check_name: str) -> None:
    if (pytest_check := sys.modules.get("pytest_check")) and pytest_check.any_failures():
        raise InputError(f"{check_name}: a failure of pytest-check cannot be traced to its case. Use `assert`.")


def _is_from_pytest_timeout(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__) if isinstance(error, pytest.fail.Exception) else ()
    return any(frame.f_globals.get("__name__") == "pytest_timeout" for frame, _ in frames)
