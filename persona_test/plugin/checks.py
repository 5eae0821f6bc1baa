"""The decorator that makes a test a check."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import pytest

from persona_test.core.errors import InputError
from persona_test.core.results import Analysis
from persona_test.plugin._defaults import FIXTURE_TYPE
from persona_test.plugin._marks import DECLARED_GATES, SPEC_ATTRIBUTE
from persona_test.runs import BaselineSpec, Over, Scorer, named_baselines

_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")

Cases = Iterable[Any] | str | Callable[..., Iterable[Any]]


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    at_least: float | None
    each_at_least: float | None
    max_failures: int | None
    repeats: int
    simulation: bool
    over: Over | None
    graded: bool
    beats: Mapping[str, Scorer | None]
    beside: Mapping[str, Scorer | None]
    analyses: Sequence[Analysis]
    scale: tuple[float, float] | None
    argument: str
    # The cases, or the name of the fixture that they come from.
    cases: Sequence[Any] | str
    # Gives the cases from that fixture's value.
    derive: Callable[[Any], Any] = lambda value: value
    # The body's other arguments.
    parameters: Sequence[str] = ()

    @property
    def has_gate(self) -> bool:
        has_limit = (self.at_least, self.each_at_least, self.max_failures) != (None, None, None)
        return has_limit or bool(self.beats) or any(analysis.gates for analysis in self.analyses)

    @property
    def cases_fixture(self) -> str | None:
        return self.cases if isinstance(self.cases, str) else None


def dimension(
    name: str,
    /,
    *,
    at_least: float | None = None,
    each_at_least: float | Cases | None = None,
    max_failures: int | Cases | None = None,
    repeats: int | Cases = 1,
    over: Over | None = None,
    graded: bool = False,
    beats: BaselineSpec = (),
    beside: BaselineSpec = (),
    analysis: Analysis | Sequence[Analysis] = (),
    scale: tuple[float, float] | None = None,
    simulation: bool | Cases = False,
    **cases: Cases,
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Run a test's body once per case, and make the gate on its score the test's outcome.

    The one other keyword names the body's argument for a case. Its value is the cases, a fixture that gives them, or a
    function of `persona_settings`. docs/writing-checks.md describes the rest.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f'@dimension needs a dotted name first, such as "voice.warmth", and got {name!r}.')
    given: dict[str, Any] = {
        "each_at_least": each_at_least,
        "max_failures": max_failures,
        "repeats": repeats,
        "simulation": simulation,
    }
    # A body may name its case after one of these.
    if not cases:
        cases = {key: given.pop(key) for key in list(given) if isinstance(given[key], Iterable) or callable(given[key])}
    argument, source = _one_source(name, cases)
    analyses = tuple(analysis) if isinstance(analysis, Sequence) else (analysis,)
    _check_arguments(name, over, analyses, scale)
    spec = Spec(
        name=name,
        at_least=_share(name, "at_least", at_least),
        each_at_least=_share(name, "each_at_least", given.get("each_at_least")),
        max_failures=_count(name, "max_failures", given.get("max_failures"), least=0),
        repeats=_count(name, "repeats", given.get("repeats"), least=1) or 1,
        simulation=bool(given.get("simulation")),
        over=over,
        graded=graded,
        beats=named_baselines(beats),
        beside=named_baselines(beside),
        analyses=analyses,
        scale=scale,
        argument=argument,
        cases="persona_settings" if callable(source) else source,
    )
    return functools.partial(_decorate, dataclasses.replace(spec, derive=source) if callable(source) else spec)


def _one_source(name: str, cases: Mapping[str, Any]) -> tuple[str, Sequence[Any] | str | Callable[..., Any]]:
    if len(cases) != 1:
        got = f"and got {', '.join(cases)}: is one of them misspelt?" if cases else "and got none."
        raise InputError(f"{name}: @dimension takes one list of cases, as in question=suite.questions(), {got}")
    ((argument, source),) = cases.items()
    if isinstance(source, FIXTURE_TYPE):
        return argument, source.name
    if isinstance(source, Iterable):
        return argument, source if isinstance(source, str) else list(source)
    if not callable(source):
        raise InputError(
            f"{name}: {argument}= takes cases, a fixture or a function of the settings, and got a "
            f"{type(source).__name__}."
        )
    return argument, source


def _share(name: str, keyword: str, value: Any) -> float | None:
    is_share = isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) <= 1
    if value is not None and not is_share:
        raise InputError(f"{name}: {keyword} must be a number from 0 to 1 (0.6 for 60%), and is {value!r}.")
    return None if value is None else float(value)


def _count(name: str, keyword: str, value: Any, *, least: int) -> int | None:
    is_count = isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least
    if value is not None and not is_count:
        raise InputError(f"{name}: {keyword} must be a whole number from {least} up, and is {value!r}.")
    return None if value is None else int(value)


def _check_arguments(name: str, over: Any, analyses: Sequence[Any], scale: Any) -> None:
    if over is not None and over not in get_args(Over):
        raise InputError(f'{name}: over must be "personas", "cases" or "both", and is {over!r}.')
    if not all(isinstance(analysis, Analysis) for analysis in analyses):
        raise InputError(f"{name}: analysis takes instances of persona_test.Analysis.")
    if scale is not None and not (isinstance(scale, Sequence) and len(scale) == 2):
        raise InputError(f"{name}: scale takes the two ends of a scale, such as (0, 10), and is {scale!r}.")


def _decorate(spec: Spec, body: Callable[..., object]) -> Callable[..., object]:
    if not inspect.isfunction(body) or hasattr(body, SPEC_ATTRIBUTE):
        raise InputError(f"{spec.name}: @dimension goes on a test function, once.")
    if inspect.iscoroutinefunction(body) or inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
        raise InputError(
            f"{spec.name}: a check is a plain `def`. Its cases already overlap, and its agent may be async."
        )
    signature = inspect.signature(body)
    if spec.argument not in signature.parameters:
        raise InputError(f"{spec.name}: {body.__name__} has no argument {spec.argument!r} to take its case.")

    @functools.wraps(body)
    def check(*arguments: Any, **keywords: Any) -> object:
        __tracebackhide__ = True
        if spec.argument not in keywords and len(arguments) < len(signature.parameters):
            raise InputError(
                f"{spec.name}: this check was called with no case. @dimension goes on a plain test function or on a "
                "method of a plain class, and not of a unittest.TestCase."
            )
        return body(*arguments, **keywords)

    # pytest must not look for a fixture named after the case.
    kept = [parameter for parameter in signature.parameters.values() if parameter.name != spec.argument]
    check.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    setattr(check, SPEC_ATTRIBUTE, dataclasses.replace(spec, parameters=[parameter.name for parameter in kept]))
    if spec.has_gate:
        getattr(inspect.unwrap(body), "__globals__", {}).setdefault(DECLARED_GATES, []).append(check)
    fixtures = ["_persona_part", *([spec.cases_fixture] if spec.cases_fixture else [])]
    return pytest.mark.persona_check(pytest.mark.usefixtures(*fixtures)(check))
