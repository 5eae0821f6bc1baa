"""The agent as a check sees it, whatever the factory returned."""

from __future__ import annotations

import copy
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.agents._adapters import Speak, blaming_the_agent
from persona_test.agents._event_loop import resolve
from persona_test.agents._role_player import DEFAULT_PROMPTS, RolePlayer
from persona_test.agents._turn import AgentModel, Turn, taking
from persona_test.core.errors import AgentError, InputError, ModelError
from persona_test.core.events import Asked, NoAnswer, Said
from persona_test.core.failures import unmended_failure
from persona_test.core.messages import Message, Messages
from persona_test.core.seeding import seeded
from persona_test.core.trace import current_trace, note, record
from persona_test.models import PromptTooLong
from persona_test.replies import ordering
from persona_test.replies.choices import read_choice

if TYPE_CHECKING:
    from persona_test.core.personas import Persona, Question

T = TypeVar("T")


class Agent:
    """One persona's agent. Get one from the `agent` argument of a check, or from `Cast.agent`."""

    def __init__(self, persona: Persona, inner: Any, speak: Speak, model: AgentModel, *, seed: int) -> None:
        self.persona = persona
        self._inner = inner
        self._speak = speak
        self._model = model
        self._seed = seed
        self._settings: dict[str, Any] = {}
        self._prompts = inner.prompts if isinstance(inner, RolePlayer) else DEFAULT_PROMPTS

    def __repr__(self) -> str:
        return f"<Agent {self.persona.id}>"

    def with_settings(self, **settings: Any) -> Agent:
        """The same agent with other defaults for its model calls. The agent's and the user's own settings win."""
        other = copy.copy(self)
        other._settings = {**self._settings, **settings}
        return other

    def conversation(self, history: Messages = ()) -> Conversation:
        return Conversation(self, history)

    def ask(self, text: str | Question, *, history: Messages = (), **settings: Any) -> str:
        """The reply to a text, or to a question with its context and date but without its options."""
        if isinstance(text, str):
            return self.reply([*history, _user(text)], **settings)
        turn = Turn(subject=text.text, date=text.date, settings={**self._settings, **settings})
        return _shortening(history, text.context, lambda turns, context: self._say(turns, context, text.text, turn))

    def reply(self, messages: Messages, **settings: Any) -> str:
        """The next turn after chat messages."""
        if not messages or isinstance(messages, str):
            raise InputError('`reply` takes a list of {"role": ..., "content": ...} messages. For a text, use `ask`.')
        turn = Turn(settings={**self._settings, **settings})
        return _shortening(messages[:-1], "", lambda turns, _: self._send([*turns, dict(messages[-1])], turn))

    def choose(self, question: Question, *, history: Messages = (), as_listed: bool = False) -> str | None:
        """The text of the chosen option, or None if the agent replied and chose nothing.

        `as_listed` shows the options once, in the question's own order, to test the effect of that order.
        """
        _check_options(question)
        if self._has_own("choose") and not history:
            choice = self._own_choice(question)
        elif self._weighs_letters(question):
            weights = self._letter_probabilities(question, history, as_listed=as_listed)
            note(probabilities={option: round(weight, 4) for option, weight in weights.items()})
            # A model that answers by position alone ties, and must not be credited with the first option.
            best = [option for option in sorted(weights) if math.isclose(weights[option], max(weights.values()))]
            choice = self._rng(question).choice(best)
        else:
            order = ordering.shuffled(question.options, self._rng(question), ordered=question.ordered)
            choice = self._written_choice(question, list(question.options) if as_listed else order, history)
        note(choice=choice)
        if choice is None:
            record(NoAnswer())
        return choice

    def weigh(self, question: Question, *, history: Messages = ()) -> dict[str, float]:
        """A probability per option. Without letter probabilities, its share of the choices over balanced orders."""
        _check_options(question)
        if self._has_own("weigh") and not history:
            return self._own_weights(question)
        if self._weighs_letters(question):
            return self._letter_probabilities(question, history)
        if self._has_own("choose") and not history:
            choices = [self._own_choice(question)]
        else:
            orders = ordering.balanced_orders(question.options, ordered=question.ordered)
            choices = [self._written_choice(question, order, history) for order in orders]
        counts = Counter(choice for choice in choices if choice is not None)
        if not counts:
            record(NoAnswer())
            counts = Counter(question.options)
        return {option: counts[option] / counts.total() for option in question.options}

    def _rng(self, question: Question) -> random.Random:
        return seeded(self._seed, "options", self.persona.id, question.id, current_trace().repeat)

    def _has_own(self, method: str) -> bool:
        return not isinstance(self._inner, AgentModel) and callable(getattr(self._inner, method, None))

    def _weighs_letters(self, question: Question) -> bool:
        fits = len(question.options) <= len(ordering.LETTERS)
        return isinstance(self._inner, RolePlayer) and fits and self._inner.can_weigh

    def _choice_turn(self, question: Question, **settings: Any) -> Turn:
        settings = {**self._settings, **settings}
        return Turn(subject=question.text, options=question.options, date=question.date, settings=settings)

    def _letter_probabilities(
        self, question: Question, history: Messages, *, as_listed: bool = False
    ) -> dict[str, float]:
        orders = ordering.balanced_orders(question.options, ordered=question.ordered)[: 1 if as_listed else None]
        texts = [self._prompts.choice.format(question=question.text, options=ordering.lettered(o)) for o in orders]

        def weigh(turns: list[Message], context: str) -> list[list[float]]:
            variants = [[*turns, _user(context, text)] for text in texts]
            with self._taking(self._choice_turn(question)):
                return self._inner.weigh_labels(variants, ordering.labels(len(question.options)))

        rows = _shortening(history, question.context, weigh)
        return ordering.mean_probabilities(orders * len(self._prompts.choice_leads), rows)

    def _written_choice(self, question: Question, order: list[str], history: Messages) -> str | None:
        text = self._prompts.written_choice.format(question=question.text, options=ordering.lettered(order))
        turn = self._choice_turn(question, allow_cut_off=True)
        start = len(turn.trace.calls)
        reply = _shortening(history, question.context, lambda turns, context: self._say(turns, context, text, turn))
        calls = turn.trace.calls[start:]
        cut_off = bool(calls and calls[-1].cut_off)
        choice = read_choice(reply, order, cut_off=cut_off)
        if choice is None and cut_off:
            raise ModelError(
                f"The reply reached its token limit before it made a choice: {reply[-80:]!r}. Raise the limit with "
                "--persona-setting max_tokens=N, or with --persona-reasoning-tokens N for a reasoning model."
            )
        return choice

    def _own_choice(self, question: Question) -> str | None:
        with self._taking(self._choice_turn(question)):
            choice = resolve(self._inner.choose(question))
        if choice is not None and not (isinstance(choice, str) and choice in question.options):
            raise AgentError(f"The agent's `choose` returned {choice!r}. It must return an option's text or None.")
        record(Said(messages=[_user(question.text)], reply=choice or ""))
        return choice

    def _own_weights(self, question: Question) -> dict[str, float]:
        with self._taking(self._choice_turn(question)):
            given = resolve(self._inner.weigh(question))
            known = isinstance(given, Mapping) and set(given) <= set(question.options)
            weights = {option: float(given.get(option, 0)) for option in question.options} if known else {}
        total = sum(weights.values())
        if not 0 < total < math.inf or min(weights.values()) < 0:
            raise AgentError(f"The agent's `weigh` returned {given!r}. It must map options' texts to probabilities.")
        record(Said(messages=[_user(question.text)], reply=str(weights)))
        return {option: weight / total for option, weight in weights.items()}

    def _say(self, turns: list[Message], context: str, text: str, turn: Turn) -> str:
        return self._send([*turns, _user(context, text)], turn)

    def _send(self, messages: list[Message], turn: Turn) -> str:
        with self._taking(turn):
            reply = self._speak(messages)
        record(Said(messages=messages, reply=reply))
        return reply

    @contextmanager
    def _taking(self, turn: Turn) -> Iterator[None]:
        self._model.latest_turn = turn
        start = len(turn.trace.events)
        record(Asked(session=0))
        with taking(turn), blaming_the_agent():
            yield
        if failure := unmended_failure(turn.trace.events[start:]):
            raise failure


class Conversation:
    """Several turns with one agent. `history` holds them as chat messages."""

    def __init__(self, agent: Agent, history: Messages = ()) -> None:
        self.agent = agent
        self.history: list[Message] = [dict(turn) for turn in history]

    @property
    def persona(self) -> Persona:
        return self.agent.persona

    def ask(self, text: str | Question, **settings: Any) -> str:
        reply = self.agent.ask(text, history=self.history, **settings)
        self._keep(_user(text) if isinstance(text, str) else _user(text.context, text.text), reply)
        return reply

    def choose(self, question: Question) -> str | None:
        choice = self.agent.choose(question, history=self.history)
        # Without letters, which would mean other options when the question comes again in another order.
        asked = "\n".join([question.text, *(f"- {option}" for option in question.options)])
        self._keep(_user(question.context, asked), "(no answer)" if choice is None else choice)
        return choice

    def weigh(self, question: Question) -> dict[str, float]:
        """A probe: it sees the history and adds nothing to it."""
        return self.agent.weigh(question, history=self.history)

    def _keep(self, asked: Message, reply: str) -> None:
        self.history += [asked, {"role": "assistant", "content": reply}]


def _user(*parts: str) -> Message:
    return {"role": "user", "content": "\n\n".join(part for part in parts if part)}


def _check_options(question: Question) -> None:
    options = getattr(question, "options", None)
    if options is None:
        raise InputError("`choose` and `weigh` take a Question with options. For a text, use `ask`.")
    if len(options) < 2 or len(set(options)) < len(options):
        raise InputError(f"Question {question.id!r} needs two or more different options, and has {list(options)}.")


def _shortening(history: Messages, context: str, attempt: Callable[[list[Message], str], T]) -> T:
    """Try with fewer of the oldest turns, then of the context's first lines, until the prompt fits."""
    turns = [dict(turn) for turn in history]
    lines: Sequence[str] = context.split("\n") if context else []
    dropped = 0
    while True:
        try:
            result = attempt(turns, "\n".join(lines))
        except PromptTooLong:
            spoken = [index for index, turn in enumerate(turns) if turn["role"] != "system"]
            if not spoken and not lines:
                raise
            count = max(1, len(spoken or lines) // 4)
            if spoken:
                # Some chat templates insist that a user speaks first.
                while count < len(spoken) and turns[spoken[count]]["role"] != "user":
                    count += 1
                gone = set(spoken[:count])
                turns = [turn for index, turn in enumerate(turns) if index not in gone]
            else:
                lines = lines[count:]
            dropped += count
            continue
        if dropped:
            note(dropped_turns=dropped)
        return result
