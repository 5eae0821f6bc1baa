"""The three ways to get a choice: the agent's own method, the probabilities of the letters, or a reply in words."""

from __future__ import annotations

import dataclasses
import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from persona_test.agents._adapters import Player
from persona_test.agents._event_loop import resolve
from persona_test.agents._prompts import AgentPrompts
from persona_test.agents._role_player import RolePlayer
from persona_test.agents._sessions import user_message
from persona_test.agents._shortening import shortening
from persona_test.agents._turn import AgentModel, Turn
from persona_test.core.errors import AgentError, InputError
from persona_test.core.events import NoAnswer, Said
from persona_test.core.messages import Message, Messages
from persona_test.core.personas import Persona, Question
from persona_test.core.trace import note, record
from persona_test.replies import ordering
from persona_test.replies.choices import settle_choice

_LEAST_LOG_PROBABILITY = math.log(1e-4)


@dataclass(frozen=True, kw_only=True)
class Asking:
    """One question, put to one agent after one history."""

    question: Question
    history: Messages
    played: Persona
    player: Player
    prompts: AgentPrompts
    new_turn: Callable[[dict[str, object]], Turn]
    taking: Callable[[Turn], AbstractContextManager[None]]
    # Takes a history, a context, the latest message and its turn.
    say: Callable[[Messages, str, Message, Turn], str]

    def __post_init__(self) -> None:
        options = getattr(self.question, "options", None)
        if options is None:
            raise InputError("`choose` and `weigh` take a Question with options. For a text, use `ask`.")
        if len(options) < 2 or len(set(options)) < len(options):
            raise InputError(
                f"Question {self.question.id!r} needs two or more different options, and has {list(options)}."
            )

    def choose(self, rng: random.Random, *, as_listed: bool) -> str | None:
        options, ordered = self.question.options, self.question.ordered
        if self._has_own("choose"):
            return self._own_choice()
        if not self._weighs_letters():
            return self._written_choice(
                list(options) if as_listed else ordering.shuffled(options, rng, ordered=ordered)
            )
        if (weights := self._letter_probabilities(as_listed=as_listed)) is None:
            return None
        note(probabilities={option: round(weight, 4) for option, weight in weights.items()})
        # A model that answers by position alone ties, and must not be credited with the first option.
        return rng.choice(
            [option for option in sorted(weights) if math.isclose(weights[option], max(weights.values()))]
        )

    def weigh(self) -> dict[str, float]:
        options = self.question.options
        if self._has_own("weigh"):
            return self._own_weights()
        choices: list[str | None] = []
        if self._weighs_letters():
            if weights := self._letter_probabilities():
                return weights
        elif self._has_own("choose"):
            choices = [self._own_choice()]
        else:
            orders = ordering.balanced_orders(options, ordered=self.question.ordered)
            choices = [self._written_choice(order) for order in orders]
        counts = Counter(choice for choice in choices if choice is not None)
        if not counts:
            record(NoAnswer())
            counts = Counter(options)
        return {option: counts[option] / counts.total() for option in options}

    def _has_own(self, method: str) -> bool:
        """Such a method takes no history, so after one the question is put in words."""
        inner = self.player.inner
        return not self.history and not isinstance(inner, AgentModel) and callable(getattr(inner, method, None))

    def _weighs_letters(self) -> bool:
        inner, fits = self.player.inner, len(self.question.options) <= len(ordering.LETTERS)
        return isinstance(inner, RolePlayer) and fits and inner.can_weigh

    def _turn(self, **settings: object) -> Turn:
        question = self.question
        turn = self.new_turn(settings)
        return dataclasses.replace(turn, subject=question.text, options=question.options, date=question.date)

    def _letter_probabilities(self, *, as_listed: bool = False) -> dict[str, float] | None:
        """None if the model was not about to give a letter at all."""
        question = self.question
        orders = ordering.balanced_orders(question.options, ordered=question.ordered)[: 1 if as_listed else None]
        texts = [self.prompts.choice.format(question=question.text, options=ordering.lettered(o)) for o in orders]

        def weigh(turns: list[Message], context: str) -> list[list[float]]:
            variants = [[*turns, user_message(context, text)] for text in texts]
            with self.taking(self._turn()):
                return self.player.inner.weigh_labels(variants, ordering.labels(len(question.options)))

        rows = shortening(self.history, question.context, weigh)
        if max(map(max, rows)) < _LEAST_LOG_PROBABILITY:
            return None
        return ordering.mean_probabilities(orders * len(self.prompts.choice_leads), rows)

    def _written_choice(self, order: list[str]) -> str | None:
        text = self.prompts.written_choice.format(question=self.question.text, options=ordering.lettered(order))
        turn = self._turn(allow_cut_off=True)
        start = len(turn.trace.calls)
        reply = self.say(self.history, self.question.context, user_message(text), turn)
        calls = turn.trace.calls[start:]

        def ask_again(prompt: str, letters: Sequence[str]) -> str:
            said: list[Message] = [user_message(self.question.context, text), {"role": "assistant", "content": reply}]
            # A user's agent may make other calls on the way, which must not be held to the letters.
            held = {"response_format": _one_of(letters)} if isinstance(self.player.inner, RolePlayer) else {}
            again = dataclasses.replace(turn, settings={**turn.settings, **held})
            return self.say([*self.history, *said], "", user_message(prompt), again)

        return settle_choice(reply, order, ask_again, cut_off=bool(calls and calls[-1].cut_off))

    def _own_choice(self) -> str | None:
        choice = self._ask_own("choose")
        if choice is not None and not (isinstance(choice, str) and choice in self.question.options):
            raise AgentError(f"The agent's `choose` returned {choice!r}. It must return an option's text or None.")
        record(Said(messages=[user_message(self.question.text)], reply=choice or ""))
        return choice

    def _own_weights(self) -> dict[str, float]:
        options, given = self.question.options, self._ask_own("weigh")
        try:
            known = isinstance(given, Mapping) and set(given) <= set(options)
            weights = {o: float(given.get(o, 0)) for o in options} if isinstance(given, Mapping) and known else {}
        except (TypeError, ValueError):
            weights = {}
        total = sum(weights.values())
        if not 0 < total < math.inf or min(weights.values()) < 0:
            raise AgentError(f"The agent's `weigh` returned {given!r}. It must map options' texts to probabilities.")
        record(Said(messages=[user_message(self.question.text)], reply=str(weights)))
        return {option: weight / total for option, weight in weights.items()}

    def _ask_own(self, method: str) -> object:
        asked = self.question
        # Built anew, so that no field which holds the answer or other people's comes along.
        shown = Question(
            asked.id,
            self.played,
            asked.text,
            asked.options,
            kind=getattr(asked, "kind", "open"),
            date=asked.date,
            context=asked.context,
            ordered=asked.ordered,
        )
        turn = self._turn()
        with self.taking(turn):
            return resolve(getattr(self.player.live(turn.session), method)(shown))


def _one_of(letters: Sequence[str]) -> dict[str, object]:
    answer = {"answer": {"type": "string", "enum": [*letters, "none"]}}
    schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "choice", "strict": True, "schema": schema}}
