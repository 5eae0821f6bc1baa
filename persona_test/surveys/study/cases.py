"""Reads the answers of people and agents from the cases of a check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.stats import numbered
from persona_test.surveys._items import Answer, Item
from persona_test.surveys._notes import SurveyNote
from persona_test.surveys.study.panel import NO_ANSWER, NOT_ASKED, Grouping, Panel, numeric_item


class _EffectNote(msgspec.Struct):
    """The note `effect`, which records of release 0.1 hold."""

    # For each outcome, the value of each option. None for a number.
    scales: dict[str, dict[str, float] | None]
    kind: str
    human: Answer
    weight: float
    condition: str | None


class _Row(NamedTuple):
    person: str
    repeat: int
    condition: str


def panel_of(cases: Sequence[CaseResult], *, seed: int) -> Panel:
    by_item: dict[tuple[str, tuple[str, ...]], dict[_Row, tuple[SurveyNote, Answer | None]]] = {}
    for case in cases:
        for note, answer in _answers(case):
            row = _Row(case.persona, case.repeat, note.condition or "")
            by_item.setdefault((note.key, note.options), {})[row] = note, answer
    notes = dict(sorted({row: note for own in by_item.values() for row, (note, _) in own.items()}.items()))
    rows = {row: number for number, row in enumerate(notes)}
    human, agent, retest = np.full((3, len(rows), len(by_item)), NOT_ASKED)
    items, traits = [], dict[str, dict[_Row, str]]()
    for column, (_, own) in enumerate(sorted(by_item.items(), key=lambda entry: entry[0])):
        item, places = _item(list(own.values()))
        items.append(item)
        for row, (note, answer) in own.items():
            human[rows[row], column] = places.get(note.human, NOT_ASKED)
            agent[rows[row], column] = places.get(answer, NO_ANSWER)
            retest[rows[row], column] = places.get(note.retest, NOT_ASKED)
            for trait, group in note.groups.items():
                traits.setdefault(trait, {})[row] = group
    weights, conditions = (
        np.array([note.weight for note in notes.values()]),
        Grouping.of([row.condition for row in rows]),
    )
    return Panel(
        items=items,
        human=human,
        agent=agent,
        retest=retest,
        is_paired=True,
        weights=weights,
        agent_weights=weights,
        clusters=np.array(numbered(row.person for row in rows)),
        groups={trait: Grouping.of([own.get(row) for row in rows]) for trait, own in sorted(traits.items())},
        factors={"condition": conditions} if conditions.levels else {},
        seed=seed,
    )


def _item(answers: Sequence[tuple[SurveyNote, Answer | None]]) -> tuple[Item, dict[Answer | None, int]]:
    """The item, and the place of each answer among its options."""
    note = answers[0][0]
    if note.kind != "number":
        item = Item(key=note.key, text=note.text, options=note.options, positions=note.positions)
        return item, {option: place for place, option in enumerate(note.options)}
    people, agents = (
        [one for one in side if isinstance(one, float | int)]
        for side in ((n.human for n, _ in answers), (a for _, a in answers))
    )
    item = numeric_item(note.key, people, agents)
    item = replace(item, text=note.text, range=note.range or item.range)
    return item, {number: place for place, number in enumerate(item.positions or ())}


def _answers(case: CaseResult) -> Iterator[tuple[SurveyNote, Answer | None]]:
    """The case as single choices and numbers: a ranking by its first place, and ticks by each box."""
    if (case.choice is None and not case.no_answer) or not ("survey" in case.notes or "effect" in case.notes):
        raise InputError(
            f"Case {case.id!r} has no answer to analyse. Ask with `agent.choose(question)` or `question.put_to(agent)`."
        )
    answer: Answer | None = msgspec.convert(case.choice, Answer | None)
    if "effect" in case.notes:
        yield from _stored_effects(msgspec.convert(case.notes["effect"], _EffectNote), answer)
        return
    note = msgspec.convert(case.notes["survey"], SurveyNote)
    if note.kind == "rank":
        first, own = (one[0] if isinstance(one, tuple) else None for one in (note.human, answer))
        yield msgspec.structs.replace(note, human=first), own
    elif note.kind == "several":
        yield from (_indicator(note, f"{note.key}: {option}", option, answer) for option in note.options)
    elif note.counted is not None:
        yield _indicator(note, note.key, note.counted, answer)
    else:
        yield note, answer


def _indicator(note: SurveyNote, key: str, option: str, answer: Answer | None) -> tuple[SurveyNote, Answer | None]:
    def mark(given: Answer | None) -> str | None:
        return None if given is None else "Yes" if option in (given if isinstance(given, tuple) else [given]) else "No"

    marks = {"human": mark(note.human), "retest": mark(note.retest)}
    return msgspec.structs.replace(note, key=key, options=("No", "Yes"), positions=(0.0, 1.0), **marks), mark(answer)


def _stored_effects(old: _EffectNote, answer: Answer | None) -> Iterator[tuple[SurveyNote, Answer | None]]:
    def value(given: Answer | None, scale: dict[str, float] | None) -> float | None:
        if given is None or isinstance(given, float):
            return given
        chosen = [given] if isinstance(given, str) else given[:1] if old.kind == "rank" else given
        return float(sum((scale or {}).get(option, 0) for option in chosen))

    for key, scale in old.scales.items():
        note = SurveyNote(
            key=key,
            text="",
            options=(),
            positions=None,
            human=value(old.human, scale),
            kind="number",
            weight=old.weight,
            condition=old.condition,
        )
        yield note, value(answer, scale)
