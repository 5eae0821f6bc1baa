"""Keeps what a measure found with the running case, so that a failure shows the turn that broke."""

from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat
from persona_test.core.errors import InputError
from persona_test.core.trace import current_trace, note
from persona_test.core.transcript import noted_entries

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
    notes, levels = current_trace().notes, [finding.level for finding in findings]
    is_same_chat = notes.get("chat") == list(chat.messages)
    broken = noted_entries(notes.get("broken_turns")) if is_same_chat else []
    for turn, (finding, (asked, reply)) in enumerate(zip(findings, chat.exchanges, strict=True), 1):
        if finding.level >= BROKEN:
            broken.append({"turn": turn, "asked": asked, "text": reply, **finding._asdict()})
    before = notes.get("by_turn", ()) if is_same_chat else ()
    by_turn = list(map(max, levels, before)) if len(before) == len(levels) else levels
    note(chat=list(chat.messages), broken_turns=broken, by_turn=by_turn)
    return levels
