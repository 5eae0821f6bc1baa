"""Fits the cases of a record into the page, keeping first the ones that a reader will look for."""

import base64
import heapq
import json
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import asdict

from persona_test.core.encoding import to_json_bytes
from persona_test.core.observations import Notes
from persona_test.core.results import OUTCOMES, CaseResult
from persona_test.reports._causes import Turn, turn_of
from persona_test.reports._chats import Chat, Line, chats_of

# Lower is kept sooner: how much the case matters, how many like it came before it, and its line.
_Rank = tuple[int, int, int]
_LONGEST_TEXT = 20_000
# Before compression. It also bounds the memory used for a record of any size.
_MOST_CHARACTERS = 8_000_000
_MOST_LISTED = 100_000
_MOST_DETAILED = 2_000
# The fields of a case that the page shows with its notes, where they are set.
_SHOWN_FIELDS = ("choice", "probabilities", "memories", "thoughts", "dropped_memories", "dropped_turns", "output")

_OUTCOME_NUMBERS: dict[str, int] = {outcome: number for number, outcome in enumerate(OUTCOMES)}

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _facts(case: CaseResult) -> Notes:
    facts = {name: value for name in _SHOWN_FIELDS if (value := getattr(case, name))}
    if rated := [judgement for judgement in case.judgements if judgement.ratings and judgement.scale]:
        facts["ratings"] = [{"rubric": each.subject, **asdict(rating)} for each in rated for rating in each.ratings]
        facts["rubrics"] = {each.subject: asdict(each.scale) for each in rated if each.scale}
    return facts


def script_json(value: object) -> str:
    """ASCII JSON that cannot end the script element that holds it."""
    return _encode(value).replace("<", "\\u003c")


class ListedCase(NamedTuple):
    """A case with the id of its check, and the outcome and cause that `Failures.add` gave it."""

    check: str
    case: CaseResult
    outcome: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class PackedCases:
    """How many cases there are, how many the page lists and how many it shows in full, and their data."""

    total: int
    listed: int
    detailed: int
    # Base 64 of this JSON, deflated:
    # {"checks": [label], "graded": [bool], "personas": [[id, name]], "causes": [str], "texts": [str],
    #  "rows": [[check, persona, id, repeat, outcome, score, before, cause]],
    #  "details": {row: {"message", "turn", "why", "asked", "reply", "before", "notes", "chats"}}}
    # A chat is [title, [line], open], and a line is [role, who, text, note, before, broken].
    # All words of the details but the titles and notes are places in "texts".
    data: str
    persona_names: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class _Detail:
    message: str
    turn: Turn
    notes: Mapping[str, object]
    chats: list[Chat]


def pack_cases(
    cases: Iterable[ListedCase],
    in_full: Callable[[Container[int]], Iterable[CaseResult]],
    labels: Mapping[str, str],
    *,
    graded: Container[str] = (),
    room: int = _MOST_CHARACTERS,
) -> PackedCases:
    """Rank all cases, and then read those that are shown in full.

    Args:
        cases: Every case. They need no transcripts.
        in_full: Gives the cases at some positions, in order and with their transcripts.
        labels: The label of each check by its id. It has a case's check by the time that the case comes.
        graded: The ids of the graded checks.
        room: How many characters the cases in full may take.
    """
    check_numbers: dict[str, int] = {}
    persona_numbers: dict[tuple[str, str], int] = {}
    causes = {"": 0}
    alike: Counter[tuple[int, int, str]] = Counter()
    rows: list[tuple[_Rank, tuple[object, ...]]] = []
    for line, (check_id, case, outcome, cause) in enumerate(cases):
        if check_id not in check_numbers:
            check_numbers[check_id] = list(labels).index(check_id)
        check = check_numbers[check_id]
        persona = persona_numbers.setdefault((case.persona, case.persona_name or case.persona), len(persona_numbers))
        score, before = _rounded(case.score), _rounded(case.before)
        kind = (check, _importance(outcome, score, before), cause)
        alike[kind] += 1
        rank = (kind[1], alike[kind], line)
        ending = (_OUTCOME_NUMBERS[outcome], score, before, causes.setdefault(cause, len(causes)))
        rows.append((rank, (check, persona, case.id, case.repeat, *ending)))
    listed = sorted(rows)[:_MOST_LISTED]
    held, ranks = _Details(room), {rank[2]: rank for rank, _ in listed[:_MOST_DETAILED]}
    for line, case in zip(sorted(ranks), in_full(ranks), strict=False):
        held.offer(ranks[line], case)
    texts: dict[str, int] = {}
    details = {at: _packed(held.details[rank], texts) for at, (rank, _) in enumerate(listed) if rank in held.details}
    data = {
        "checks": list(labels.values()),
        "graded": [check_id in graded for check_id in labels],
        "personas": list(persona_numbers),
        "causes": list(causes),
        "rows": [row for _, row in listed],
        "details": details,
        "texts": list(texts),
    }
    return PackedCases(
        total=len(rows),
        listed=len(listed),
        detailed=len(details),
        data=base64.b64encode(zlib.compress(_encode(data).encode(), 4)).decode(),
        persona_names=dict(persona_numbers.keys()),
    )


def _importance(outcome: str, score: float | None, before: float | None) -> int:
    if outcome == "error":
        return 0
    if before is not None and score is not None and score != before:
        return 0 if score < before else 1
    return 1 if outcome in ("fail", "no_answer") else 2


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 4)


class _Details:
    """What the page shows of the best-ranked cases so far."""

    def __init__(self, room: int) -> None:
        self.details: dict[_Rank, _Detail] = {}
        self._worst_first: list[tuple[int, int, int, int]] = []
        self._room = self._free = room
        self._last_dropped: _Rank | None = None

    def offer(self, rank: _Rank, case: CaseResult) -> None:
        if self._last_dropped and rank > self._last_dropped:
            return
        notes = _facts(case) | case.notes
        detail = _Detail(case.message, turn_of(case), notes, chats_of(case))
        lines = (line for chat in detail.chats for line in chat.lines)
        size = 200 + len(to_json_bytes(notes)) + sum(min(len(line.text), _LONGEST_TEXT) for line in lines)
        # One huge case must not push out all the others.
        if size > self._room // 4:
            return
        self.details[rank], self._free = detail, self._free - size
        heapq.heappush(self._worst_first, (-rank[0], -rank[1], -rank[2], size))
        while self._free < 0:
            importance, place, line, size = heapq.heappop(self._worst_first)
            self._last_dropped = (-importance, -place, -line)
            del self.details[self._last_dropped]
            self._free += size


def _packed(detail: _Detail, texts: dict[str, int]) -> dict[str, object]:
    def place(text: str) -> int:
        return texts.setdefault(text if len(text) <= _LONGEST_TEXT else _clipped(text), len(texts))

    def packed_line(line: Line) -> tuple[int, ...]:
        return (*map(place, (line.role, line.who, line.text, line.note, line.before)), int(line.broken))

    # A measured conversation is shown open in place of the calls that made it.
    is_measured, turn = bool(detail.chats) and detail.chats[0].measured, detail.turn
    chats = [
        (chat.title, list(map(packed_line, chat.lines)), int(chat.measured or (chat.own and not is_measured)))
        for chat in detail.chats
    ]
    words = {
        "message": detail.message,
        "why": turn.why,
        "asked": turn.asked,
        "reply": turn.reply,
        "before": turn.before,
    }
    places = {name: place(text) for name, text in words.items()}
    return {**places, "turn": turn.number, "notes": detail.notes, "chats": chats}


def _clipped(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - _LONGEST_TEXT:,} characters left out: see cases.jsonl]\n{text[-half:]}"
