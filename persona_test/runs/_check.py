"""A check as plain data: all that is needed to gate its cases, here or on another machine."""

import contextlib
import dataclasses
import fnmatch
import importlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field, structs

from persona_test.core.errors import InputError
from persona_test.core.observations import Observations
from persona_test.core.results import Analysis, CaseResult, StopReason
from persona_test.runs._schema import CheckEntry, Json, Over


class CheckName(Struct, frozen=True, kw_only=True):
    """What identifies a check from one release to the next."""

    name: str
    # The id of its `parametrize` arguments.
    variant: str = ""
    file: str = ""
    test: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name

    @property
    def place(self) -> tuple[str, ...]:
        return self.name, self.variant, self.file, self.test


class Check(CheckName, frozen=True, kw_only=True):
    """The keywords of `dimension`, with what pytest and the cases add to them."""

    # The pytest node id.
    id: str
    model: str | None = None
    at_least: float | None = None
    max_failures: int | None = None
    each_at_least: float | None = None
    # A drop no larger than this is never a regression.
    tolerance: float = 0.0
    over: Over = "cases"
    graded: bool = False
    # Its cases share long simulations.
    simulation: bool = False
    beats: Sequence[str] = ()
    beside: Sequence[str] = ()
    scale: Sequence[float] | None = None
    analyses: Sequence[Analysis] = ()
    # Of the whole check, also where only a part of it runs.
    case_count: int = 0
    cases_digest: str = ""
    # For cases of a user's own class, a digest of each field over all cases.
    field_digests: Mapping[str, str] = field(default_factory=dict)
    # The docstring of its function.
    description: str = ""
    rerun: str = ""

    @property
    def gated(self) -> bool:
        limits = (self.at_least, self.max_failures, self.each_at_least)
        return limits != (None, None, None) or bool(self.beats) or any(analysis.gates for analysis in self.analyses)

    @property
    def has_only_threshold(self) -> bool:
        """Whether `at_least` is all that its verdict and figures depend on, so that it may stop early."""
        others = self.beats or self.analyses or (self.max_failures, self.each_at_least) != (None, None)
        return self.at_least is not None and not others

    @property
    def portable(self) -> bool:
        """Whether `from_json` can rebuild it in a process that has not imported the specs."""
        return all(_is_built_in(_class_name(type(analysis))) for analysis in self.analyses)

    def without_gates(self) -> "Check":
        limits = dict.fromkeys(("at_least", "each_at_least", "max_failures"))
        return structs.replace(self, **limits, beats=(), beside=(), analyses=())

    def to_json(self) -> Json:
        return structs.asdict(self) | {"analyses": [_analysis_to_json(analysis) for analysis in self.analyses]}

    @classmethod
    def from_json(cls, data: Json, *, analyses: bool = True) -> "Check":
        known = {name: data[name] for name in cls.__struct_fields__ if name in data}
        known["analyses"] = [_analysis_from_json(entry) for entry in data["analyses"]] if analyses else []
        return cls(**known)


class Stop(NamedTuple):
    """Why a measurement ended early, or cannot be used."""

    reason: StopReason
    message: str


class Measurement(Struct, kw_only=True):
    """What came of running a check's cases, before any gate."""

    cases: list[CaseResult] = field(default_factory=list)
    not_run: int = 0
    stop: Stop | None = None
    early_verdict: Literal["pass", "fail"] | None = None
    # What its fixtures did, and clients and threads that belong to no case.
    outside: Observations = field(default_factory=Observations)
    # A failed call that nothing made up for: in a fixture, and on such a client or thread.
    fixture_failure: str = ""
    stray_failure: str = ""
    # The run compares models, and nothing in this check asked its own.
    model_unused: bool = False
    # No case showed that it must run alone, and code of the user's own ran on worker threads.
    may_overlap: bool = False
    on_threads: bool = False


class CheckResult(Struct, frozen=True):
    """A check with its entry in the summary and its cases."""

    check: Check
    entry: CheckEntry
    cases: Sequence[CaseResult] = ()

    @classmethod
    def from_stored(cls, entry: CheckEntry, cases: Sequence[CaseResult], *, analyses: bool) -> "CheckResult":
        """Extra samples are drawn after the cases' lines are written, so the entry holds their scores."""
        extra = {(persona, case_id): scores for persona, case_id, scores in entry["extra_scores"]}
        for case in cases if extra else ():
            case.extra_scores = tuple(extra.pop((case.persona, case.id), ())) if case.score is not None else ()
        return cls(Check.from_json(entry["definition"], analyses=analyses), entry, cases)


def names_check(pattern: str, name: str) -> bool:
    """Whether a user's glob means this check, or a dimension above it."""
    return pattern == name or fnmatch.fnmatchcase(name, pattern) or name.startswith((f"{pattern}.", f"{pattern}["))


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_built_in(class_name: str) -> bool:
    return bool(re.fullmatch(r"persona_test\.[a-z]+\.[\w.]+", class_name))


def _analysis_to_json(analysis: Analysis) -> Json:
    fields: Json = dataclasses.asdict(analysis) if dataclasses.is_dataclass(analysis) else {}
    name = _class_name(type(analysis))
    # Without its module, so that a record still opens after the module has moved.
    if _is_built_in(name):
        name = f"persona_test.{name.split('.')[1]}.{type(analysis).__qualname__}"
    return {"class": name, "fields": fields}


def _analysis_from_json(entry: Json) -> Analysis:
    """A record can name only a built-in analysis, or one that the user has imported: it never chooses code to load."""
    name = entry["class"]
    if _is_built_in(name):
        package, _, short_name = name.rpartition(".")
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(".".join(name.split(".")[:2]))
        found = [k for k in _subclasses(Analysis) if k.__module__.startswith(package) and k.__qualname__ == short_name]
    else:
        found = [k for k in _subclasses(Analysis) if k.__qualname__ == name.rpartition(".")[2]]
    if not found:
        raise InputError(f"The record uses the analysis {name}. Name the module that defines it with --import MODULE.")
    return found[0](**entry["fields"])


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
