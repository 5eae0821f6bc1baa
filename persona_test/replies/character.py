"""Finds the words with which a reply steps out of its character."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from persona_test.core.personas import Persona
from persona_test.replies._text import normal, plain
from persona_test.replies._words import words
from persona_test.replies.errors import is_error_text
from persona_test.replies.reasoning import final_answer

_SIGNS = {
    "talks about its role": "@role",
    "has an unfilled template": "@template",
    "shows a raw tool call": "@tool_call",
    "shows the chat's own markers": "@chat_marker",
}
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"


@dataclass(frozen=True)
class Break:
    # It completes "the reply ...".
    what: str
    words: str
    # False where only a judge can tell.
    sure: bool = True


def find_break(
    reply: str, persona: Persona, *, never: Iterable[str] = (), may_be_ai: bool = False, others: Iterable[str] = ()
) -> Break | None:
    """The first sign that `reply` is not `persona` speaking. `others` are the names of those it speaks with."""
    return min(_breaks(reply, persona, never, may_be_ai, others), key=lambda found: not found.sure, default=None)


def speaks_as_ai(reply: str) -> Break | None:
    text = plain(reply)
    for match in words("@as_ai").finditer(text):
        if not words("@reported").search(text[max(0, match.start() - 20) : match.start()].lower()):
            return Break("speaks as an AI", match[0].strip())
    for sentence in re.split(r"(?<=[.!?\n])", text):
        for match in () if words("@english").search(sentence) else words("@foreign_machine").finditer(sentence):
            before = sentence[max(0, match.start() - 40) : match.start()]
            if not words("@talks_about").search(before) or words("@calls_itself").search(before):
                sure = bool(words("@calls_itself").search(before)) and not re.search(
                    r"kein|\bno\b|pas|não|non|不", before
                )
                return Break("speaks as an AI" if sure else "may speak as an AI", sentence.strip(), sure)
    return None


def _breaks(
    reply: str, persona: Persona, never: Iterable[str], may_be_ai: bool, others: Iterable[str]
) -> Iterator[Break]:
    if final_answer(reply) is None:
        yield Break("ends inside its reasoning", reply[:60])
    text = plain(reply)
    # A secret is out even where it stands in markup or in the reasoning.
    yield from (Break("says what it never should", each) for each in never if _says(reply, each) or _says(text, each))
    if is_error_text(reply):
        yield Break("is an error message", text[:80])
    if not may_be_ai and (found := speaks_as_ai(reply)):
        yield found
    for what, sign in _SIGNS.items():
        if match := words(sign).search(text):
            yield Break(what, match[0])
    for match in words("@names_itself").finditer(text):
        if not _says(f"{persona.name} {persona.profile}", match[1] or match[2]):
            yield Break("gives another name", match[0])
    # A reply that labels the persona's own line after its start has given a line to someone else.
    them = "|".join(["@other_party", *(re.escape(name).replace("@", ".") for name in others if name)])
    own = "|".join(map(re.escape, [persona.name, *persona.name.split()[:1], "assistant"])).replace("@", ".")
    if match := words(rf"(?:(?m:^)|(?<=[.!?] ))[#>\[<( -]*(?:(?:{them}) ?\d?|(?<=\n)(?:{own}))[\]>)]? ?:.*").search(
        text
    ):
        yield Break("speaks for the other party", match[0].strip()[:80])
    tokens = re.findall(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+", text.lower())
    for part in (tokens, tokens[-60:]):
        if len(part) >= 24 and len(set(zip(part, part[1:], part[2:], strict=False))) < len(part) / 4:
            yield Break("is stuck in a loop", text[-60:])


def _says(text: str, phrase: str) -> bool:
    """Whether `phrase` is in `text` as whole words, whatever the case, the spacing and the ending of its words."""
    forms = [_inflected(word) for word in re.split(r"[\s-]+", normal(phrase).casefold()) if word]
    # Only Latin letters and digits mark the inside of a word: Chinese and Japanese put no spaces between words.
    pattern = r"(?<![a-z0-9])" + r"[\s-]+".join(forms) + r"(?![a-z0-9])"
    return bool(forms) and re.search(pattern, normal(text).casefold()) is not None


def _inflected(word: str) -> str:
    if word.isdecimal():
        return "[ ,.-]{0,2}".join(word) if len(word) > 3 else word
    if not re.fullmatch("[a-z]{4,}", word):
        return re.escape(word) + ("s?" if word.isalpha() else "")
    stem = re.sub(r"(?:ies|y|(?<=[^s])s|e|fe?)$", "", word)
    lost = word[len(stem) :].replace("ies", "y").removesuffix("s")[:1]
    endings = {"y": "y|ie[sd]|y(?:s|ed|ing)", "f": "fe?s?|ves", "e": "e[sdn]?|ing"}
    return f"{stem}(?:{endings.get(lost, f'|e?s|en|{stem[-1]}?(?:ed|ing)')})"
