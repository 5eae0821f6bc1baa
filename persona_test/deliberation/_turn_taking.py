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
    """The state of a discussion, as a turn-taking function or a moderator sees it.

    Args:
        scenario: What is discussed.
        panel: The members.
        item: The current agenda item.
        round: The current round of that item, from 1.
        turns: All turns so far.
        spoken: The members who have spoken in this round, in order.
        random: A seeded generator that belongs to this discussion alone.
        ask_who_wants_to_speak: Asks the given members in private, and returns each one's probability of yes.
        sum_up: Has the model under test summarize the latest turns and ask the group a question.
    """

    scenario: Scenario
    panel: Sequence[Persona]
    item: str
    round: int
    turns: Sequence[Turn]
    spoken: Sequence[Persona]
    random: random.Random
    ask_who_wants_to_speak: Callable[[Sequence[Persona]], list[float]]
    sum_up: Callable[[], str]


# Returns the next speaker, or None to end the round. A round has at most as many turns as the panel has members.
TurnTaking = Callable[[Floor], Persona | None]
# Called before each round. Returns what the moderator says, or None.
Moderator = Callable[[Floor], str | None]


def in_order(floor: Floor) -> Persona | None:
    """Let everyone speak once a round, in the order of the panel.

    Args:
        floor: The state of the discussion.

    Returns:
        The next speaker.
    """
    return floor.panel[len(floor.spoken)]


def at_random(floor: Floor) -> Persona | None:
    """Let everyone speak once a round, in a new random order each time.

    Args:
        floor: The state of the discussion.

    Returns:
        The next speaker.
    """
    return floor.random.choice([member for member in floor.panel if member not in floor.spoken])


def by_request(floor: Floor) -> Persona | None:
    """Ask the members in private who wants to speak, and pick the one who wants it most.

    Nobody speaks twice in a row, and a tie goes to the member who has spoken least.

    Args:
        floor: The state of the discussion.

    Returns:
        The next speaker, or None if nobody wants to speak.
    """
    members = [member for member in floor.panel if member not in floor.spoken[-1:]]
    floor.random.shuffle(members)
    wishes = dict(zip(members, floor.ask_who_wants_to_speak(members), strict=True))
    return max(
        (member for member in members if wishes[member] >= 0.5),
        key=lambda member: (wishes[member], -sum(turn.speaker == member.id for turn in floor.turns)),
        default=None,
    )


def summing_up(floor: Floor) -> str | None:
    """Moderate by opening each round with a summary and a question, written by the model under test.

    Args:
        floor: The state of the discussion.

    Returns:
        What the moderator says, or None before the very first turn.
    """
    return floor.sum_up() if floor.turns else None
