"""What a failure means: whether a retry made up for it, and whether other threads were its cause."""

from __future__ import annotations

import re
from collections.abc import Sequence

from persona_test.core.errors import MustRunAlone, PersonaTestError, PromptTooLong
from persona_test.core.events import Call, Event, FailedCall, Said
from persona_test.core.messages import text_of

# As sqlite3, signal, tkinter and greenlet word it.
_THREAD_BOUND = re.compile(r"in that same thread|only works in main thread|main thread is not|to a different thread")


def unmended_failure(events: Sequence[Event]) -> PersonaTestError | None:
    """The error of the first failed call that no retry made up for."""
    for index, event in enumerate(events):
        if isinstance(event, FailedCall) and not _was_retried(event, events[index + 1 :]):
            return event.error
    return None


def needs_to_run_alone(error: BaseException | None) -> bool:
    """Whether the error comes from running beside other cases, or on another thread than the fixtures did."""
    while error is not None:
        if isinstance(error, MustRunAlone) or (isinstance(error, Exception) and _THREAD_BOUND.search(str(error))):
            return not isinstance(error, AssertionError)
        error = error.__cause__
    return False


def _was_retried(failed: FailedCall, later: Sequence[Event]) -> bool:
    # Once the agent has replied, no call can change what it said.
    end, said = next(((at, event) for at, event in enumerate(later) if isinstance(event, Said)), (len(later), None))
    calls = [event for event in later[:end] if isinstance(event, Call) and event.by == failed.by]
    return bool(failed.messages) and any(_is_retry(failed, call, said) for call in calls)


def _is_retry(failed: FailedCall, call: Call, said: Said | None) -> bool:
    if call.messages == failed.messages:
        return True
    asked = text_of(failed.messages[-1])
    was_used = said is None or _mostly_the_same(said.reply.strip(), call.reply.strip())
    if isinstance(failed.error, PromptTooLong):
        # A prompt is shortened from its start, so the question still ends it.
        return was_used or text_of(call.messages[-1]).endswith(asked.rpartition("\n")[2])
    # A call for a log or a summary may quote the question too, but its reply is not what the agent says.
    return was_used and any(asked in text_of(message) for message in call.messages)


def _mostly_the_same(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return shorter in longer and 3 * len(shorter) >= len(longer)
