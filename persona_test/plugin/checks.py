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
from persona_test.plugin import SPEC_ATTRIBUTE
from persona_test.runs import BaselineSpec, Over, Scorer, named_baselines

_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    at_least: float | None
    over: Over | None
    graded: bool
    beats: Mapping[str, Scorer | None]
    beside: Mapping[str, Scorer | None]
    analyses: Sequence[Analysis]
    scale: tuple[float, float] | None
    argument: str
    # The cases, or the name of the fixture that gives them.
    cases: Sequence[Any] | str
    # The body's other arguments.
    parameters: Sequence[str] = ()


def dimension(
    name: str,
    /,
    *,
    at_least: float | None = None,
    over: Over | None = None,
    graded: bool = False,
    beats: BaselineSpec = (),
    beside: BaselineSpec = (),
    analysis: Analysis | Sequence[Analysis] = (),
    scale: tuple[float, float] | None = None,
    **cases: Iterable[Any] | str,
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Run a test's body once per case, on threads, and make the gate on its score the test's outcome.

    The one other keyword names the body's argument for a case. Its value is the cases, or a fixture's name.
    docs/writing-checks.md describes the rest.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f'@dimension needs a dotted name first, such as "voice.warmth", and got {name!r}.')
    argument, source = _one_source(name, cases)
    analyses = tuple(analysis) if isinstance(analysis, Sequence) else (analysis,)
    _check_arguments(name, at_least, over, analyses, scale)
    spec = Spec(
        name=name,
        at_least=None if at_least is None else float(at_least),
        over=over,
        graded=graded,
        beats=named_baselines(beats),
        beside=named_baselines(beside),
        analyses=analyses,
        scale=scale,
        argument=argument,
        cases=source,
    )
    return functools.partial(_decorate, spec)


def _one_source(name: str, cases: Mapping[str, Iterable[Any] | str]) -> tuple[str, Sequence[Any] | str]:
    if len(cases) != 1:
        got = f"and got {', '.join(cases)}: is one of them misspelt?" if cases else "and got none."
        raise InputError(f"{name}: @dimension takes one list of cases, as in question=suite.questions(), {got}")
    ((argument, source),) = cases.items()
    if not isinstance(source, Iterable):
        raise InputError(f"{name}: {argument}= takes cases or a fixture's name, and got a {type(source).__name__}.")
    return argument, source if isinstance(source, str) else list(source)


def _check_arguments(name: str, at_least: Any, over: Any, analyses: Sequence[Any], scale: Any) -> None:
    is_share = isinstance(at_least, numbers.Real) and not isinstance(at_least, bool) and 0 <= float(at_least) <= 1
    if at_least is not None and not is_share:
        raise InputError(f"{name}: at_least must be a number from 0 to 1 (0.6 for 60%), and is {at_least!r}.")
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
        return body(*arguments, **keywords)

    # pytest must not look for a fixture named after the case.
    kept = [parameter for parameter in signature.parameters.values() if parameter.name != spec.argument]
    check.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    setattr(check, SPEC_ATTRIBUTE, dataclasses.replace(spec, parameters=[parameter.name for parameter in kept]))
    fixtures = ["_persona_part", *([spec.cases] if isinstance(spec.cases, str) else [])]
    return pytest.mark.persona_check(pytest.mark.usefixtures(*fixtures)(check))
