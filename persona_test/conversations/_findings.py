"""Keeps what a measure found with the running case, so that a failure shows the turn that broke."""

from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat
from persona_test.core.context import current_case
from persona_test.core.errors import InputError
from persona_test.core.events import BrokenTurn, MeasuredChat

BROKEN = 0.5


class Finding(NamedTuple):
    """About one of the persona's turns."""

    # From 0 to 1: how surely it broke.
    level: float = 0.0
    why: str = ""
    # The turn that it conflicts with, counted from 1, or 0 for a line of the card.
    earlier: int = 0
    earlier_text: str = ""


def replies_of(chat: Chat) -> list[str]:
    if not isinstance(chat, Chat):
        raise InputError(f"A measure takes a Chat, as `converse` and `load_chats` give, and got {chat!r:.60}.")
    return chat.replies


def noted(chat: Chat, findings: Sequence[Finding]) -> list[float]:
    """Gives the levels. Where a case uses several measures, each turn keeps its worst."""
    levels = [finding.level for finding in findings]
    broken = [
        BrokenTurn(turn=turn, asked=asked, text=reply, **finding._asdict())
        for turn, (finding, (asked, reply)) in enumerate(zip(findings, chat.exchanges, strict=True), 1)
        if finding.level >= BROKEN
    ]
    current_case().add(MeasuredChat(messages=list(chat.messages), levels=levels, broken=broken))
    return levels
