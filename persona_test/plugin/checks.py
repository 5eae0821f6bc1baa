"""The decorator that makes a test a check."""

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
from persona_test.plugin._marks import DECLARED_GATES, FIXTURE_TYPE, SPEC_ATTRIBUTE
from persona_test.runs import Check, Over, References, Scorer, named_references

_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")

Cases = Iterable[Any] | str | Callable[..., Iterable[Any]]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What @dimension declared: the check, and what it takes to run its body."""

    check: Check
    repeats: int
    serial: bool
    # None if it depends on the cases.
    over: Over | None
    references: Mapping[str, Scorer | None]
    # The body's argument for a case.
    argument: str
    # The cases, or the name of the fixture that they come from.
    cases: Sequence[Any] | str
    # Gives the cases from that fixture's value.
    derive: Callable[[Any], Any] = lambda value: value
    # The body's other arguments.
    parameters: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def cases_fixture(self) -> str | None:
        return self.cases if isinstance(self.cases, str) else None


def dimension(
    name: str,
    /,
    *,
    at_least: float | None = None,
    each_at_least: float | None = None,
    max_failures: int | None = None,
    repeats: int = 1,
    over: Over | None = None,
    graded: bool = False,
    beats: References = (),
    beside: References = (),
    analysis: Analysis | Sequence[Analysis] = (),
    scale: tuple[float, float] | None = None,
    simulation: bool = False,
    serial: bool = False,
    tolerance: float = 0.0,
    **cases: Cases,
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Make a test a check: its body runs once per case, and the gate on its score is the test's outcome.

    Args:
        name: A dotted name, such as `"voice.warmth"`. Checks with the same parent are also averaged under it.
        at_least: A threshold from 0 to 1. The check passes if the lower end of its 95% interval reaches it.
        each_at_least: A threshold that every persona's own score must reach.
        max_failures: How many cases may miss or skip. A graded case misses under 0.5, or under a lower `at_least`.
        repeats: How many times each case runs, with new samples. A case still counts once.
        over: What the interval generalises to: `"personas"` (they are a sample of a population), `"cases"` (just these
            personas) or `"both"` (the questions are a sample too). It is `"cases"` for one persona, else `"personas"`.
        graded: The body returns a number from 0 to 1, in place of passing or failing an `assert`.
        beats: References that the agent must beat: `"chance"`, `"commonest"`, `"commonest:TRAIT"`, `"shuffled"`, a
            dict from a name to a function that scores a case, or a list of these.
        beside: References to show next to the score, with no gate.
        analysis: One or more `Analysis` objects, which look at all cases together.
        scale: The two ends of a paper's own scale, which the report also shows.
        simulation: The cases wait for shared work, so they have no time limit and stay together under xdist.
        serial: The cases run one at a time, on pytest's thread.
        tolerance: A drop no larger than this is never a regression.
        **cases: Exactly one more keyword. Its name is the body's argument for a case. Its value is the cases, a fixture
            that gives them (or its name), or a function from `persona_settings` to them.

    Returns:
        The decorator.

    Raises:
        InputError: If an argument is out of range, or the function cannot be a check.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f'@dimension needs a dotted name first, such as "voice.warmth", and got {name!r}.')
    analyses = tuple(analysis) if isinstance(analysis, Sequence) else (analysis,)
    _check_arguments(name, over, analyses, scale)
    to_beat, to_show = named_references(beats), named_references(beside)
    check = Check(
        id="",
        name=name,
        at_least=_fraction(name, "at_least", at_least),
        each_at_least=_fraction(name, "each_at_least", each_at_least),
        max_failures=_count(name, "max_failures", max_failures, least=0),
        tolerance=_fraction(name, "tolerance", tolerance) or 0.0,
        graded=graded,
        simulation=bool(simulation),
        beats=list(to_beat),
        beside=list(to_show),
        scale=scale,
        analyses=analyses,
    )
    repeats = _count(name, "repeats", repeats, least=1) or 1
    argument, source = _one_source(name, cases)
    spec = Spec(
        check=check,
        repeats=repeats,
        serial=bool(serial),
        over=over,
        references=to_show | to_beat,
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


def _fraction(name: str, keyword: str, value: Any) -> float | None:
    is_fraction = isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) <= 1
    if value is not None and not is_fraction:
        raise InputError(f"{name}: {keyword} must be a number from 0 to 1 (0.6 for 60%), and is {value!r:.80}.")
    return None if value is None else float(value)


def _count(name: str, keyword: str, value: Any, *, least: int) -> int | None:
    is_count = isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least
    if value is not None and not is_count:
        raise InputError(f"{name}: {keyword} must be a whole number from {least} up, and is {value!r:.80}.")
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
    if spec.check.gated:
        getattr(inspect.unwrap(body), "__globals__", {}).setdefault(DECLARED_GATES, []).append(check)
    fixtures = ["_persona_part", *([spec.cases_fixture] if spec.cases_fixture else [])]
    return pytest.mark.persona_check(pytest.mark.usefixtures(*fixtures)(check))
