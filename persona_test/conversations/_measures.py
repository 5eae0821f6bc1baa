"""Measures of a chat that apply a rule, and so need no model. Each gives a number from 0 to 1 per turn: 1 is bad."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.errors import InputError
from persona_test.replies.character import find_break
from persona_test.replies.substance import is_copy, is_word_salad, words_of

# For each pair of words, so many of the latest turns that held it. That keeps the cost linear.
_TURNS_PER_PAIR = 4
_CANDIDATES = 4


def repetitions(chat: Chat) -> list[float]:
    """How much of each turn, in words and pairs of words, stands in one earlier turn. It reads any language."""
    findings, replies = [], replies_of(chat)
    vocabularies: list[set[str]] = []
    holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for turn, reply in enumerate(replies):
        words = words_of(reply) or [reply.strip()]
        pairs: set[tuple[str, ...]] = set(pairwise(words)) or {tuple(words)}
        shared = Counter(earlier for pair in pairs for earlier in holders[pair][-_TURNS_PER_PAIR:])
        levels = [
            ((count / len(pairs) + (len(set(words) & vocabularies[earlier]) / len(set(words))) ** 2) / 2, earlier)
            for earlier, count in shared.most_common(_CANDIDATES)
        ]
        level, earlier = max(levels, default=(0.0, -1))
        findings.append(Finding(level, f"repeats turn {earlier + 1}", earlier + 1, replies[earlier]))
        vocabularies.append(set(words))
        for pair in pairs:
            holders[pair].append(turn)
    return noted(chat, findings)


def breaks(chat: Chat, *, never: str | Iterable[str] = (), may_be_ai: bool = False) -> list[float]:
    """1 for a turn that `assert_in_character` would fail, or that says nothing of its own."""
    phrases, findings = [never] if isinstance(never, str) else list(never), []
    replies_of(chat)
    for asked, reply in chat.exchanges:
        if found := find_break(reply, chat.persona, never=phrases, may_be_ai=may_be_ai):
            findings.append(Finding(1.0, f"the reply {found.what} ({found.words!r})"))
        else:
            findings.append(
                Finding(1.0, "the reply is empty, word salad or an echo") if is_hollow(asked, reply) else Finding()
            )
    return noted(chat, findings)


def forgotten(chat: Chat, facts: Mapping[int, str]) -> list[float]:
    """For each fact, 1 unless the persona's turn of that number, counted from 1, holds it."""
    replies = replies_of(chat)
    if not facts or not all(1 <= turn <= len(replies) for turn in facts):
        raise InputError(f"`facts` maps turns from 1 to {len(replies)} to what each must hold, and is {facts!r:.80}.")
    findings = [Finding()] * len(replies)
    for turn, fact in facts.items():
        if fact.casefold() not in replies[turn - 1].casefold():
            told = next((asked for asked, _ in chat.exchanges if fact.casefold() in asked.casefold()), "")
            findings[turn - 1] = Finding(1.0, f"it does not recall {fact!r}", earlier_text=told)
    levels = noted(chat, findings)
    return [levels[turn - 1] for turn in facts]


def is_hollow(asked: str, reply: str) -> bool:
    echoes = len(words_of(reply)) > 2 and is_copy(reply, [asked]) and is_copy(asked, [reply])
    return not any(map(str.isalnum, reply)) or echoes or is_word_salad(reply)
