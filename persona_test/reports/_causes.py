"""Groups a check's failed cases by their cause, and picks the case and the turn that show each cause best."""

from __future__ import annotations

import functools
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from persona_test.core.events import BrokenTurn, MeasuredChat
from persona_test.core.messages import text_of
from persona_test.core.results import CaseResult, excerpt
from persona_test.core.secrets import redact
from persona_test.runs import BASELINE_REPLY_LENGTH, GREEN, CheckEntry, masked

_MOST_CAUSES = 100
_LINE_LENGTH = 240
_MESSAGE_LINES = 6
_CAUSE_LENGTH = 120
# A graded case fails under this score, unless its check has a threshold.
_PASS_MARK = 0.5
# What varies between the messages of one cause: quoted text, lists, an object's fields and numbers.
_VALUE = re.compile(
    r"""(?<!\w)'.*?(?:'(?!\w)|$)|".*?(?:"|$)|“.*?”|\[.*\]|\{.*\}|<[A-Za-z].*>|(?<=\w)\(.*\)|(?<![\w.])-?\d[\d.,e]*"""
)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """The part of a case that shows its fault. Its texts are masked and shortened."""

    # Counted from 1, or 0 in a case of one question.
    number: int = 0
    why: str
    asked: str
    reply: str
    # The reply at the same place in the baseline.
    before: str


@dataclass(frozen=True, kw_only=True)
class Example:
    """One cause of failure, with the case that shows it best."""

    # Empty for a case that did not fail, and is shown only because no other did.
    cause: str
    count: int
    case: CaseResult
    turn: Turn
    # Names the case to --persona-case and `report --case`.
    pattern: str
    rerun: str

    @property
    def place(self) -> str:
        """The persona, the case and the turn, in words."""
        case, number = self.case, self.turn.number
        parts = [
            case.persona_name or case.persona,
            case.id * (case.id != case.persona),
            f"turn {number}" * bool(number),
        ]
        return ", ".join(filter(None, parts))


class Failures:
    """Takes a check's cases one at a time, and holds only one for each cause."""

    def __init__(self, entry: CheckEntry, cases: Iterable[CaseResult] = ()) -> None:
        self._entry = entry
        # Cases by `outcome_of`.
        self.outcomes: Counter[str] = Counter()
        drops = [drop for release in (entry["release"], entry["pinned"]) if release for drop in release["broken"]]
        self._blamed = {tuple(case): place for place, drop in enumerate(drops) for case in drop["cases"]}
        self._counts: Counter[str] = Counter()
        self._best: dict[str, CaseResult] = {}
        self._ranks: dict[str, tuple[object, ...]] = {}
        self._owners: dict[str, str] = {}
        self._shared_ids: set[str] = set()
        for case in cases:
            self.add(case)

    def add(self, case: CaseResult) -> tuple[str, str]:
        """Count a case. It returns the outcome to show for it, and the cause if it failed."""
        if self._owners.setdefault(case.id, case.persona) != case.persona:
            self._shared_ids.add(case.id)
        outcome = self.outcome_of(case)
        self.outcomes[outcome] += 1
        is_skip_the_cause = outcome == "skipped" and self._entry["verdict"] == "incomplete"
        cause = self._cause_of(case) if outcome not in ("pass", "skipped") or is_skip_the_cause else ""
        if cause and cause not in self._counts and len(self._counts) >= _MOST_CAUSES:
            cause = "other causes"
        if cause or (outcome == "pass" and (case.score != 1 or _has_vital_sign(case))):
            self._counts[cause] += 1
            if (rank := self._rank(case)) < self._ranks.setdefault(cause, rank) or cause not in self._best:
                self._best[cause], self._ranks[cause] = case, rank
        return outcome, cause

    def outcome_of(self, case: CaseResult) -> str:
        """The record calls every scored case of a graded check a pass. A reader needs to know which of them failed."""
        if case.outcome != "pass" or case.score is None or case.score == 1:
            return case.outcome
        is_blamed = self._entry["verdict"] not in GREEN and case.score < (case.before or 0)
        return "fail" if case.score < self._pass_mark or case.broken_turns or is_blamed else "pass"

    def examples(self) -> list[Example]:
        """The example that best explains the verdict, and then the other causes, the commonest first."""
        causes = [cause for cause in self._best if cause] or list(self._best)
        if self._entry["verdict"] == "incomplete":
            causes = [cause for cause in causes if self._best[cause].score is None]
        first = min(causes, key=self._ranks.__getitem__, default=None)
        causes.sort(key=lambda cause: (cause != first, -self._counts[cause], cause))
        return list(map(self._example, causes))

    @property
    def _pass_mark(self) -> float:
        return self._entry["at_least"] or self._entry["each_at_least"] or _PASS_MARK

    def _cause_of(self, case: CaseResult) -> str:
        broken = case.broken_turns and case.outcome != "error"
        if text := redact(_broken_turn(case)[0].why if broken else case.message).partition("\n")[0]:
            return _cause_in(text, case.persona_name if case.persona_name in text else "")
        if case.score is None:
            return "no reason given"
        return (
            f"scored under {self._pass_mark:g}" if case.score < self._pass_mark else "scored less than in the baseline"
        )

    def _rank(self, case: CaseResult) -> tuple[object, ...]:
        score = case.score or 0.0
        blamed = self._blamed.get((case.persona, case.id), len(self._blamed))
        change = 0.0 if case.before is None else score - case.before
        own = self._entry["personas"].get(case.persona, 0.0)
        return case.outcome == "skipped", blamed, change, score, own, case.persona, case.id, case.repeat

    def _example(self, cause: str) -> Example:
        case = self._best[cause]
        name = f"{case.persona}/{case.id}" if case.id in self._shared_ids else case.id
        # An id may hold an address. A wildcard in its place keeps the command working, and the address out of the log.
        parts = re.split(r"\[(?:email|card|hidden)\]", masked(name)) if masked(name) != name else [name]
        pattern = shlex.quote("*".join(re.sub(r"^-|[*?[]", r"[\g<0>]", part) for part in parts))
        rerun = f"{self._entry['rerun']} {pattern}" if self._entry["rerun"] else ""
        return Example(
            cause=cause, count=self._counts[cause], case=case, turn=turn_of(case), pattern=pattern, rerun=rerun
        )


# Many cases fail with the same words.
@functools.lru_cache(maxsize=1024)
def _cause_in(message: str, persona_name: str) -> str:
    """The first line of a message, without what varies between cases."""
    text = masked(message)
    if len(persona_name) > 1:
        text = re.sub(rf"(?<!\w){re.escape(persona_name)}(?!\w)", "the persona", text)
    cause = _VALUE.sub("…", text[: 10 * _CAUSE_LENGTH]).replace(" (…)", "")
    return cause[:_CAUSE_LENGTH].strip() or "no reason given"


def turn_of(case: CaseResult) -> Turn:
    """The turn that broke, beside the reply that the baseline has for the same turn."""
    replies, old = case.conversation, case.before_conversation
    why = masked(case.message) if case.outcome == "error" else _gist(masked(case.message))
    number, place, asked, reply = 0, len(replies) - 1, case.question, case.reply
    if case.broken_turns and case.outcome != "error":
        broken, place = _broken_turn(case)
        conflict = f": {masked(broken.earlier_text)!r:.200}" if broken.earlier_text else ""
        number, asked, reply, why = broken.turn, broken.asked, broken.text, f"{masked(broken.why)}{conflict}"
    elif len(replies) > 1 and case.outcome != "error":
        place = _likeliest_turn(case)
        number, reply = place + 1, replies[place]
        asked = _asked_before(case.chats, place) if case.chats else asked * (number == len(replies))
    before = case.before_reply if _has_vital_sign(case) or (case.before or 0) > (case.score or 0) else ""
    if old:
        # A case that failed in its first turn has only that one.
        place = max(place, 0)
        before = old[place] if place < len(old) else ""
    elif len(replies) > 1 and not (case.chats and place == len(replies) - 1):
        # The baseline has only its last reply, which may answer another turn.
        before = ""
    asked, reply, before = (excerpt(masked(text)) for text in (asked, reply, before))
    return Turn(number=number, why=why, asked=asked, reply=reply, before=before)


def place_of(broken: BrokenTurn, chat: MeasuredChat, replies: Sequence[str]) -> int:
    """Which of a chat's replies broke. A greeting or a tool call makes that differ from the number of the turn."""
    expected = broken.turn - 1 + max(0, len(replies) - (len(chat.levels) or len(replies)))
    same = [
        place for place, reply in enumerate(replies) if reply.strip() and broken.text.strip().endswith(reply.strip())
    ]
    return min(same, key=lambda place: abs(place - expected), default=min(expected, len(replies) - 1))


def _broken_turn(case: CaseResult) -> tuple[BrokenTurn, int]:
    """The first broken turn that was not the same in the baseline, and its place in the case's `conversation`."""
    found, start = [], 0
    for chat in case.chats:
        replies = [
            text_of(each) for each in chat.messages if each["role"] == "assistant" and not each.get("tool_calls")
        ]
        for broken in sorted(chat.broken, key=lambda broken: broken.turn):
            found.append((broken, start + max(0, place_of(broken, chat, replies))))
            if not _is_unchanged(case, found[-1][1], broken.text):
                return found[-1]
        start += len(replies)
    return found[0]


def _likeliest_turn(case: CaseResult) -> int:
    """If no measure named a turn: one that the assertion quotes, or else the last, or the first that changed."""
    replies = case.conversation
    changed = [place for place, reply in enumerate(replies) if not _is_unchanged(case, place, reply)]
    quoted = [place for place in changed if len(replies[place]) > 3 and replies[place][:12] in case.message]
    last = len(replies) - 1
    if not case.chats:
        return last if last in quoted or not quoted else quoted[0]
    return quoted[0] if quoted else last if last in changed or not changed else changed[0]


def _is_unchanged(case: CaseResult, place: int, reply: str) -> bool:
    """A baseline keeps only the start of a reply."""
    old = case.before_conversation[place] if place < len(case.before_conversation) else ""
    return bool(old) and masked(reply)[:BASELINE_REPLY_LENGTH] == old


def _asked_before(chats: Sequence[MeasuredChat], place: int) -> str:
    asked, questions = "", []
    for message in (message for chat in chats for message in chat.messages):
        if message["role"] == "user":
            asked = text_of(message)
        elif message["role"] == "assistant" and not message.get("tool_calls"):
            questions.append(asked)
    return questions[place] if place < len(questions) else ""


def _has_vital_sign(case: CaseResult) -> bool:
    """It passed, but with another reply than in the baseline, and without a working model behind it."""
    is_new = bool(case.before_reply) and not masked(case.reply).startswith(case.before_reply)
    return is_new and bool(case.bypassed_model or case.failed_calls)


def _gist(message: str) -> str:
    """An assertion's own words, without the diff that pytest adds."""
    first, *rest = message.split("\n")
    own = [] if first.startswith("assert ") else takewhile(lambda line: not line.startswith("assert "), rest)
    return "\n".join(line[:_LINE_LENGTH] for line in [first, *own][:_MESSAGE_LINES])
