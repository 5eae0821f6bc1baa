"""Makes a prompt fit the model's window."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from persona_test.core.errors import PromptTooLong
from persona_test.core.messages import Message, Messages, copied
from persona_test.core.trace import note

T = TypeVar("T")


def shortening(history: Messages, context: str, attempt: Callable[[list[Message], str], T]) -> T:
    """Try with fewer of the oldest turns, then of the context's first lines, until the prompt fits."""
    turns = copied(history)
    lines: Sequence[str] = context.split("\n") if context else []
    dropped = 0
    while True:
        try:
            result = attempt(turns, "\n".join(lines))
        except PromptTooLong:
            spoken = [index for index, turn in enumerate(turns) if turn["role"] != "system"]
            if not spoken and not lines:
                raise
            count = max(1, len(spoken or lines) // 4)
            if spoken:
                # Some chat templates insist that a user speaks first.
                while count < len(spoken) and turns[spoken[count]]["role"] != "user":
                    count += 1
                gone = set(spoken[:count])
                turns = [turn for index, turn in enumerate(turns) if index not in gone]
            else:
                lines = lines[count:]
            dropped += count
            continue
        if dropped:
            note(dropped_turns=dropped)
        return result
