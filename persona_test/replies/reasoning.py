"""Separates a reasoning model's answer from its thinking and from its channel markers."""

from __future__ import annotations

import functools
import re

_TAGS = "think|thinking|thought|reasoning|scratchpad|seed:think"
# A server that drops special tokens leaves the channels' names glued to the text: "analysisWe…assistantfinalHi".
_OPENS = re.compile(
    rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|channel\|>\s*(?:analysis|commentary)|\A\s*(?-i:analysis(?=[A-Z]))", re.I
)
_CLOSES = re.compile(
    rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|(?-i:assistantfinal)|"
    r"(?:<\|start\|>assistant)?<\|channel\|>\s*final\s*(?:<\|constrain\|>\s*\w+\s*)?<\|message\|>",
    re.I,
)
_END_OF_TURN = re.compile(r"(?:<\|(?:return|end|im_end|eot_id|endoftext)\|>\s*)+\Z")


# A reply is read several times on its way from the cache to the check.
@functools.lru_cache(maxsize=256)
def final_answer(text: str) -> str | None:
    """What follows the last block of reasoning, or None if the text ends inside one.

    A chat template may open the block itself, so a closing tag counts without an opening one.
    """
    *earlier, answer = _CLOSES.split(text)
    if _OPENS.search(answer):
        return None
    if earlier and not answer.strip():
        # An answer may also come first, with the reasoning after it.
        before, *blocks = _OPENS.split(earlier[0])
        answer = before if blocks else ""
    return _END_OF_TURN.sub("", answer).strip()
