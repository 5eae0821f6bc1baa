"""Turns messages and labels into tokens, and tokens back into text."""

from __future__ import annotations

import datetime
import re
import threading
from collections.abc import Mapping
from typing import Any

from persona_test.core.errors import ModelError
from persona_test.core.messages import Messages, text_of

# Some templates print today's date, which would change the replies behind an unchanged cache key.
_TEMPLATE_DATE = datetime.datetime(2025, 1, 1)
_CHANNELS = ("<|channel|>", "<|message|>", "<|start|>", "<|end|>")
_TODAY = re.compile(r"""strftime_now\(\s*([\"'])(.*?)\1\s*\)""")


class ChatFormat:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        template = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self._template = _TODAY.sub(lambda call: call[1] + _TEMPLATE_DATE.strftime(call[2]) + call[1], template)
        self._lock = threading.Lock()
        self._forms: dict[str, list[tuple[int, ...]]] = {}
        special = {index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        control = {index: text for index, text in special.items() if "think" not in text.lower() and len(text) > 1}
        self._control_tokens = frozenset(control)
        self._control = re.compile("|".join(map(re.escape, control.values())) or "(?!)")
        # The marks around reasoning and channels stay in a reply, so that the reasoning can be told from the answer.
        self._has_channels = "<|channel|>" in control.values()
        self._hidden = frozenset(at for at, text in control.items() if not (self._has_channels and text in _CHANNELS))
        self._start = self._start_tokens()
        self._takes_system = self._shows_system_message()
        # Without a template nothing tells the model to end its turn.
        self.stops: tuple[str, ...] = () if self._template else ("\nUser:",)

    def encode(self, messages: Messages, *, reasoning: bool = True) -> list[int]:
        """The prompt's tokens. A last message from the assistant is a prefill, which the model continues."""
        turns = [self._turn(message) for message in messages]
        prefill = turns.pop()["content"] if turns and turns[-1]["role"] == "assistant" else ""
        if not turns:
            raise ModelError("A prompt needs a message from the user or the system.")
        text = self._render_leniently(turns, reasoning and not prefill)
        if not self._template:
            return self._start + self._tokenize(f"{text} {prefill}" if prefill else text)
        if prefill or not reasoning:
            text += self._skip_reasoning(text)
        # A template writes the start token if its model wants one, so the tokenizer adds none.
        tokens = self._tokenize(text + prefill)
        while self._start and tokens[: 2 * len(self._start)] == 2 * self._start:
            del tokens[: len(self._start)]
        return tokens

    def decode(self, tokens: list[int]) -> str:
        shown = [token for token in tokens if token not in self._hidden]
        with self._lock:
            return self._tokenizer.decode(shown, clean_up_tokenization_spaces=False)

    def forms(self, label: str) -> list[tuple[int, ...]]:
        """The ways to start a reply with the label: as it is, and after a space."""
        if label not in self._forms:
            if not label.strip():
                raise ModelError("A label to score cannot be empty.")
            self._forms[label] = list(dict.fromkeys(self._continuation(text) for text in (label, " " + label.lstrip())))
        return self._forms[label]

    def end_of_turn(self) -> int | None:
        """The control token with which the template ends the assistant's turn. Fine-tunes often leave it undeclared."""
        mark = "a reply"
        try:
            text = self._render([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": mark}], None)
        except Exception:
            return None
        after = self._tokenize(text.rpartition(mark)[2].strip()) if mark in text else []
        return after[0] if after and after[0] in self._control_tokens else None

    def _skip_reasoning(self, prompt: str) -> str:
        """Some templates open the reasoning, or a message's header, whatever they are told."""
        if prompt.rstrip().endswith("<think>"):
            return "\n</think>\n\n"
        return "<|channel|>final<|message|>" if self._has_channels and prompt.endswith("assistant") else ""

    def _continuation(self, text: str) -> tuple[int, ...]:
        # SentencePiece puts a space before a text's first word, so the label is encoded after something else.
        anchor, joined = self._tokenize("a\n"), self._tokenize("a\n" + text)
        return tuple(joined[len(anchor) :] if joined[: len(anchor)] == anchor else self._tokenize(text))

    def _tokenize(self, text: str) -> list[int]:
        with self._lock:
            return self._tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _turn(self, message: Mapping[str, object]) -> dict[str, str]:
        """Breaks up control tokens with a zero-width space, so that a message cannot end its own turn."""
        content, role = message["content"], str(message["role"])
        if not (isinstance(content, str) or (isinstance(content, list) and all("text" in part for part in content))):
            raise ModelError("A local model takes only text as a message's content. Serve it with llama.cpp or vLLM.")
        readable = text_of(message).encode(errors="replace").decode()
        text = self._control.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", readable)
        return {"role": "system" if role == "developer" else role, "content": text}

    def _start_tokens(self) -> list[int]:
        start = self._tokenizer.bos_token_id
        return [start] if start is not None and self._tokenizer.encode("a")[:1] == [start] else []

    def _shows_system_message(self) -> bool:
        mark = "7c1e-system-mark"
        try:
            text = self._render([{"role": "system", "content": mark}, {"role": "user", "content": "Hi"}], True)
        except Exception:
            return False
        return text.count(mark) == 1

    def _render_leniently(self, turns: list[dict[str, str]], reasoning: bool) -> str:
        """Renders the turns as given if the template shows them all, and otherwise as strictly alternating turns."""
        systems = [turn["content"] for turn in turns if turn["role"] == "system"]
        if self._takes_system or not systems:
            try:
                text = self._render(turns, reasoning)
                if all(system.strip() in text for system in systems):
                    return text
            except Exception:
                pass
        try:
            return self._render(_alternating(turns, keep_system=self._takes_system), reasoning)
        except Exception as error:
            raise ModelError(f"The model's chat template rejected the messages: {error}") from None

    def _render(self, turns: list[dict[str, str]], reasoning: bool | None) -> str:
        """With `reasoning` None, the text does not open a reply."""
        if not self._template:
            return "".join(f"{turn['role'].capitalize()}: {turn['content']}\n" for turn in turns) + "Assistant:"
        return self._tokenizer.apply_chat_template(
            turns,
            tokenize=False,
            add_generation_prompt=reasoning is not None,
            chat_template=self._template,
            **({} if reasoning else {"enable_thinking": False}),
        )


def _alternating(turns: list[dict[str, str]], *, keep_system: bool) -> list[dict[str, str]]:
    """At most one system message, then the user and the assistant in turn, starting with the user."""
    system = turns[:1] if keep_system and turns[0]["role"] == "system" and len(turns) > 1 else []
    merged: list[dict[str, str]] = []
    for turn in turns[len(system) :]:
        role = "assistant" if turn["role"] == "assistant" else "user"
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += "\n\n" + turn["content"]
        else:
            merged.append({"role": role, "content": turn["content"]})
    if merged[0]["role"] == "assistant":
        merged.insert(0, {"role": "user", "content": ""})
    return system + merged
