"""A comparison of recorded answers: by item, by group and by condition."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from persona_test.core.errors import InputError
from persona_test.files.problems import listed
from persona_test.files.text import fold
from persona_test.stats import EFFECT_MARGIN, Pair
from persona_test.surveys._effects import Contrast, contrasts_of
from persona_test.surveys.recorded.agreement import Agreement, agreement_of
from persona_test.surveys.recorded.joining import Answers, Cells
from persona_test.surveys.recorded.outcomes import FreeText, Outcome, outcome_of

_MOST_GROUPS = 60


@dataclass(frozen=True, kw_only=True)
class Design:
    # The people's column, and the agents'. None at all means those that both have.
    items: Sequence[tuple[str, str]] = ()
    # One column of conditions, or one for each condition, of which a person filled one.
    condition: Sequence[str] = ()
    control: str | None = None
    groups: Sequence[str] = ()
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    missing: Sequence[str] = ()
    # By a pattern of names, the length of a scale whose ends the people did not use.
    ranges: Mapping[str, float] = field(default_factory=dict)
    margin: float = EFFECT_MARGIN


@dataclass(frozen=True, kw_only=True)
class Study:
    design: Design
    people: int
    items: Sequence[Agreement]
    groups: Sequence[Agreement]
    effects: Sequence[Contrast]
    remarks: Sequence[str]


def compare(people: Answers, agents: Answers, design: Design) -> Study:
    missing, kept = set(map(fold, design.missing)), people.ids & agents.ids
    unmatched = len(people.ids - kept), len(agents.ids - kept)
    remarks = ["Left out: {} people with no agent, and {} agents with no person.".format(*unmatched)] * any(unmatched)

    def column(name: str, side: Answers | None = None) -> Cells:
        side = side or (agents if agents.name_of(name) and not people.name_of(name) else people)
        return {who: cell for who, cell in side.cells(name).items() if who in kept and fold(cell) not in missing}

    for name, values in design.keep.items():
        kept = {who for who, cell in column(name).items() if fold(cell) in map(fold, values)}
        if not kept:
            raise InputError(f"--keep leaves nobody: no {name} is {listed(values)}.")
    conditions = _conditions({name: column(name) for name in design.condition}, design.control)
    groups = {name: _members(name, column(name)) for name in design.groups}
    outcomes = []
    for theirs, ours in design.items or _shared(people, agents, design):
        try:
            outcomes.append(outcome_of(people.name_of(theirs) or theirs, column(theirs, people), column(ours, agents)))
        except FreeText as error:
            if design.items:
                raise
            remarks.append(f"Left out: {error}")
    if not (outcomes := [outcome for outcome in outcomes if outcome.people]):
        raise InputError(f"{people.path} and {agents.path} share no column of answers. Pair them with --items A=B.")
    items, by_group = [], []
    for outcome in outcomes:
        span = next((span for name, span in design.ranges.items() if fnmatch.fnmatch(outcome.name, name)), None)
        items.append(whole := agreement_of(outcome, span=span))
        by_group += [
            replace(agreement_of(outcome, span=span, among=members, whole=whole), group=f"{name} = {value}")
            for name, own in groups.items()
            for value, members in own.items()
        ]
    effects = [found for outcome in outcomes for found in _effects(outcome, conditions, design)]
    return Study(design=design, people=len(kept), items=items, groups=by_group, effects=effects, remarks=remarks)


def _shared(people: Answers, agents: Answers, design: Design) -> list[tuple[str, str]]:
    others = {people.name_of(name) for name in (*design.condition, *design.groups, *design.keep)}
    return [(name, name) for name in people.questions if agents.name_of(name) and name not in others]


def _conditions(columns: Mapping[str, Cells], control: str | None) -> Cells:
    found = {who: name if len(columns) > 1 else cell for name, own in columns.items() for who, cell in own.items()}
    if len(found) < sum(map(len, columns.values())):
        raise InputError(f"Some people filled more than one of {listed(columns)}, so those are no conditions.")
    spelt = {fold(cell): cell for cell in sorted(found.values(), reverse=True)}
    if columns and not 2 <= len(spelt) <= _MOST_GROUPS:
        raise InputError(f"--condition gives {len(spelt)} conditions. Name a column with 2 to {_MOST_GROUPS}.")
    if control is not None and control not in spelt.values():
        raise InputError(f"--control {control} is not among the conditions: {listed(spelt.values())}.")
    return {who: spelt[fold(cell)] for who, cell in found.items()}


def _members(name: str, cells: Cells) -> dict[str, set[str]]:
    members: dict[str, set[str]] = {}
    for who, cell in cells.items():
        members.setdefault(cell, set()).add(who)
    if len(members) > _MOST_GROUPS:
        raise InputError(f"--groups {name} has {len(members)} values, over the limit of {_MOST_GROUPS}. Band them.")
    return dict(sorted(members.items()))


def _effects(outcome: Outcome, conditions: Cells, design: Design) -> Iterator[Contrast]:
    """Of options without an order, each one's share is an outcome."""
    shares = {f"{outcome.name}: {option}": code for code, option in enumerate(outcome.options)}
    for name, code in shares.items() or [(outcome.name, None)]:
        arms: dict[str, list[Pair | None]] = {}
        for who in (who for who in outcome.people if who in conditions):
            both = [side[who] for side in (outcome.people, outcome.agents) if who in side]
            values = both if code is None else [float(value == code) for value in both]
            arms.setdefault(conditions[who], []).append(Pair(*values) if len(values) == 2 else None)
        if len(arms) > 1:
            yield from contrasts_of(name, arms, control=design.control, margin=design.margin)
