"""Who speaks next, and what a moderator says."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from persona_test.deliberation._transcript import Turn
from persona_test.suites import Persona

if TYPE_CHECKING:
    from persona_test.deliberation._scenario import Scenario


@dataclass(frozen=True, kw_only=True)
class Floor:
    """The room as a rule of turn-taking or a moderator sees it."""

    scenario: Scenario
    panel: Sequence[Persona]
    item: str
    # Counted from 1 within the item.
    round: int
    # All turns so far.
    turns: Sequence[Turn]
    # Who has spoken in this round, in order.
    spoken: Sequence[Persona]
    # Seeded, and the same whichever discussions run beside this one.
    random: random.Random
    # Asks these members in private whether they want to speak, and gives each one's probability of yes.
    ask_who_wants_to_speak: Callable[[Sequence[Persona]], list[float]]
    # Has the run's model sum up the latest turns and put a question to the group.
    sum_up: Callable[[], str]


# Gives the next speaker, or None to end the round. A round has at most as many turns as the panel has members.
TurnTaking = Callable[[Floor], Persona | None]
# Called before each round. Gives what the moderator says, or None.
Moderator = Callable[[Floor], str | None]


def in_order(floor: Floor) -> Persona | None:
    return floor.panel[len(floor.spoken)]


def at_random(floor: Floor) -> Persona | None:
    """Everyone speaks once a round, in a new order each time."""
    return floor.random.choice([member for member in floor.panel if member not in floor.spoken])


def by_request(floor: Floor) -> Persona | None:
    """The keenest speaks, but not twice running. Among equals, whoever has spoken least. With no request, no one."""
    members = [member for member in floor.panel if member not in floor.spoken[-1:]]
    floor.random.shuffle(members)
    wishes = dict(zip(members, floor.ask_who_wants_to_speak(members), strict=True))
    return max(
        (member for member in members if wishes[member] >= 0.5),
        key=lambda member: (wishes[member], -sum(turn.speaker == member.id for turn in floor.turns)),
        default=None,
    )


def summing_up(floor: Floor) -> str | None:
    """A moderator who opens every round but the very first."""
    return floor.sum_up() if floor.turns else None
