"""Results as plain data: of one case, and of an analysis of all the cases of a check."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from persona_test.core.secrets import redact
from persona_test.core.transcript import Exchange, Notes, last_exchange, noted_entries

Outcome = Literal["pass", "fail", "no_answer", "error", "skipped"]
Verdict = Literal["pass", "reported", "fail", "inconclusive", "incomplete"]
ExhibitKind = Literal["bars", "lines", "matrix", "circle", "timeline", "transcript", "table", "intervals"]

OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "no_answer", "error", "skipped")

_EXCERPT_LENGTH = 300


@dataclass(kw_only=True, slots=True)
class CaseResult:
    id: str
    persona: str
    persona_name: str = ""
    # What counts as one independent draw: the persona, unless the case names a `unit`, such as a discussion.
    unit: str
    # The same for all personas that get the same question.
    item: str = ""
    # A digest of what was asked and expected. Releases are paired only where it is equal.
    content: str = ""
    repeat: int = 0
    outcome: Outcome
    # From 0 to 1. None for an error or a skip.
    score: float | None
    message: str = ""
    # The score that each baseline, such as "chance", gets on this case.
    baselines: dict[str, float] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    transcript: list[Exchange] = field(default_factory=list)
    # The start of what was asked, and of the agent's last reply. They outlast the transcript, which a run lets go of.
    question: str = ""
    reply: str = ""
    # Its score in the last release, and the start of a reply that earned that score.
    before: float | None = None
    before_reply: str = ""
    # The agent spoke without a call to the model under test.
    bypassed_model: bool = False

    def sum_up(self) -> None:
        """Fill in what outlasts the transcript."""
        spoken = [exchange for exchange in self.transcript if exchange["by"] in ("model", "agent")]
        # What a simulation said is shown with a case too, but in no session.
        has_spoken = any("session" in exchange for exchange in spoken)
        self.bypassed_model = has_spoken and all(exchange["by"] == "agent" for exchange in spoken)
        asked, reply = last_exchange(spoken)
        broken = next(iter(noted_entries(self.notes.get("broken_turns"))), {})
        rated = next(iter(noted_entries(self.notes.get("ratings"))), {})
        # A weighed choice has no reply but its probabilities.
        weighed = self.notes.get("choice") if "probabilities" in self.notes else None
        self.question = excerpt(str(broken.get("asked") or self.question or asked))
        self.reply = excerpt(str(broken.get("text") or weighed or reply or rated.get("text") or ""))


def excerpt(text: str) -> str:
    """Keys are masked first, since half a key would no longer be found."""
    return text if len(text) <= _EXCERPT_LENGTH else f"{redact(text)[:_EXCERPT_LENGTH]}…"


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A number that is shown under a check's score."""

    name: str
    value: float | None
    low: float | None = None
    high: float | None = None
    # What shuffled answers get, and what real people get.
    shuffled: float | None = None
    human: float | None = None
    remark: str = ""
    # Also print it under the table at the end of a run. All figures are in the record and the report.
    headline: bool = False


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    """A chart or table for the report. `data` is JSON, shaped by `kind`:

    bars, circle  {"labels": [str], "series": {name: [number]}, "y": str}
    lines         {"x": [number], "series": {name: [number | None]}, "dashed": [name], "x_label": str, "y": str}
    matrix        {"rows": [str], "columns": [str], "values": [[number | None]], "x_label": str, "y": str}
    timeline      {"rows": [{"label": str, "spans": [{"start": hour, "end": hour, "kind": str, "text": str}]}]}
    transcript    {"turns": [{"speaker": str, "topic": str, "text": str, "scores": {name: number}}]}
    intervals     {"labels": [str], "series": {name: [[value, low, high] | None]}, "x_label": str, "notes": [str]}
    table         {"columns": [str], "rows": [[str | number | None]]}
    """

    kind: ExhibitKind
    title: str
    data: dict[str, Any]
    remark: str = ""


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What an analysis adds to a check."""

    figures: Sequence[Figure] = ()
    exhibits: Sequence[Exhibit] = ()
    # Sentences that a reader of the score must see, such as that its judge was never calibrated.
    remarks: Sequence[str] = ()
    # (score, low, high), for a check whose score is not a mean over its cases.
    score: tuple[float, float, float] | None = None
    # With a `score`, what each baseline, such as "chance", gets by the same measure.
    beside: Mapping[str, float] = field(default_factory=dict)
    # Set by an analysis that gates, with the reason.
    verdict: Literal["pass", "fail", "inconclusive"] | None = None
    reason: str = ""


class Analysis(ABC):
    """Looks at all measured cases of a check together, through what they kept with `note`.

    Subclasses are frozen dataclasses of JSON values and call no model, so that `persona-test merge` can rebuild and
    rerun them from the record.
    """

    @property
    def gates(self) -> bool:
        """Whether its findings carry a verdict."""
        return False

    def notes_on(self, case: Any) -> Mapping[str, object]:
        """What it needs to know of a case itself. That is noted before the body runs."""
        return {}

    @abstractmethod
    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        """`cases` is never empty, has no errors or skips, and is sorted by persona and id."""
