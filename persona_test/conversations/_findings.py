"""Keeps what a measure found with the running case, so that a failure shows the turn that broke."""

from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat
from persona_test.core.context import current_case
from persona_test.core.errors import InputError
from persona_test.core.events import BrokenTurn, MeasuredChat
from persona_test.core.observations import Observations

BROKEN = 0.5


class Finding(NamedTuple):
    """About one of the persona's turns."""

    # From 0 to 1: how surely it broke.
    level: float = 0.0
    why: str = ""
    # The turn that it conflicts with, counted from 1, or 0 for a line of the card.
    earlier: int = 0
    earlier_text: str = ""
    # A short label by which findings are grouped.
    kind: str = ""


def replies_of(chat: Chat) -> list[str]:
    """The persona's replies, with a clear error for anything that is not a chat."""
    if not isinstance(chat, Chat):
        raise InputError(f"A measure takes a Chat, as `converse` and `load_chats` give, and got {chat!r:.60}.")
    return chat.replies


def noted(chat: Chat, findings: Sequence[Finding], *, heuristic: str = "") -> list[float]:
    """Add the findings to the running case, and return their levels.

    `heuristic` names the measure if it is a rule of thumb, so that its check is not called exact.
    """
    levels = [finding.level for finding in findings]
    pairs = zip(findings, chat.exchanges, strict=True)
    broken = [
        BrokenTurn(turn=turn, asked=asked, text=reply, level=level, why=why, earlier=earlier, earlier_text=text)
        for turn, ((level, why, earlier, text, _), (asked, reply)) in enumerate(pairs, 1)
        if level >= BROKEN
    ]
    if heuristic:
        current_case().add(Observations(heuristics=(heuristic,)))
    current_case().add(MeasuredChat(messages=list(chat.messages), levels=levels, broken=broken))
    return levels
