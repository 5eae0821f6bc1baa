"""Fits the cases of a record into the page's size limit, keeping first the ones that a reader will look for."""

from __future__ import annotations

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from persona_test.core.results import OUTCOMES

Case = Mapping[str, Any]
# Lower is kept sooner: how much the case matters, how many like it its check had before it, and its line.
_Rank = tuple[int, int, int]

_LONGEST_TEXT = 20_000
# Prompts repeat, so this much text packs into the page's room. It bounds the memory used for a record of any size.
_HELD_CHARACTERS = 20_000_000
_OUTCOME_NUMBERS = {outcome: number for number, outcome in enumerate(OUTCOMES)}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def script_json(value: object) -> str:
    """ASCII JSON that cannot end the script element that holds it."""
    return _encode(value).replace("<", "\\u003c")


@dataclass(frozen=True, kw_only=True)
class PackedCases:
    total: int
    listed: int
    detailed: int
    # {"checks": [label], "personas": [[id, name]], "rows": [[check, persona, id, outcome, score, before]],
    #  "details": {row: [message, notes, [[by, [role, text, role, text, ...], reply, others]]]}, "texts": [str]}
    # Messages, roles, texts and replies are places in "texts".
    json: str
    persona_names: Mapping[str, str]


def pack_cases(cases: Iterable[Case], checks: Sequence[tuple[str, str]], *, room: int) -> PackedCases:
    """`checks` holds each check's id and label, in the page's order. `room` is in bytes."""
    check_numbers = {check_id: number for number, (check_id, _) in enumerate(checks)}
    labels = [label for _, label in checks]
    persona_numbers: dict[tuple[str, str], int] = {}
    alike: Counter[tuple[int, int]] = Counter()
    rows: list[tuple[_Rank, tuple[Any, ...]]] = []
    held = _Held()
    for line, case in enumerate(cases):
        check = check_numbers.setdefault(case["check"], len(labels))
        if check == len(labels):
            # A run that was cut short has cases of a check that never got its verdict.
            labels.append(f"{case['dimension']} (unfinished)")
        who = (case["persona"], case.get("persona_name") or case["persona"])
        persona = persona_numbers.setdefault(who, len(persona_numbers))
        score, before = _rounded(case.get("score")), _rounded(case.get("before"))
        kind = (check, _importance(case["outcome"], score, before))
        alike[kind] += 1
        rank = (kind[1], alike[kind], line)
        rows.append((rank, (check, persona, case["id"], _OUTCOME_NUMBERS[case["outcome"]], score, before)))
        held.offer(rank, case)

    rows.sort()
    personas = list(persona_numbers)
    listed, index = len(rows), ""
    while not index or (len(index) > room // 2 and listed):
        listed = listed * 3 // 4 if index else listed
        kept = [row for _, row in rows[:listed]]
        used = personas[: max((row[1] for row in kept), default=-1) + 1]
        index = f'"checks":{script_json(labels)},"personas":{script_json(used)},"rows":{script_json(kept)}'

    ranked = ((number, held.cases.get(rank)) for number, (rank, _) in enumerate(rows[:listed]))
    details, texts = _pack_details(ranked, room - len(index))
    return PackedCases(
        total=len(rows),
        listed=listed,
        detailed=len(details),
        json=f'{{{index},"details":{{{",".join(details)}}},"texts":[{",".join(texts)}]}}',
        persona_names=dict(personas),
    )


def _importance(outcome: str, score: float | None, before: float | None) -> int:
    if outcome == "error":
        return 0
    if before is not None and score is not None and score != before:
        return 0 if score < before else 1
    return 1 if score is not None and score < 0.5 else 2


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 4)


class _Held:
    """The best-ranked cases so far, whole."""

    def __init__(self) -> None:
        self.cases: dict[_Rank, Case] = {}
        self._worst_first: list[tuple[int, int, int, int]] = []
        self._size = 0
        self._last_dropped: _Rank | None = None

    def offer(self, rank: _Rank, case: Case) -> None:
        if self._last_dropped and rank > self._last_dropped:
            return
        # A fixed part stands for the notes and for Python's own objects.
        size = 600
        for exchange in case.get("transcript") or ():
            size += len(exchange.get("reply") or "")
            for message in exchange.get("messages") or ():
                size += len(message.get("content") or "")
        self.cases[rank] = case
        # One long conversation must not push out all the others.
        size = min(size, _HELD_CHARACTERS // 100)
        self._size += size
        heapq.heappush(self._worst_first, (-rank[0], -rank[1], -rank[2], size))
        while self._size > _HELD_CHARACTERS:
            importance, place, line, size = heapq.heappop(self._worst_first)
            self._last_dropped = (-importance, -place, -line)
            del self.cases[self._last_dropped]
            self._size -= size


def _pack_details(cases: Iterable[tuple[int, Case | None]], room: int) -> tuple[list[str], list[str]]:
    """JSON for each case that fits, and for the texts that they share."""
    details: list[str] = []
    texts: list[str] = []
    places: dict[str, int] = {}

    def place(value: object) -> int:
        text = value if isinstance(value, str) else "" if value is None else _encode(value)
        return places.setdefault(text, len(places))

    for number, case in cases:
        if case is None:
            continue
        exchanges = [
            (
                exchange.get("by"),
                [place(each.get(key)) for each in exchange.get("messages") or () for key in ("role", "content")],
                place(exchange.get("reply")),
                {key: value for key, value in exchange.items() if key not in ("by", "messages", "reply")},
            )
            for exchange in case.get("transcript") or ()
        ]
        detail = f'"{number}":{script_json((place(case.get("message")), case.get("notes") or {}, exchanges))}'
        newest_first = reversed(places)
        fresh = [next(newest_first) for _ in range(len(places) - len(texts))][::-1]
        encoded = [script_json(_clipped(text)) for text in fresh]
        size = len(detail) + sum(map(len, encoded)) + len(encoded) + 1
        if size <= room:
            room -= size
            details.append(detail)
            texts += encoded
            continue
        for text in fresh:
            del places[text]
        if size < _LONGEST_TEXT:
            break
    return details, texts


def _clipped(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    half = _LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - _LONGEST_TEXT:,} characters left out: see cases.jsonl]\n{text[-half:]}"
