"""Results as plain data: of one case, and of an analysis of all the cases of a check."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from persona_test.core.events import BrokenTurn
from persona_test.core.messages import text_of
from persona_test.core.observations import Observations, last_exchange
from persona_test.core.secrets import mask_personal_data, redact

Outcome = Literal["pass", "fail", "no_answer", "error", "skipped"]
Verdict = Literal["pass", "reported", "fail", "inconclusive", "incomplete"]
ExhibitKind = Literal["bars", "lines", "matrix", "circle", "timeline", "transcript", "table", "intervals"]

OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "no_answer", "error", "skipped")

_EXCERPT_LENGTH = 300


class StopReason(enum.StrEnum):
    """Why a case has no score, or why a check's measurement cannot be gated."""

    CRASH = "crash"
    FAILED_CALL = "failed_call"
    TIME_LIMIT = "time_limit"
    BAD_INPUT = "bad_input"
    # No later call can succeed after these two.
    FATAL_MODEL_ERROR = "fatal_model_error"
    COST_LIMIT = "cost_limit"
    # These apply only to a check.
    TEST_TIME_LIMIT = "test_time_limit"
    MODEL_NOT_USED = "model_not_used"
    PARTS_DIFFER = "parts_differ"

    @property
    def ends_the_run(self) -> bool:
        return self in (StopReason.FATAL_MODEL_ERROR, StopReason.COST_LIMIT)

    @property
    def ends_the_check(self) -> bool:
        return self.ends_the_run or self in (StopReason.BAD_INPUT, StopReason.TEST_TIME_LIMIT)


class CaseResult(Observations, omit_defaults=True, gc=False):
    """One case of a check, as an `Analysis` reads it. It also has the fields of `Observations`, such as `notes`.

    Attributes:
        id: The case's id, which is unique for its persona.
        persona: The persona's id.
        persona_name: The persona's name.
        unit: The case's cluster: its persona, unless the case names a `unit`, such as a discussion.
        item: A digest of the question, which is the same for all personas that get it.
        content: A digest of what was asked and expected. Releases are paired only where it is equal.
        repeat: Which repeat of the case this is, from 0.
        weight: The case's survey weight.
        outcome: How the case ended.
        score: From 0 to 1, or None for an error or a skip.
        extra_scores: The scores of further samples, which only the comparison with a baseline reads.
        stop_reason: For an error, its kind.
        message: The failed assertion or the error.
        baselines: The score of each reference, such as "chance", on this case.
        question: The start of what was asked.
        reply: The start of the agent's last reply, or of the first one that broke.
        before: The case's score in the baseline.
        before_reply: The start of the reply that earned that score.
        before_conversation: If its score has dropped, the start of each reply of its conversation in the baseline.
        bypassed_model: The agent replied without a call to the model under test.
        hunted: The case replays a conversation that `persona-test hunt` saved.
        output: The end of what the case printed and logged.
    """

    id: str
    persona: str
    unit: str
    outcome: Outcome
    score: float | None
    persona_name: str = ""
    item: str = ""
    content: str = ""
    # A default from a factory makes msgspec always write the field to cases.jsonl.
    repeat: int = msgspec.field(default_factory=int)
    weight: float = 1.0
    extra_scores: tuple[float, ...] = ()
    stop_reason: StopReason | None = None
    message: str = msgspec.field(default_factory=str)
    baselines: dict[str, float] = msgspec.field(default_factory=dict)
    question: str = ""
    reply: str = ""
    before: float | None = msgspec.field(default_factory=lambda: None)
    before_reply: str = ""
    before_conversation: tuple[str, ...] = ()
    bypassed_model: bool = False
    hunted: bool = False
    output: str = ""

    @property
    def broken_turns(self) -> list[BrokenTurn]:
        """The turns of its conversations in which a measure found a fault."""
        return [turn for chat in self.chats for turn in chat.broken]

    @property
    def conversation(self) -> list[str]:
        """What the persona said in each turn. It is empty for a case of one question."""
        said = (message for chat in self.chats for message in chat.messages if message["role"] == "assistant")
        return [text_of(message) for message in said if not message.get("tool_calls")] or [*self.turn_replies]

    def summarize(self) -> None:
        """Fill in the fields that are kept after a run has written the transcript and dropped it from memory."""
        self.bypassed_model = bool(self.turns) and not self.model_calls and not self.failed_calls
        is_conversation = len(self.turn_replies) > 1 and self.choice is None and not self.chats
        self.turn_replies = tuple(map(excerpt, self.turn_replies)) if is_conversation else ()
        asked, reply = last_exchange(self.transcript)
        if self.chats and (broken := self.broken_turns):
            asked = self.question = broken[0].asked
            reply = broken[0].text
        elif self.probabilities:
            reply = str(self.choice or reply)
        elif not reply:
            reply = next((rated.text for judgement in self.judgements for rated in judgement.ratings), "")
        self.question, self.reply = excerpt(self.question or asked), excerpt(reply)


def excerpt(text: str) -> str:
    """The start of a text. Keys and personal data are masked first, since half of one would no longer be found."""
    if len(text) <= _EXCERPT_LENGTH:
        return text
    return f"{mask_personal_data(redact(text)[: 3 * _EXCERPT_LENGTH])[:_EXCERPT_LENGTH]}…"


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A metric that is shown under a check's score.

    Attributes:
        name: What it measures.
        value: Its value, or None if it could not be computed.
        low: The lower end of its 95% interval.
        high: The upper end.
        shuffled: What shuffled answers get.
        human: What real people get.
        remark: A sentence to read with it.
        headline: Also print it at the end of a run. Every metric is in the record and the report.
    """

    name: str
    value: float | None
    low: float | None = None
    high: float | None = None
    shuffled: float | None = None
    human: float | None = None
    remark: str = ""
    headline: bool = False


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    """A chart or table for the report.

    Attributes:
        kind: Which kind of chart it is.
        title: Its heading.
        data: JSON values, in the shape that docs/report.md gives for its kind.
        remark: A sentence to show under it.
    """

    kind: ExhibitKind
    title: str
    data: dict[str, Any]
    remark: str = ""


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What an analysis adds to a check.

    Attributes:
        figures: Metrics.
        exhibits: Charts and tables.
        remarks: Sentences that a reader of the score must see, such as that its judge was never calibrated.
        score: The score with the two ends of its interval, for a check whose score is not a mean over its cases.
        beside: With a `score`, what each reference, such as "chance", gets by the same measure.
        verdict: The verdict of an analysis that gates.
        reason: A sentence that explains the verdict.
    """

    figures: Sequence[Figure] = ()
    exhibits: Sequence[Exhibit] = ()
    remarks: Sequence[str] = ()
    score: tuple[float, float, float] | None = None
    beside: Mapping[str, float] = field(default_factory=dict)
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
        """Say what the analysis needs to know about a case itself.

        Args:
            case: The case, as the check's body gets it.

        Returns:
            JSON values, which are added to the case's notes before the body runs.
        """
        return {}

    @abstractmethod
    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        """Analyse the cases.

        Args:
            cases: The results. The list is never empty, has no errors or skips, and is sorted by persona and id.
            seed: The run's seed, for any resampling.

        Returns:
            What to add to the check.
        """
