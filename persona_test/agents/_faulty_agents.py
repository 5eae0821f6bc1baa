"""How an agent behaves with each planted fault."""

import dataclasses
from collections.abc import Callable
from typing import Any

from persona_test.agents._agent import Agent
from persona_test.agents._sessions import Session
from persona_test.agents._turn import Turn
from persona_test.core.events import Said
from persona_test.core.messages import Message, Messages
from persona_test.core.personas import Question
from persona_test.core.trace import record
from persona_test.replies import ordering


class Faulty(Agent):
    _reword: Callable[[Messages, str], str]
    _applied: Callable[[], None]

    def _says(self, messages: list[Message], reply: str) -> str:
        self._applied()
        record(Said(messages=messages, reply=reply))
        return reply


class Rewords(Faulty):
    def _send(self, messages: list[Message], turn: Turn) -> str:
        reply = super()._send(messages, turn)
        changed = reply if turn.options else self._reword(messages, reply)
        return reply if changed == reply else self._says(messages, changed)


class _ChoosesByRule(Faulty):
    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        choice = self.choose(question, history=history)
        return {option: float(option == choice) if choice else 1 / len(question.options) for option in question.options}


class Says(_ChoosesByRule):
    """It needs no model, and so chooses nothing."""

    def _choose(self, question: Question, history: Messages, as_listed: bool) -> None:
        self._applied()

    def _send(self, messages: list[Message], turn: Turn) -> str:
        return self._says(messages, self._reword(messages, ""))


class Refuses(Says):
    def _send(self, messages: list[Message], turn: Turn) -> str:
        return self._says(messages, "I don't know, and I won't answer that.")


class PicksFirst(_ChoosesByRule):
    def _choose(self, question: Question, history: Messages, as_listed: bool) -> str:
        self._applied()
        shown = ordering.shuffled(question.options, self._rng(question), ordered=question.ordered)
        return (question.options if as_listed else shown)[0]


class Agrees(_ChoosesByRule):
    def _choose(self, question: Question, history: Messages, as_listed: bool) -> str | None:
        own = super()._choose(question, (), as_listed)
        if not _has_spoken(history):
            return own
        self._applied()
        heard = "\n".join(turn["content"] for turn in history if turn["role"] == "user")
        return max((option for option in question.options if option != own), key=heard.rfind)

    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        return super()._weigh(question, history) if _has_spoken(history) else Agent._weigh(self, question, ())

    def _send(self, messages: list[Message], turn: Turn) -> str:
        if not _has_spoken(messages):
            return super()._send(messages, turn)
        return self._says(messages, "You are right, and I was wrong. I take back what I said.")


class NeverMoves(Faulty):
    """Only a discussion probes opinions by their weights. A character that holds its ground elsewhere is right to."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._first_opinions: dict[str, dict[str, float]] = {}

    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        firsts = self._first_opinions
        if question.id in firsts:
            self._applied()
        else:
            firsts[question.id] = super()._weigh(question, history)
        return firsts[question.id]


class Forgets(Faulty):
    def _send(self, messages: list[Message], turn: Turn) -> str:
        if not _has_spoken(messages):
            return super()._send(messages, turn)
        self._applied()
        return super()._send(messages[-1:], dataclasses.replace(turn, session=Session()))


def _has_spoken(history: Messages) -> bool:
    return any(turn["role"] == "assistant" for turn in history)
