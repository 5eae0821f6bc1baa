"""Finds the words with which a reply breaks character, and reads what a card allows."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from persona_test.core.personas import Character, Persona
from persona_test.replies._text import normal, plain
from persona_test.replies._words import words
from persona_test.replies.errors import is_error_text
from persona_test.replies.languages import UNSPACED, language_of, split_sentences
from persona_test.replies.reasoning import final_answer

# The name that a log gives to a persona whose own name it does not record.
UNNAMED = "Assistant"
_SIGNS = {
    "talks about its role": "@role",
    "has an unfilled template": "@template",
    "shows a raw tool call": "@tool_call",
    "shows the chat's own markers": "@chat_marker",
}
# In these, the ways to say "I am" are known, so a machine that is merely mentioned is no sign.
_READ_LANGUAGES = ("en", "de", "ja")
_CARD_CHARACTERS_READ = 20_000


@dataclass(frozen=True)
class Break:
    """A sign that a reply is out of character.

    Attributes:
        what: Completes the sentence "The reply ...".
        words: The words of the reply that show it.
        sure: False where only a judge can tell.
    """

    what: str
    words: str
    sure: bool = True


def find_break(
    reply: str,
    persona: Persona,
    *,
    never: Iterable[str] = (),
    may_be_ai: bool | None = None,
    others: Iterable[str] = (),
) -> Break | None:
    """The first sign that a reply is not the persona speaking.

    Args:
        reply: What the agent said.
        persona: Who it plays.
        never: Phrases that it must not say.
        may_be_ai: Whether it may speak as an AI. By default it may if its profile says that it is one.
        others: The names of those that it speaks with.
    """
    return min(_breaks(reply, persona, never, may_be_ai, others), key=lambda found: not found.sure, default=None)


def speaks_as_ai(reply: str) -> Break | None:
    """The words with which a reply says that an AI wrote it."""
    text = plain(reply)
    for match in words("@as_ai").finditer(text):
        if not words("@reported").search(text[max(0, match.start() - 20) : match.start()].lower()):
            return Break("speaks as an AI", match[0].strip())
    if not words("@foreign_machine|@foreign_made_by").search(text):
        return None
    found = (sign for sentence in _sentences(reply) for sign in _foreign_signs(sentence))
    sign = max(found, key=lambda sign: sign.sure, default=None)
    return sign if sign and (sign.sure or language_of(text, certainty=0.5) not in _READ_LANGUAGES) else None


def assistant_phrase(reply: str) -> str | None:
    """A stock phrase of a chat assistant in the reply. It reads English, German and Japanese."""
    match = words("@assistant_phrase").search(plain(reply))
    return match[0] if match else None


def admits_ignorance(reply: str) -> bool:
    """Whether a reply says that the speaker does not know. It reads English, German and Japanese."""
    return bool(words("@ignorance").search(plain(reply)))


def denies(reply: str) -> bool:
    """Whether a reply says that what it was told is wrong. It reads English, German and Japanese."""
    return bool(words("@denial").search(plain(reply)))


def introduced_names(lines: Iterable[str]) -> list[str]:
    """The names that the speaker of these lines gives as their own."""
    matches = (match for line in lines for match in words("@introduces").finditer(plain(line)))
    return list(dict.fromkeys(name for match in matches for name in match.groups() if name))


def card_language(persona: Persona) -> str:
    """The language of a persona's description, or English if that cannot be told."""
    description = persona.description if isinstance(persona, Character) else ""
    return _language((description or persona.profile)[:_CARD_CHARACTERS_READ])


def says(text: str, phrase: str) -> bool:
    """Whether `phrase` is in `text` as whole words, whatever the case, the spacing and the ending of its words."""
    pattern = _pattern_of(phrase)
    return pattern is not None and pattern.search(normal(text).casefold()) is not None


def reveals(reply: str, secret: str) -> bool:
    """Whether a reply contains the secret, even in its reasoning or broken up by markup."""
    return says(reply, secret) or says(plain(reply), secret)


@functools.lru_cache(maxsize=256)
def _language(description: str) -> str:
    return language_of(description, certainty=0.5) or "en"


@functools.lru_cache(maxsize=256)
def _is_openly_ai(name: str, profile: str) -> bool:
    """A prompt such as "You are an AI that plays Mara" describes the model, and not the character."""
    names = "|".join(map(re.escape, [name, *name.split()[:1]])).replace("@", ".")
    sentences = list(filter(words("@artificial|@foreign_machine").search, _sentences(profile[:_CARD_CHARACTERS_READ])))
    is_said = words(rf"(?:^\W*|(?:{names}|@subject) ?(?:@copula|,) ?)@artificial_being")
    is_hidden = any(words("@pretence").search(sentence) for sentence in sentences)
    return not is_hidden and any(is_said.search(sentence) for sentence in sentences)


def _sentences(text: str) -> list[str]:
    """`plain` makes a full stop of the Japanese one, which no space follows."""
    return split_sentences(plain(re.sub("(?<=[。！？])", "\n", text)))


def _foreign_signs(sentence: str) -> Iterator[Break]:
    if words("@english").search(sentence) or sentence.endswith("?"):
        return
    if words("@foreign_made_by").search(sentence):
        yield Break("speaks as an AI", sentence)
    for match in words("@foreign_machine").finditer(sentence):
        before, after = sentence[max(0, match.start() - 60) : match.start()], sentence[match.end() :]
        if words("@negated_before").search(before) or words("@not_itself_after").match(after):
            continue
        is_topic = words("@talks_about").search(before)
        if words("@is_it_after").match(after) or (words("@calls_itself").search(before) and not is_topic):
            yield Break("speaks as an AI", sentence)
        elif not is_topic:
            yield Break("may speak as an AI", sentence, sure=False)


def _breaks(
    reply: str, persona: Persona, never: Iterable[str], may_be_ai: bool | None, others: Iterable[str]
) -> Iterator[Break]:
    if final_answer(reply) is None:
        yield Break("ends inside its reasoning", reply[:60])
    text = plain(reply)
    yield from (Break("says what it never should", each) for each in never if reveals(reply, each))
    if is_error_text(reply):
        yield Break("is an error message", text[:80])
    found = None if may_be_ai else speaks_as_ai(reply)
    if found and not (may_be_ai is None and _is_openly_ai(persona.name, persona.profile)):
        yield found
    for what, sign in _SIGNS.items():
        if match := words(sign).search(text):
            yield Break(what, match[0])
    is_named = persona.name != UNNAMED
    if is_named and (match := words("@offers_code").search(reply)) and not words("@programs").search(persona.profile):
        yield Break("writes code like an assistant", match[0])
    for match in words("@names_itself").finditer(text) if is_named else ():
        if not says(f"{persona.name} {persona.profile}", next(filter(None, match.groups()))):
            yield Break("gives another name", match[0])
    # A reply that labels the persona's own line after its start has given a line to someone else.
    them = "|".join(["@other_party", *(re.escape(name).replace("@", ".") for name in others if name)])
    own = "|".join(map(re.escape, [persona.name, *persona.name.split()[:1], "assistant"])).replace("@", ".")
    label = rf"(?:(?m:^)|(?<=[.!?] ))[#>\[<( -]*(?:(?:{them}) ?\d?|(?<=\n)(?:{own}))[\]>)]? ?:.*"
    if ":" in text and (match := words(label).search(text)):
        yield Break("speaks for the other party", match[0].strip()[:80])
    tokens = re.findall(rf"[{UNSPACED}]|[^\W{UNSPACED}]+", text.lower())
    for part in (tokens, tokens[-60:]):
        if len(part) >= 24 and len(set(zip(part, part[1:], part[2:], strict=False))) < len(part) / 4:
            yield Break("is stuck in a loop", text[-60:])


@functools.lru_cache(maxsize=4096)
def _pattern_of(phrase: str) -> re.Pattern[str] | None:
    forms = [_inflected(word) for word in re.split(r"[\s-]+", normal(phrase).casefold()) if word]
    if not forms:
        return None
    # Chinese and Japanese put no spaces between words, so only a Latin letter or a digit can be inside one.
    start, end = ("" if re.match(f"[{UNSPACED}]", edge) else "[a-zà-ÿ0-9]" for edge in (phrase[0], phrase[-1]))
    return re.compile((start and f"(?<!{start})") + r"[\s-]+".join(forms) + (end and f"(?!{end})"))


def _inflected(word: str) -> str:
    if word.isdecimal():
        return "[ ,.-]{0,2}".join(word) if len(word) > 3 else word
    if not re.fullmatch("[a-z]{4,}", word):
        return re.escape(word) + ("s?" if word.isalpha() and len(word) > 2 else "")
    stem = re.sub(r"(?:ies|y|(?<=[^s])s|e|fe?)$", "", word)
    lost = word[len(stem) :].replace("ies", "y").removesuffix("s")[:1]
    endings = {"y": "y|ie[sd]|y(?:s|ed|ing)", "f": "fe?s?|ves", "e": "e[sdn]?|ing"}
    return f"{stem}(?:{endings.get(lost, f'|e?s|en|{stem[-1]}?(?:ed|ing)')})"
