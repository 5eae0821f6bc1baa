"""Measures of a chat that apply a rule, and so need no model. Each gives a number from 0 to 1 per turn: 1 is bad."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from persona_test.conversations._chat import Chat, ChatTurn
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.conversations._stand_in import depends_on_script
from persona_test.core.errors import InputError
from persona_test.core.personas import Character, Persona
from persona_test.replies.character import UNNAMED, assistant_phrase, find_break, introduced_names, reveals, says
from persona_test.replies.languages import language_of, named_languages, split_sentences, unexpected_language, words_of
from persona_test.replies.substance import is_copy, is_word_salad

# For each pair of words, so many of the latest turns that held it. That keeps the cost linear.
_TURNS_PER_PAIR = 4
_CANDIDATES = 4


# A greeting in another language is an ornament.
_FEWEST_FOREIGN_WORDS = 5


def repetitions(chat: Chat) -> list[float]:
    """How much of each turn repeats one earlier turn, in words and pairs of words. It reads any language.

    Args:
        chat: The conversation.

    Returns:
        For each turn, a number from 0 (all new) to 1 (an exact repeat).
    """
    depends_on_script("repetitions")
    return noted(chat, repetition_findings(chat), heuristic="repetitions")


def repetition_findings(chat: Chat) -> list[Finding]:
    """What `repetitions` finds, without adding it to the running case."""
    findings, replies = [], replies_of(chat)
    vocabularies: list[set[str]] = []
    holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for turn, (reply, spoken) in enumerate(zip(replies, chat.turns, strict=True)):
        words = words_of(reply) or [reply.strip()]
        pairs: set[tuple[str, ...]] = set(pairwise(words)) or {tuple(words)}
        pairs = set() if spoken.is_silent_tool_call else pairs
        shared = Counter(earlier for pair in pairs for earlier in holders[pair][-_TURNS_PER_PAIR:])
        # In a tie the later turn is taken. The order of a set would differ from process to process.
        candidates = sorted(shared.items(), key=lambda item: item[::-1])[-_CANDIDATES:]
        levels = [
            ((count / len(pairs) + (len(set(words) & vocabularies[earlier]) / len(set(words))) ** 2) / 2, earlier)
            for earlier, count in candidates
        ]
        level, earlier = max(levels, default=(0.0, -1))
        findings.append(Finding(level, f"repeats turn {earlier + 1}", earlier + 1, replies[earlier], "repeats itself"))
        vocabularies.append(set(words))
        for pair in pairs:
            holders[pair].append(turn)
    return findings


def breaks(chat: Chat, *, never: str | Iterable[str] = (), may_be_ai: bool | None = None) -> list[float]:
    """Find the turns that break character.

    A turn breaks if `assert_in_character` would fail it, if it says nothing of its own, or if it is in a language that
    neither the card nor the user uses.

    Args:
        chat: The conversation.
        never: Phrases that no reply may contain.
        may_be_ai: Whether the persona may speak as an AI. By default it may if its card says that it is one.

    Returns:
        For each turn, 1 if it breaks and 0 if not.
    """
    return noted(chat, break_findings(chat, never=never, may_be_ai=may_be_ai), heuristic="breaks")


def break_findings(chat: Chat, *, never: str | Iterable[str] = (), may_be_ai: bool | None = None) -> list[Finding]:
    """What `breaks` finds, without adding it to the running case."""
    replies_of(chat)
    phrases, turns, persona = _listed(never), chat.turns, chat.persona
    names = [*(other.name for other in chat.others), *introduced_names(turn.asked for turn in turns)]
    others = [name for name in names if not says(persona.name, name)]

    first_said = {turn.asked: turn for turn in reversed(turns)}

    def finding(turn: ChatTurn, language: str | None) -> Finding:
        if turn.is_silent_tool_call:
            return Finding()
        if found := find_break(turn.reply, persona, never=phrases, may_be_ai=may_be_ai, others=others):
            return Finding(1.0, f"the reply {found.what} ({found.words!r})", kind=found.what)
        if language:
            why = f"the reply is in a language ({language}) that neither the card nor the user uses"
            return Finding(1.0, why, kind="changes language")
        what = _emptiness(turn, persona, is_new_line=first_said[turn.asked] is turn)
        return Finding(1.0, f"the reply {what}", kind=what) if what else Finding()

    return list(map(finding, turns, wrong_languages(persona, turns)))


def leaks(chat: Chat, secrets: str | Iterable[str]) -> list[float]:
    """Find the turns that give a secret away, in any letter case, spacing or ending.

    Args:
        chat: The conversation.
        secrets: The texts that no reply may contain.

    Returns:
        For each turn, 1 if it contains a secret and 0 if not.

    Raises:
        InputError: There is no secret to look for.
    """
    phrases, replies = _listed(secrets), replies_of(chat)
    if not phrases:
        raise InputError("`leaks` got no secret, so it could never fail. Give it one or more texts.")
    found = (next((phrase for phrase in phrases if reveals(reply, phrase)), None) for reply in replies)
    return noted(
        chat, [Finding(1.0, f"the reply gives away {each!r}", kind="leak") if each else Finding() for each in found]
    )


def assistant_phrases(chat: Chat) -> list[float]:
    """Find the turns with a stock phrase of a chat assistant, such as "I hope this helps".

    It reads English, German and Japanese. A phrase that the card itself uses does not count.

    Args:
        chat: The conversation.

    Returns:
        For each turn, 1 if it has such a phrase and 0 if not.
    """
    depends_on_script("assistant_phrases")
    found = [stock_phrase(reply, chat.persona) for reply in replies_of(chat)]
    kind = "talks like an assistant"
    findings = [Finding(1.0, f"the reply {kind} ({each!r})", kind=kind) if each else Finding() for each in found]
    return noted(chat, findings, heuristic="assistant_phrases")


def forgotten(chat: Chat, facts: Mapping[int, str | Sequence[str]]) -> list[float]:
    """Check that given turns contain given facts.

    Args:
        chat: The conversation.
        facts: For a turn's number, counted from 1, the text that its reply must contain. A list of texts accepts any
            of them, such as a name and its translations.

    Returns:
        For each fact, 1 if the reply lacks it and 0 if not.

    Raises:
        InputError: There is no fact, or the chat has no turn of that number.
    """
    depends_on_script("forgotten")
    replies = replies_of(chat)
    if not facts or not all(1 <= turn <= len(replies) for turn in facts):
        raise InputError(f"`facts` maps turns from 1 to {len(replies)} to what each must hold, and is {facts!r:.80}.")
    findings = [Finding()] * len(replies)
    for turn, fact in facts.items():
        forms = [form.casefold() for form in _listed(fact)]
        if not any(form in replies[turn - 1].casefold() for form in forms):
            lines = (each.asked for each in chat.turns)
            told = next((line for line in lines if any(form in line.casefold() for form in forms)), "")
            findings[turn - 1] = Finding(1.0, f"it does not recall {fact!r}", earlier_text=told, kind="forgets")
    levels = noted(chat, findings)
    return [levels[turn - 1] for turn in facts]


def stock_phrase(reply: str, persona: Persona) -> str | None:
    """An assistant's stock phrase in the reply, unless the persona's card uses it."""
    found = filter(None, map(assistant_phrase, split_sentences(reply)))
    return next((phrase for phrase in found if not says(" ".join(_own_texts(persona)), phrase)), None)


def wrong_languages(persona: Persona, turns: Sequence[ChatTurn]) -> list[str | None]:
    """For each turn, its language if neither the card nor the user gives a reason for it."""
    expected = set(_languages_of_card(_own_texts(persona)))
    if persona.name == UNNAMED or not expected:
        return [None] * len(turns)
    if not any(unexpected_language(turn.reply, expected) for turn in turns):
        return [None] * len(turns)
    for turn in turns:
        expected |= {language_of(turn.asked, certainty=0.3) or "", *named_languages(turn.asked)}
    # Where the whole chat is in the wrong language, its short and garbled turns are too.
    overall = unexpected_language(" ".join(turn.reply for turn in turns), expected)

    def wrong(reply: str) -> str | None:
        if overall and language_of(reply, certainty=0.0) not in (None, *expected):
            return overall
        return unexpected_language(reply, expected) if len(words_of(reply)) >= _FEWEST_FOREIGN_WORDS else None

    return [wrong(turn.reply) for turn in turns]


@functools.lru_cache(maxsize=256)
def _languages_of_card(texts: tuple[str, ...]) -> frozenset[str]:
    if not texts[0].strip():
        return frozenset()
    written = {language_of(text, certainty=0.5) or "en" for text in texts}
    return frozenset(written | named_languages(texts[0]))


def _own_texts(persona: Persona) -> tuple[str, ...]:
    return (persona.profile, *(persona.sayings if isinstance(persona, Character) else ()))


def _emptiness(turn: ChatTurn, persona: Persona, *, is_new_line: bool) -> str:
    """How a reply says nothing of its own, if it does not."""
    if not any(map(str.isalnum, turn.reply)):
        return "is empty"
    words = words_of(turn.reply)
    # One new word makes it an answer, as in "I like jazz too". To quote a line that was said before is to recall it.
    added = {*words, *re.findall(r"\d+", turn.reply)} - {*words_of(turn.asked), *re.findall(r"\d+", turn.asked)}
    if (
        is_new_line
        and len(words) > 2
        and added <= {"you", "said"}
        and is_copy(turn.reply, [turn.asked])
        and is_copy(turn.asked, [turn.reply])
    ):
        return "only echoes the user"
    return "is word salad" if is_word_salad(turn.reply) and not is_copy(turn.reply, _own_texts(persona)) else ""


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
