"""Separates a reasoning model's answer from its thinking."""

from __future__ import annotations

import re

_TAGS = "think|thinking|thought|reasoning|seed:think"
_OPENS = re.compile(rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|channel\|>analysis", re.IGNORECASE)
_CLOSES = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>", re.IGNORECASE)


def final_answer(text: str) -> str | None:
    """What follows the last block of reasoning, or None if the text ends inside one.

    A chat template may open the block itself, so a closing tag counts without an opening one.
    """
    if "<" not in text and "[" not in text and "◁" not in text:
        return text.strip()
    *earlier, answer = _CLOSES.split(text)
    if _OPENS.search(answer):
        return None
    if earlier and not answer.strip():
        # An answer may also come first, with the reasoning after it.
        before, *blocks = _OPENS.split(earlier[0])
        answer = before if blocks else ""
    return answer.strip()
