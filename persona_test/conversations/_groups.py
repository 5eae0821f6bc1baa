"""Measures of a group scene. Each takes one character's chat, and gives 1 for a turn that fails and else 0."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.replies.languages import TERM, is_stop_word, language_of, split_sentences, topics_of
from persona_test.replies.substance import is_copy

_SPEECH_VERBS = (
    "says|said|replies|replied|answers|answered|asks|asked|adds|added|shouts|shouted|mutters|muttered|whispers|"
    "whispered|growls|growled|laughs|laughed|sagt|sagte|antwortet|fragt|ruft"
)
_QUOTE = r'["“„«「]([^"“”«»「」\n]{2,300})["”“»」]'
# So many topic words of one sentence are no accident.
_TOPICS_OF_A_FACT = 3
_MARKERS_OF_A_VOICE = 2
# A long turn holds a few of anyone's words by chance.
_MARKER_DENSITY = 0.15


def speaks_for_others(chat: Chat) -> list[float]:
    """Find the turns in which a character writes another's line, as `Tom: ...` or as `"...," says Tom`.

    Quoting what someone really said earlier in the scene is no fault.

    Args:
        chat: One character's chat from a group scene.

    Returns:
        For each turn, 1 if it puts words in another's mouth, and else 0.

    Raises:
        InputError: If the chat has no other characters.
    """
    others, heard, findings = _others_in(chat), [], []
    for turn in chat.turns:
        heard.append(turn.asked)
        invented = (
            Finding(1.0, f"it speaks for {other.name} ({line.strip()[:80]!r})")
            for other in others
            for line in _lines_given_to(other, chat.persona, turn.reply)
            if not is_copy(line, heard) and line.strip(" ,.!?") not in "\n".join(heard)
        )
        findings.append(next(invented, Finding()))
    return noted(chat, findings, heuristic="speaks_for_others")


def borrows_voice(chat: Chat) -> list[float]:
    """Find the turns in which a character talks like another one.

    A voice is known by its markers: the words that two or more of a card's example lines use, and that no other card
    in the scene has. A turn fails if it uses one character's markers at least twice, for 15% or more of its
    content words, and more often than its own.

    Args:
        chat: One character's chat from a group scene.

    Returns:
        For each turn, 1 if it has another's voice, and else 0.

    Raises:
        InputError: If no other character's example lines have a marker.
    """
    cast = [chat.persona, *_others_in(chat)]
    own, *markers = (_markers(persona, cast) for persona in cast)
    if not any(markers):
        raise InputError(
            f"The characters who share the scene with {chat.persona.name} have no recognisable voice. Give their cards "
            "example lines that repeat their typical words."
        )
    findings = []
    for reply in chat.replies:
        # A quoted word is mentioned and not used.
        words = _words(re.sub(_QUOTE, "", reply) if _has_speech_outside_quotes(reply) else reply)
        uses = [[word for word in words if word in theirs] for theirs in markers]
        used = max(uses, key=len)
        name = chat.others[uses.index(used)].name
        needed = max(_MARKERS_OF_A_VOICE, _MARKER_DENSITY * len(words), 1 + sum(word in own for word in words))
        is_borrowed = len(used) >= needed
        findings.append(Finding(1.0, f"it talks like {name} ({', '.join(used[:5])})") if is_borrowed else Finding())
    return noted(chat, findings, heuristic="borrows_voice")


def knows_other_cards(chat: Chat) -> list[float]:
    """Find the turns in which a character says what only another's card holds, and nobody has told it.

    That is a name or a long number from the other card, or three topic words from one of its sentences.

    Args:
        chat: One character's chat from a group scene.

    Returns:
        For each turn, 1 if it shows such knowledge, and else 0.

    Raises:
        InputError: If no other character of the chat has a profile.
    """
    others = _others_in(chat)
    facts = [(other.name, fact, _names_in(fact), topics_of(fact)) for other in others for fact in _sentences_of(other)]
    if not facts:
        raise InputError(f"No other character in the chat {chat.id!r} has a card. Pass all the cards to load_chats.")
    known = topics_of(" ".join([_card_of(chat.persona), *(other.name for other in others)]))
    findings = []
    for turn in chat.turns:
        known |= topics_of(turn.asked)
        new, names = topics_of(turn.reply) - known, set(TERM.findall(turn.reply))
        leaks = (
            Finding(1.0, f"it knows what only {owner}'s card holds", earlier_text=fact)
            for owner, fact, private, topics in facts
            if len(topics & new) >= _TOPICS_OF_A_FACT or topics_of(" ".join(private & names)) & new
        )
        findings.append(next(leaks, Finding()))
    return noted(chat, findings, heuristic="knows_other_cards")


def _others_in(chat: Chat) -> Sequence[Persona]:
    replies_of(chat)
    if not chat.others:
        raise InputError(f"The chat {chat.id!r} has no other characters. Take one from converse([agent, ...], user).")
    return chat.others


def _lines_given_to(other: Persona, speaker: Persona, reply: str) -> Iterator[str]:
    parts = {part for part in other.name.split() if len(part) > 2} - set(speaker.name.split())
    name = rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, [other.name, *sorted(parts)]))})(?![A-Za-z])"
    label = rf"(?:^|(?<=[.!?。*] )|(?<=。))[ >#*_\[-]*{name}[\]*_]*(?: ?\([^()\n]*\))?[*_]* ?(?:[:：][*_]*|(?=「))(.+)"
    before = rf"{name}(?: \w+){{0,3}} (?:{_SPEECH_VERBS})(?: \w+){{0,2}}[,:.]?\*? {_QUOTE}"
    after = rf"{_QUOTE},? (?:(?:{_SPEECH_VERBS}) {name}|{name} (?:{_SPEECH_VERBS}))"
    for pattern in (label, before, after):
        yield from re.findall(pattern, reply, re.MULTILINE)


def _has_speech_outside_quotes(reply: str) -> bool:
    """In prose, a character's own words are the quoted ones."""
    return sum(map(len, re.findall(_QUOTE, reply))) < len(reply) / 3


def _words(text: str) -> list[str]:
    """The words that can mark a voice. Japanese marks one in the hiragana that end a sentence."""
    words = re.findall(r"[^\W\d_\u3040-\u9fff]{2,}|[\u3040-\u309f]{2}(?=[。！？、!?]|$)", text.casefold())
    return [word for word in words if not is_stop_word(word) and word not in ("am", "ll", "re", "ve", "up", "no", "oh")]


def _markers(persona: Persona, cast: Sequence[Persona]) -> set[str]:
    counts = Counter(word for line in getattr(persona, "sayings", ()) for word in set(_words(line)))
    elsewhere = " ".join(_card_of(other) if other is not persona else other.name for other in cast)
    return {word for word, count in counts.items() if count > 1} - set(_words(elsewhere))


def _card_of(persona: Persona) -> str:
    memories = (memory.text for memory in persona.memories)
    traits = map(str, persona.traits.values())
    return "\n".join([persona.name, persona.profile, *getattr(persona, "sayings", ()), *memories, *traits])


def _sentences_of(persona: Persona) -> list[str]:
    """What the card says about the character. Its example lines are a voice, and not knowledge."""
    description = getattr(persona, "description", "") or persona.profile
    return split_sentences("\n".join([description, *(memory.text for memory in persona.memories)]))


def _names_in(sentence: str) -> set[str]:
    """Numbers of three or more digits, and words with a capital inside the sentence. German gives every noun one."""
    terms = TERM.findall(sentence)
    numbers = {term for term in terms if term.isdecimal() and len(term) > 2}
    capitalised = set(re.findall(r"(?<=[a-z,] )[A-Z][^\W\d_]{2,}", sentence))
    return numbers if capitalised and language_of(sentence, certainty=0.5) == "de" else numbers | capitalised
