"""Separates a reasoning model's answer from its reasoning and from its channel markers."""

from __future__ import annotations

import functools
import re

from persona_test.core.messages import Messages, text_of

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
_TEMPLATE_CLOSES = ("</think>", "</seed:think>", "◁/think▷", "[/THINK]")
_END_OF_TURN = re.compile(r"(?:<\|(?:return|end|im_end|eot_id|endoftext)\|>\s*)+\Z")


# Several parsers read the same reply.
@functools.lru_cache(maxsize=256)
def final_answer(text: str) -> str | None:
    """What follows the last block of reasoning, or None if the text ends inside one. For parsing, as of a choice.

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


def without_leading_reasoning(text: str, prompt: Messages = (), *, is_truncated: bool = False) -> str:
    """Remove a model's own reasoning block from the start of its reply. Nothing later in the text is touched.

    Args:
        text: The reply as the model wrote it.
        prompt: What it was asked. A block whose tag the prompt asks for is part of the reply.
        is_truncated: Whether a token limit ended the text. Only then can it end inside the block.
    """
    text = text.strip()
    opening = _OPENS.match(text)
    closing = _CLOSES.search(text) if opening or "/" in text else None
    if opening:
        tag = opening[0]
    # A chat template may open the block itself, so `</think>` counts without an opening tag.
    elif closing and closing[0] in _TEMPLATE_CLOSES and not _OPENS.search(text, 0, closing.start()):
        tag = closing[0]
    else:
        tag = ""
    if tag and not _asks_for(tag, prompt):
        text = text[closing.end() :].lstrip() if closing else "" if is_truncated else text
    return _END_OF_TURN.sub("", text).rstrip() if "<|" in text else text


def _asks_for(tag: str, prompt: Messages) -> bool:
    name = re.escape(tag.strip("<>[]◁▷/"))
    mention = re.compile(rf"[<\[◁]{name}[>\]▷]|\b{name}\W+tags?\b", re.I)
    return any(mention.search(text_of(message)) for message in prompt if message["role"] != "assistant")
