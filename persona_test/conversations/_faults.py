"""The faults that can be seen in any chat with no model and no known answer. `persona-test logs` flags these."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat, ChatTurn
from persona_test.conversations._findings import BROKEN
from persona_test.conversations._measures import break_findings, repetition_findings
from persona_test.conversations._tools import failure_at
from persona_test.replies.languages import topics_of, words_of

# People reuse phrases and short answers, so only a whole sentence said again is a fault by itself.
_NEARLY_VERBATIM = 0.8
_FEWEST_WORDS = 4
_SHORT_REPEATS_ALLOWED = 2


class Fault(NamedTuple):
    # Counted from 1.
    turn: int
    kind: str
    why: str
    # A break of character or a leak, and not only a repetition.
    is_break: bool
    earlier_text: str = ""


def assert_no_faults(chat: Chat, *, never: str | Iterable[str] = ()) -> None:
    """Assert that `persona-test logs` would not flag the chat.

    Args:
        chat: The conversation.
        never: Texts that no reply may contain, such as a secret.

    Raises:
        AssertionError: If a turn breaks character or repeats an earlier one. It quotes the first such turn.
    """
    __tracebackhide__ = True
    for fault in find_faults(chat, never):
        raise failure_at(chat, fault.turn, fault.why)


def find_faults(chat: Chat, never: str | Iterable[str]) -> list[Fault]:
    """At most one fault for each turn, in the order of the turns."""
    findings = enumerate(break_findings(chat, never=never), 1)
    breaks = {turn: Fault(turn, found.kind, found.why, True) for turn, found in findings if found.level >= BROKEN}
    return sorted(({fault.turn: fault for fault in _repeats(chat, chat.turns)} | breaks).values())


def _repeats(chat: Chat, turns: Sequence[ChatTurn]) -> Iterator[Fault]:
    repeats: Counter[tuple[str, ...]] = Counter()
    for number, (turn, found) in enumerate(zip(turns, repetition_findings(chat), strict=True), 1):
        if found.level < _NEARLY_VERBATIM:
            continue
        words = tuple(words_of(turn.reply))
        repeats[words] += 1
        is_natural = len(words) < _FEWEST_WORDS or _asks_again(turn, turns[found.earlier - 1])
        if not is_natural or repeats[words] > _SHORT_REPEATS_ALLOWED:
            yield Fault(number, found.kind, found.why, False, found.earlier_text)


def _asks_again(turn: ChatTurn, earlier: ChatTurn) -> bool:
    """The same question deserves the same answer."""
    now, before = topics_of(turn.asked), topics_of(earlier.asked)
    return 2 * len(now & before) > len(now | before) or (not now and "?" in turn.asked and turn.asked == earlier.asked)
