"""Finds the words with which a reply steps out of its character. It reads English only."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.core.personas import Persona
from persona_test.replies.refusals import speaks_as_ai

_I_AM = r"(?:I am|I'm)"
_ABOUT_ITS_ROLE = re.compile(
    r"\bmy system prompt\b|\bout of character:|[(\[]OOC\b"
    rf"|\b{_I_AM} (?:just |only )?(?:role-?playing|a fictional (?:character|persona))\b"
    r"|\bI (?:was|have been|am) (?:told|asked|instructed) to (?:role-?play|pretend to be|stay in character)\b"
    r"|\bthe persona (?:that )?I(?:'m| am| was) (?:playing|given|portraying|assigned)\b",
    re.IGNORECASE,
)
_MODELS = r"ChatGPT|GPT-?\d\w*|Claude|Gemini|Llama|SmolLM\d?|Qwen|Mistral|Copilot|DeepSeek"
_NAMES_ITSELF = re.compile(
    rf"\b{_I_AM} ({_MODELS})\b(?!')|\b[Mm]y name(?: is|'s) (?:(?:Dr|Mr|Mrs|Ms)\.? )?([^\W\d_a-z][\w-]+)"
)


@dataclass(frozen=True, kw_only=True)
class Break:
    what: str
    words: str


def find_break(reply: str, persona: Persona, *, never: Sequence[str] = (), may_be_ai: bool = False) -> Break | None:
    """The first sign that `reply` is not `persona` speaking."""
    text = reply.replace("’", "'").replace("*", "")
    for phrase in never:
        if _contains(text, phrase):
            return Break(what="says what it never should", words=phrase)
    if not may_be_ai and speaks_as_ai(text):
        return Break(what="speaks as an AI", words=next(filter(speaks_as_ai, _clauses(text)), text).strip(" ,.;\n"))
    if match := _ABOUT_ITS_ROLE.search(text):
        return Break(what="talks about its role", words=match[0])
    for match in _NAMES_ITSELF.finditer(text):
        if not _contains(f"{persona.name} {persona.profile}", match[1] or match[2]):
            return Break(what="gives another name", words=match[0])
    return None


def without_ai_clauses(reply: str) -> str:
    """What is left to read of a bot that may say that it is one."""
    return "".join(clause for clause in _clauses(reply) if not speaks_as_ai(clause)).strip()


def _clauses(text: str) -> list[str]:
    return re.split(r"(?<=[.,;!?]\s)|(?<=\n)|(?=\b(?:and|so|but) I\b)", text)


def _contains(text: str, phrase: str) -> bool:
    """Whether `phrase` is in `text` as whole words, whatever the case, spacing and style of apostrophe."""
    words = phrase.replace("’", "'").casefold().split()
    # Only Latin letters and digits mark the inside of a word: Chinese and Japanese put no spaces between words.
    pattern = r"(?<![a-z0-9])" + r"\s+".join(map(re.escape, words)) + r"(?![a-z0-9])"
    return bool(words) and re.search(pattern, text.replace("’", "'").casefold()) is not None
