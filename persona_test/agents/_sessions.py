"""Which unbroken conversation a turn belongs to."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from persona_test.core.messages import Message, Messages

_ids = itertools.count(1)


@dataclass(eq=False)
class Session:
    # The user's turns that the agent has heard in it, without probes.
    heard: tuple[str, ...] = ()
    id: int = field(default_factory=_ids.__next__)


@dataclass(eq=False)
class Thread:
    """A conversation's history, which its user may edit, and the session that has heard it."""

    history: list[Message]
    session: Session = field(default_factory=Session)


def user_message(*parts: str) -> Message:
    return {"role": "user", "content": "\n\n".join(part for part in parts if part)}


def user_turns(history: Messages) -> tuple[str, ...]:
    return tuple(turn["content"] for turn in history if turn["role"] == "user")


class Sessions:
    """Finds the session that has heard a history which a check passes by itself.

    Only the user's turns count, because a check may tidy the agent's own before it passes them back.
    """

    def __init__(self) -> None:
        self._threads: list[Thread] = []
        self._loose: list[Session] = []

    def open(self, history: list[Message]) -> Thread:
        self._threads.append(Thread(history))
        return self._threads[-1]

    def find(self, history: Messages) -> Session:
        heard = user_turns(history)
        known = [*reversed(self._loose), *(thread.session for thread in reversed(self._threads))]
        own = [thread.session for thread in self._threads if thread.history is history]
        return next((session for session in [*own, *known] if heard and session.heard == heard), None) or Session()

    def went_on(self, session: Session, messages: Messages) -> None:
        """A conversation's session stays where it is: to it, this turn was a probe."""
        if all(session is not thread.session for thread in self._threads):
            session.heard = user_turns(messages)
            if session not in self._loose:
                self._loose.append(session)
