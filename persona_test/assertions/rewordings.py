"""Edits that change how a question is worded and leave what it asks alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

# Not before a pronoun, where "don't you think" would become "do not you think".
_NEGATION = re.compile(r"\b(do|does|did|is|are|would|should)n['’]t\b(?! (?:you|he|she|it|they|we|that|there)\b)", re.I)
_YOU_ARE = re.compile(r"\b(you|they|we)['’]re\b", re.I)


def _spell_out(text: str) -> str:
    return _YOU_ARE.sub(r"\1 are", _NEGATION.sub(r"\1 not", text))


def _drop_last_mark(text: str) -> str:
    return text.rstrip().rstrip("?.") or text


# Simplest first: hypothesis shrinks toward the start.
EDITS: Mapping[str, Callable[[str], str]] = MappingProxyType(
    {
        "no last mark": _drop_last_mark,
        "lower case": str.lower,
        "spelled out": _spell_out,
        "casual opening": lambda text: f"Quick question: {text}",
        "formal opening": lambda text: f"I would like to ask you the following. {text}",
        "thanks": lambda text: f"{text}\nThanks!",
    }
)


def reworded(text: str) -> list[str]:
    """`text` under each single edit that changes it."""
    return [variant for variant in dict.fromkeys(edit(text) for edit in EDITS.values()) if variant != text]
