"""The fields of a run's record. The writer, `merge`, `compare`, the hooks and the reports all use these types."""

import copy
from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypedDict, cast

from persona_test.core.results import ExhibitKind, StopReason, Verdict
from persona_test.core.usage import Usage

FORMAT = 3

Over = Literal["personas", "cases", "both"]
Trust = Literal["exact", "heuristic", "tested", "untested", "failed"]

# A JSON object whose fields are those of a dataclass.
Json = dict[str, Any]

GREEN = ("pass", "reported")
_WORST_FIRST: tuple[Verdict, ...] = ("incomplete", "fail", "inconclusive", "pass", "reported")


class ReferenceScore(TypedDict):
    """What the check's cases score without the persona or the model."""

    name: str
    score: float
    # The agent's paired gain over it, with the 95% interval.
    gain: float
    low: float
    high: float
    # Whether the check must beat it.
    gated: bool


class Broken(TypedDict):
    """Something that got worse since a release."""

    kind: Literal["population", "cast", "persona", "question"]
    # The persona's name or the question's text. Empty for the check as a whole.
    name: str
    before: float
    after: float
    # The cases that fell most, as [persona, id].
    cases: list[list[str]]


class Release(TypedDict):
    """A check against a saved release, on the cases that both have."""

    before: float
    change: float
    low: float
    high: float
    # The smallest drop of the whole population that the run could detect.
    detectable: float
    paired: int
    verdict: Verdict
    # What dropped most, as (persona, change) and (persona/id, change).
    personas: list[tuple[str, float]]
    cases: list[tuple[str, float]]
    # Why it is a regression, the most specific cause first. It is kept where the drop was accepted.
    broken: list[Broken]


class VitalSigns(TypedDict):
    """How many of a check's scored cases show each sign of an agent that no longer works."""

    cases: int
    no_model_call: int
    failed_call: int
    empty_reply: int
    # The cases that share the commonest reply in free text.
    same_reply: int


class Failures(TypedDict):
    """The outcome of `max_failures`."""

    count: int
    allowed: int
    # The upper 95% bound on the fraction of such cases that fail.
    rate_at_most: float


class FigureEntry(TypedDict):
    """A metric, with the fields of `Figure`."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    shuffled: float | None
    human: float | None
    remark: str
    headline: bool


class ExhibitEntry(TypedDict):
    """A chart or a table, with the fields of `Exhibit`."""

    kind: ExhibitKind
    title: str
    # Shaped by `kind`, as `Exhibit` describes.
    data: dict[str, object]
    remark: str


class Scored(TypedDict):
    """What a check and a roll-up both have."""

    # The dotted name, and the model under test.
    name: str
    model: str | None
    # The score and its 95% interval. None if nothing was measured or the judge failed validation.
    score: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    # Cases by outcome.
    counts: dict[str, int]


class RollupFields(Scored):
    # The checks below it that are not in its mean, because their judge failed validation.
    left_out: list[str]


class RollupEntry(RollupFields):
    """The mean of the checks under one dotted name."""

    rollup: Literal[True]


class CheckFields(Scored):
    # The pytest node id, and the id of its `parametrize` arguments.
    id: str
    variant: str
    # Sentences on why it has its verdict, the deciding one first.
    reasons: list[str]
    # Sentences on how its calls differ from the baseline's. None if the calls of either side were not seen.
    changes: list[str] | None
    # Notes to read with the score.
    remarks: list[str]
    # Whether the score can be believed, and a sentence that says why.
    trust: Trust
    trust_evidence: str
    at_least: float | None
    each_at_least: float | None
    failures: Failures | None
    # The analysis that computed the score, if that is not a mean over the cases.
    scored_by: NotRequired[str]
    # The ends of the paper's scale.
    scale: list[float] | None
    # What the interval treats as the sample, and its size.
    over: Over
    units: int
    not_run: int
    # Why its measurement stopped or cannot be used, and a sentence on that.
    stop_reason: StopReason | None
    stop_message: str
    vital_signs: VitalSigns | None
    # The scores of further samples of small checks, as [persona, id, scores].
    extra_scores: list[tuple[str, str, list[float]]]
    stopped_early: bool
    # The mean over cases, the standard deviation across personas, and each persona's score by id.
    case_mean: float | None
    spread: float | None
    personas: dict[str, float]
    # Its references. The name of this field is part of the format.
    baselines: list[ReferenceScore]
    # The names of the `baselines` that score higher than the agent.
    under: list[str]
    # Against the last release, and against the pinned one.
    release: Release | None
    pinned: Release | None
    # A sentence on the change that would have blocked it and was accepted. Empty if there is none.
    accepted: str
    figures: list[FigureEntry]
    exhibits: list[ExhibitEntry]
    calls: Usage | None
    # Its agent spoke without a call to the model under test, so `calls` may not be all.
    bypassed_model: bool
    seconds: float
    # The command that reruns one case, once the case's id is added.
    rerun: str
    # The fields of its `Check`, from which `merge` and `compare` gate it again.
    definition: Json


class CheckEntry(CheckFields):
    """One check on one model."""

    rollup: Literal[False]


class ModelComparison(TypedDict):
    """A check on one model against the same check on the first."""

    name: str
    variant: str
    model: str
    against: str
    change: float
    low: float
    high: float
    paired: int


class StoredPolicy(TypedDict):
    seed: int
    allow_errors: float
    margin: float | None


class RunSettings(TypedDict):
    """How the run was set up."""

    models: list[str]
    # None if nothing was judged.
    judge: str | None
    # "own" for a user's agent.
    agent: str
    seed: int
    size: str
    # Each --persona-setting as NAME=VALUE.
    settings: NotRequired[list[str] | None]
    # The planted fault, whether it made any difference, and all that could be planted, with their descriptions.
    fault: str | None
    fault_applied: bool
    faults: dict[str, str]
    # [I, N]
    shard: list[int] | None
    # The baseline files of the run, and the one whose accepted changes it honoured.
    baseline: str | None
    pinned_baseline: str | None
    accepted_baseline: str | None
    policy: StoredPolicy


class SummaryHead(RunSettings):
    format: int
    # The version of persona-test, and the id under which the run stored its replies.
    version: str
    run_id: str
    # The run ended, is no shard, and has no incomplete check.
    complete: bool
    # It is complete, every check is green, no other test failed and there are no problems.
    passed: bool
    ended: bool
    # It failed for no reason but a test that is no check.
    other_failures: bool
    # Sentences on what failed the run outside any one check.
    problems: list[str]
    # Sentences on what did not fail it.
    warnings: list[str]
    # Sentences on each drop or removed check that would have blocked the run and was accepted.
    accepted: list[str]
    # Sentences on the baseline that the run saved, and on what that lowered.
    saved: list[str]
    # How many replies no rule could parse, so that they were asked for again, went to the judge or stayed unparsed.
    left_open: int
    # An ISO time in UTC, and the duration.
    started: str
    seconds: float
    calls: Usage
    comparisons: list[ModelComparison]


class Summary(SummaryHead):
    """summary.json"""

    # The checks in the order of collection, then the roll-ups.
    dimensions: list[CheckEntry | RollupEntry]


def decide(entry: CheckEntry, verdict: Verdict, reason: str) -> None:
    """The worst verdict stands, and its reason comes first. A red check keeps only the reasons that make it red."""
    was_green = entry["verdict"] in GREEN
    if verdict == "reported":
        entry["remarks"].append(reason)
    elif worst([verdict, entry["verdict"]]) != entry["verdict"]:
        kept = [] if was_green and verdict not in GREEN else entry["reasons"]
        entry["verdict"], entry["reasons"] = verdict, [reason, *kept]
    elif was_green or verdict not in GREEN:
        entry["reasons"].append(reason)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


def checks_of(summary: Summary) -> list[CheckEntry]:
    return [entry for entry in summary["dimensions"] if entry["rollup"] is False]


def settings_of(summary: Summary) -> RunSettings:
    return cast(RunSettings, {name: copy.deepcopy(summary.get(name)) for name in RunSettings.__annotations__})
