"""Removes markup and typography from a reply, so that the parsers see only its words."""

from __future__ import annotations

import functools
import re
import unicodedata

from persona_test.replies.reasoning import final_answer

_TYPOGRAPHY = str.maketrans("‘’ʼ“”„«»。、−", '\'\'\'""""".,-', "\u00ad\u200b\u2060\ufeff")
_MARKUP = (
    (r"\\(?:text|math)(?:bf|rm|it|tt)?\s*\{([^{}]*)\}", r"\1"),
    (r"\\(?:boxed|fbox)\s*\{([^{}]*)\}", r"\nAnswer: \1\n"),
    (r"<(?:answer|choice)>", "\nAnswer: "),
    (r"</?(?:answer|choice|b|i|p|em|strong)>|```\w*\n", "\n"),
    (r"[*`]|\$(?!\d)|\\[()\[\]]|(?<!\w)_+|_+(?!\w)", ""),
    (r"[^\S\n]+", " "),
    (r" ?\n\s*", "\n"),
)
_CONTRACTIONS = (
    (r"\b(?:can'?t|cannot)\b", "can not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b|(?<=\bdo)nt\b", " not"),
    (r"(?<=\bI)'m\b", " am"),
    (r"(?<=\w)'re\b", " are"),
    (r"'ve\b", " have"),
    (r"(?<=\bI)'d\b|(?<=\byou)'d\b", " would"),
    (r"'ll\b", " will"),
    (r"(?:(?<=\bthat)|(?<=\bit)|(?<=\bthere)|(?<=\bwhat))'s\b", " is"),
)
_EDITS = [(re.compile(pattern, re.I), replacement) for pattern, replacement in _MARKUP + _CONTRACTIONS]


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


@functools.lru_cache(maxsize=256)
def plain(text: str) -> str:
    """The reply without its reasoning, markup and typography, and with English contractions spelled out."""
    text = normal(final_answer(text) or "")
    for pattern, replacement in _EDITS:
        text = pattern.sub(replacement, text)
    return text.strip()
