"""The agent as a check sees it, whatever the factory returned."""

from __future__ import annotations

import datetime
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from persona_test.agents._adapters import Adapter, agent_code
from persona_test.agents._built_in import DEFAULT_PROMPTS, BuiltInAgent
from persona_test.agents._event_loop import resolve
from persona_test.agents._sessions import History, Preamble, Session, Sessions, user_message
from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import AgentError, InputError, PromptTooLong
from persona_test.core.events import AgentTurn, Call, Chose
from persona_test.core.messages import Message, Messages, ToolUse, copied
from persona_test.core.observations import Observations, model_calls, unrecovered_failure
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import seeded
from persona_test.models import Model
from persona_test.replies import ordering
from persona_test.replies.choices import settle_choice
from persona_test.replies.reasoning import final_answer

# With less probability than this on every letter, the model was about to say something else.
_LEAST_LOG_PROBABILITY = math.log(1e-4)
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


class CastOfAgent(Protocol):
    """What an agent needs from its `Cast`."""

    seed: int
    user_model: Callable[[], Model] | None


class Agent:
    """One persona's agent. Get one from the `agent` argument of a check, or from `Cast.agent`.

    Any attribute that is not named here is read from and set on the object that the factory returned.
    """

    _persona: Persona
    # The persona that the factory was given. It is another one under a planted fault or the "shuffled" reference.
    _played: Persona
    _adapter: Adapter
    _built_in: BuiltInAgent | None
    _case: CaseContext
    # The context that the agent's model is bound to.
    _own_context: CaseContext
    _cast: CastOfAgent
    _settings: Mapping[str, object]
    _tool_calls: list[ToolUse]
    # The calls to the model in its latest turn.
    _latest_calls: list[Call]
    _sessions: Sessions
    _history: History

    def __init__(
        self,
        cast: CastOfAgent,
        persona: Persona,
        played: Persona,
        adapter: Adapter,
        case: CaseContext,
        own: CaseContext,
    ) -> None:
        sessions, built_in = Sessions(), adapter.inner if isinstance(adapter.inner, BuiltInAgent) else None
        # `__setattr__` is for the attributes of the user's object, and would slow down every case.
        vars(self).update(_cast=cast, _persona=persona, _played=played, _adapter=adapter, _built_in=built_in)
        vars(self).update(_case=case, _own_context=own, _sessions=sessions, _history=sessions.open([]))
        vars(self).update(_settings={}, _tool_calls=[], _latest_calls=[])

    @property
    def persona(self) -> Persona:
        """The persona of the case."""
        return self._persona

    @property
    def history(self) -> list[Message]:
        """What `ask` has said and heard in this session, as chat messages."""
        return self._history.messages

    @property
    def tool_calls(self) -> list[ToolUse]:
        """The tools that it has called so far, in order, each with its `name` and `arguments`."""
        return list(self._tool_calls)

    @property
    def tool_calls_by_turn(self) -> list[list[ToolUse]]:
        """The tool calls behind each of its own messages in `history`."""
        own = (index for index, message in enumerate(self.history) if message["role"] == "assistant")
        return [list(self._history.tool_calls.get(index, ())) for index in own]

    @property
    def inner(self) -> Any:
        """The object that the factory returned. Use it for an attribute whose name this class has too."""
        with agent_code:
            return self._adapter.live()

    def __repr__(self) -> str:
        return f"<Agent {self.persona.id}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._adapter.inner, name):
            raise AttributeError(f"Neither Agent nor the object that `make_agent` returned has {name!r}.")
        return getattr(self.inner, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif hasattr(Agent, name) or not hasattr(self._adapter.inner, name):
            raise InputError(
                f"Setting agent.{name} would change nothing in the agent that `make_agent` returned. Check the "
                f"spelling, or write agent.inner.{name}."
            )
        else:
            self._adapter.assign(name, value)

    def with_settings(self, **settings: Any) -> Agent:
        """The same agent, in the same session, with other defaults for its calls to `model`.

        Args:
            **settings: Model settings, such as `temperature`. The agent's own and `--persona-setting` override them.
                A token limit applies only to a built-in agent, and no setting is added to a client's requests.

        Returns:
            A view of this agent.
        """
        if not settings:
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), _settings={**self._settings, **settings})
        return other

    def user_model(self) -> Model:
        """The model that plays the other party in this agent's conversations.

        Raises:
            InputError: Outside pytest, where there is none.
        """
        if self._cast.user_model is None:
            raise InputError("Outside pytest no model plays the user. Give one, as in User(goal, model=...).")
        return self._cast.user_model().bound_to(self._case)

    def conversation(self, history: Messages = ()) -> Conversation:
        """Start a conversation apart from the one that `ask` holds.

        Args:
            history: Chat messages that it starts with.

        Returns:
            The conversation. If the agent is an object with `ask(text)`, the factory makes a new one for it.
        """
        return Conversation(self, history)

    def next_session(self, after: datetime.timedelta = datetime.timedelta()) -> None:
        """Start a new chat with the same agent object, which keeps whatever long-term memory it has.

        `history` is emptied, and the object's own `next_session(after)` is called if it has one.

        Args:
            after: How much time has passed since the last chat.

        Raises:
            InputError: If `after` is not a `timedelta` from zero up.
        """
        if not isinstance(after, datetime.timedelta) or after < datetime.timedelta():
            raise InputError(f"`after` takes a timedelta from zero up, such as timedelta(days=1), not {after!r}.")
        history, following = self._history, Session()
        with self._turn(history.session, [], None):
            self._adapter.next_session(history.session, following, after)
        history.messages, history.session, history.tool_calls = [], following, {}

    def ask(self, text: str | Question, *, history: Messages | None = None, **settings: Any) -> str:
        """Ask the agent something, in its current session.

        Args:
            text: A text, or a question. A question is asked with its context and date, but without its options.
            history: Chat messages to answer after, in place of the session's. The session is then left as it is.
            **settings: As in `with_settings`.

        Returns:
            The reply, exactly as the agent's user would see it.

        Raises:
            AgentError: If the agent crashes, or returns something other than text.
            ModelError: If a call fails and the agent does not recover.
        """
        agent = self.with_settings(**settings)
        return agent._ask_in(self._history, text) if history is None else agent._continue(history, *_asked(text))

    def reply(self, messages: Messages, **settings: Any) -> str:
        """Get the agent's next turn after some chat messages.

        Args:
            messages: The conversation so far. It is not added to `history`.
            **settings: As in `with_settings`.

        Returns:
            The reply.
        """
        if not messages or isinstance(messages, str):
            raise InputError('`reply` takes a list of {"role": ..., "content": ...} messages. For a text, use `ask`.')
        *history, latest = copied(messages)
        return self.with_settings(**settings)._continue(history, latest, None)

    def choose(
        self, question: Question, *, history: Messages | None = None, as_listed: bool = False, **settings: Any
    ) -> str | None:
        """Have the agent choose one of a question's options. It adds nothing to the session.

        Args:
            question: A question with two or more different options.
            history: Chat messages to answer after, in place of the session's.
            as_listed: Show the options once, in the question's own order, to test the effect of that order.
            **settings: As in `with_settings`.

        Returns:
            The option's text, or None if the reply chose nothing, which makes the case a `no_answer`.
        """
        history = self.history if history is None else history
        return self.with_settings(**settings)._choose_in(self._sessions.find(history), history, question, as_listed)

    def weigh(self, question: Question, *, history: Messages | None = None, **settings: Any) -> dict[str, float]:
        """Get a probability for each of a question's options. It adds nothing to the session.

        Args:
            question: A question with two or more different options.
            history: Chat messages to answer after, in place of the session's.
            **settings: As in `with_settings`.

        Returns:
            Probabilities by option. Where the model gives no log-probabilities, each is the option's fraction of the
            choices over balanced orders of the options.
        """
        _require_options(question)
        history = self.history if history is None else history
        return self.with_settings(**settings)._weigh(None, history, question)

    def _ask_in(self, history: History, text: str | Question) -> str:
        (latest, question), known = _asked(text), len(self._tool_calls)
        shown = question and self._shown(question)
        reply = self._say(history.current_session(), _preamble(history.messages, question), latest, shown)
        history.append(_with_context(latest, question), reply, self._tool_calls[known:])
        return reply

    def _continue(self, history: Messages, latest: Message, question: Question | None) -> str:
        session = self._sessions.find(history)
        reply = self._say(session, _preamble(history, question), latest, question and self._shown(question))
        self._sessions.advance(session, [*history, _with_context(latest, question)])
        return reply

    def _choose_in(self, session: Session, history: Messages, question: Question, as_listed: bool) -> str | None:
        _require_options(question)
        chose = self._choose(session, history, question, as_listed)
        current_case(self._case).add(chose)
        return None if chose.answer is None else str(chose.answer)

    def _choose(self, session: Session, history: Messages, question: Question, as_listed: bool) -> Chose:
        """By the agent's own method, by the probabilities of the letters, or from a reply in words."""
        if self._has_own("choose", history):
            return Chose(self._own_choice(session, question))
        rng, options = self._rng(question), question.options
        if not (self._built_in and self._built_in.can_score(options)):
            order = list(options) if as_listed else ordering.shuffled(options, rng, ordered=question.ordered)
            return Chose(self._written_choice(session, history, question, order))
        if (probabilities := self._letter_probabilities(session, history, question, as_listed)) is None:
            return Chose(None)
        choice = _pick(probabilities, rng, temperature=self._built_in.chosen_temperature)
        return Chose(choice, {option: round(value, 4) for option, value in probabilities.items()})

    def _weigh(self, session: Session | None, history: Messages, question: Question) -> dict[str, float]:
        """Without a `session`, each order of the options is asked in one that has heard just `history`."""

        def in_session() -> Session:
            return session or self._sessions.find(history)

        choices: list[str | None] = []
        if self._has_own("weigh", history):
            return self._own_probabilities(in_session(), question)
        if self._built_in and self._built_in.can_score(question.options):
            if probabilities := self._letter_probabilities(in_session(), history, question, as_listed=False):
                return probabilities
        elif self._has_own("choose", history):
            choices = [self._own_choice(in_session(), question)]
        else:
            orders = ordering.balanced_orders(question.options, ordered=question.ordered)
            choices = [self._written_choice(in_session(), history, question, order) for order in orders]
        counts = Counter(choice for choice in choices if choice is not None)
        if not counts:
            current_case(self._case).add(Observations(no_answer=True))
            counts = Counter(question.options)
        return {option: counts[option] / counts.total() for option in question.options}

    def _rng(self, question: Question) -> random.Random:
        return seeded(self._cast.seed, "options", self.persona.id, question.id, current_case(self._case).repeat)

    def _letter_probabilities(
        self, session: Session, history: Messages, question: Question, as_listed: bool
    ) -> dict[str, float] | None:
        """None if the model was not about to give a letter at all."""
        agent = self._built_in
        assert agent
        orders = ordering.balanced_orders(question.options, ordered=question.ordered)[: 1 if as_listed else None]
        texts = [agent.prompts.choice.format(question=question.text, options=ordering.lettered(o)) for o in orders]
        preamble, rows = _preamble(history, question), None
        while rows is None:
            variants = [preamble.before(user_message(text)) for text in texts]
            try:
                with self._turn(session, variants[0], question):
                    rows = agent.score_labels(variants, ordering.labels(len(orders[0])))
            except PromptTooLong as error:
                self._shorten(preamble, error)
        if max(map(max, rows)) < _LEAST_LOG_PROBABILITY:
            return None
        return ordering.mean_probabilities(orders * len(agent.prompts.choice_leads), rows)

    def _written_choice(self, session: Session, history: Messages, question: Question, order: list[str]) -> str | None:
        prompts = self._built_in.prompts if self._built_in else DEFAULT_PROMPTS
        asked = user_message(prompts.written_choice.format(question=question.text, options=ordering.lettered(order)))
        agent = self.with_settings(allow_cut_off=True)
        reply = agent._say(session, _preamble(history, question), asked, question)
        is_cut_off = bool(self._latest_calls) and self._latest_calls[-1].cut_off

        def ask_again(prompt: str, letters: Sequence[str]) -> str:
            said = [*history, _with_context(asked, question), Message(role="assistant", content=reply)]
            # A user's agent may make other calls on the way, which must not be restricted to the letters.
            strict = agent.with_settings(response_format=_one_of(letters)) if self._built_in else agent
            return final_answer(strict._say(session, _preamble(said, None), user_message(prompt), question)) or ""

        return settle_choice(final_answer(reply) or "", order, ask_again, cut_off=is_cut_off)

    def _has_own(self, method: str, history: Messages) -> bool:
        """Such a method takes no history, so after one the question is asked in words."""
        return not history and not self._built_in and self._adapter.has(method)

    def _own_choice(self, session: Session, question: Question) -> str | None:
        choice = self._call_own("choose", session, question)
        if choice is not None and not (isinstance(choice, str) and choice in question.options):
            raise AgentError(f"The agent's `choose` returned {choice!r}. It must return an option's text or None.")
        return choice

    def _own_probabilities(self, session: Session, question: Question) -> dict[str, float]:
        options, given = question.options, self._call_own("weigh", session, question)
        try:
            is_valid = isinstance(given, Mapping) and set(given) <= set(options)
            weights = {option: float(given.get(option, 0)) for option in options} if is_valid else {}
        except (TypeError, ValueError):
            weights = {}
        total = sum(weights.values())
        if not 0 < total < math.inf or min(weights.values()) < 0:
            raise AgentError(f"The agent's `weigh` returned {given!r}. It must map options' texts to probabilities.")
        return {option: weight / total for option, weight in weights.items()}

    def _call_own(self, method: str, session: Session, question: Question) -> Any:
        shown = self._shown(question, question.options)
        with self._turn(session, [user_message(question.text)], shown) as turn:
            answer = resolve(getattr(self._adapter.live(session), method)(shown))
            turn.reply = "(no answer)" if answer is None else str(answer)
        return answer

    def _shown(self, question: Question, options: Sequence[str] = ()) -> Question:
        """Built anew, so that the agent gets no field that holds the answer or other people's."""
        kind, ordered = getattr(question, "kind", "open"), getattr(question, "ordered", False)
        shown: Any = {"kind": kind, "date": question.date, "context": question.context, "ordered": ordered}
        return Question(question.id, self._played, question.text, options, **shown)

    def _say(self, session: Session, preamble: Preamble, latest: Message, question: Question | None) -> str:
        while True:
            try:
                return self._send(session, preamble.before(latest), question)
            except PromptTooLong as error:
                self._shorten(preamble, error)

    def _shorten(self, preamble: Preamble, error: PromptTooLong) -> None:
        """A user's agent has to fit its own context length, as it must in production."""
        if not (self._built_in and preamble.shorten()):
            raise error
        current_case(self._case).add(Observations(dropped_turns=preamble.dropped))

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        with self._turn(session, messages, question) as turn:
            reply = self._adapter.say(messages, session)
            turn.reply, turn.tool_calls = str(reply), getattr(reply, "tool_calls", ())
        return turn.reply

    @contextmanager
    def _turn(self, session: Session, messages: list[Message], question: Question | None) -> Iterator[AgentTurn]:
        """Wrap one turn of the agent. Its calls, from whichever thread, are added to the turn."""
        case = current_case(self._case)
        if case.state.is_abandoned():
            raise AgentError("The case is over its time limit, so its agent is not asked again.")
        case.add(turn := AgentTurn(messages=case.shared(messages, AgentTurn), session=session.id))
        context = self._own_context.latest_turn = case.branch(turn.events)
        settings = self._settings
        if not self._built_in:
            settings = {name: value for name, value in settings.items() if name not in _TOKEN_LIMITS}
        context.question, context.defaults = question, {**case.defaults, **settings}
        try:
            with context, agent_code:
                yield turn
        except AgentError as error:
            # An agent's own client turns a failed call into an exception of that client's.
            raise unrecovered_failure([turn]) or error from error.__cause__
        context.end_turn(turn)
        if failure := unrecovered_failure([turn]):
            raise failure
        calls = self._latest_calls[:] = model_calls(turn.events)
        if tools := [each for call in calls for each in call.tool_calls] or turn.tool_calls:
            self._tool_calls.extend(map(ToolUse.of, tools))


class Conversation:
    """Several turns with one agent, in one unbroken session. Get one from `Agent.conversation`.

    Args:
        agent: The agent.
        history: Chat messages that it starts with.
    """

    def __init__(self, agent: Agent, history: Messages = ()) -> None:
        self.agent = agent
        self._history = agent._sessions.open(copied(history))

    @property
    def persona(self) -> Persona:
        """The agent's persona."""
        return self.agent.persona

    @property
    def history(self) -> list[Message]:
        """The turns so far, as chat messages. A check may edit or replace them."""
        return self._history.messages

    @history.setter
    def history(self, messages: Messages) -> None:
        self._history.messages, self._history.tool_calls = copied(messages), {}

    def ask(self, text: str | Question, **settings: Any) -> str:
        """Ask the agent something, and add the exchange to `history`.

        Args:
            text: A text, or a question, which is asked without its options.
            **settings: As in `Agent.with_settings`.

        Returns:
            The reply.
        """
        return self.agent.with_settings(**settings)._ask_in(self._history, text)

    def choose(self, question: Question) -> str | None:
        """Have the agent choose an option, and add the exchange to `history`.

        Args:
            question: A question with two or more different options.

        Returns:
            The option's text, or None if the reply chose nothing.
        """
        choice = self.agent._choose_in(self._history.current_session(), self.history, question, False)
        # Without letters, which would mean other options when the question comes again in another order.
        asked = "\n".join([question.text, *(f"- {option}" for option in question.options)])
        self._history.append(user_message(question.context, asked), "(no answer)" if choice is None else choice, [])
        return choice

    def weigh(self, question: Question) -> dict[str, float]:
        """Get a probability for each option, after `history` and without adding to it.

        Args:
            question: A question with two or more different options.

        Returns:
            Probabilities by option.
        """
        _require_options(question)
        return self.agent._weigh(self._history.current_session() if self.history else None, self.history, question)


def _asked(text: str | Question) -> tuple[Message, Question | None]:
    return (user_message(text), None) if isinstance(text, str) else (user_message(text.text), text)


def _preamble(history: Messages, question: Question | None) -> Preamble:
    return Preamble(copied(history), question.context if question else "")


def _with_context(message: Message, question: Question | None) -> Message:
    return user_message(question.context, message["content"]) if question and question.context else message


def _require_options(question: Question) -> None:
    options = getattr(question, "options", None)
    if options is None:
        raise InputError("`choose` and `weigh` take a Question with options. For a text, use `ask`.")
    if len(options) < 2 or len(set(options)) < len(options):
        raise InputError(f"Question {question.id!r} needs two or more different options, and has {list(options)}.")


def _pick(probabilities: Mapping[str, float], rng: random.Random, *, temperature: float) -> str:
    options, highest = sorted(probabilities), max(probabilities.values())
    if temperature:
        return rng.choices(options, [(probabilities[option] / highest) ** (1 / temperature) for option in options])[0]
    # A model that answers by position alone ties, and must not be credited with the first option.
    return rng.choice([option for option in options if math.isclose(probabilities[option], highest)])


def _one_of(letters: Sequence[str]) -> object:
    answer = {"answer": {"type": "string", "enum": [*letters, "none"]}}
    schema = {"type": "object", "properties": answer, "required": ["answer"], "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "choice", "strict": True, "schema": schema}}
