"""The agent as a check sees it, whatever the factory returned."""

from __future__ import annotations

import datetime
import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.agents._adapters import Adapter, as_agent_error
from persona_test.agents._built_in import DEFAULT_PROMPTS, BuiltInAgent, shortened_to_fit
from persona_test.agents._event_loop import resolve
from persona_test.agents._sessions import History, Session, Sessions, user_message
from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import AgentError, InputError
from persona_test.core.events import AgentTurn, Call, Chose, NoAnswer
from persona_test.core.messages import Message, Messages, ToolUse, copied
from persona_test.core.observations import flattened, unrecovered_failure
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import seeded
from persona_test.replies import ordering
from persona_test.replies.choices import settle_choice
from persona_test.replies.reasoning import final_answer

if TYPE_CHECKING:
    from persona_test.models import Model

T = TypeVar("T")

# With less probability than this on every letter, the model was about to say something else.
_LEAST_LOG_PROBABILITY = math.log(1e-4)
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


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
    _seed: int
    _user_model: Callable[[], Model] | None
    _settings: Mapping[str, object]
    _tool_calls: list[ToolUse]
    _sessions: Sessions
    _history: History

    def __init__(
        self,
        persona: Persona,
        adapter: Adapter,
        *,
        played: Persona,
        case: CaseContext,
        own_context: CaseContext,
        seed: int,
        user_model: Callable[[], Model] | None,
    ) -> None:
        sessions = Sessions()
        # `__setattr__` is for the attributes of the user's object, and would slow down every case.
        vars(self).update(
            _persona=persona,
            _played=played,
            _adapter=adapter,
            _built_in=adapter.inner if isinstance(adapter.inner, BuiltInAgent) else None,
            _case=case,
            _own_context=own_context,
            _seed=seed,
            _user_model=user_model,
            _settings={},
            _tool_calls=[],
            _sessions=sessions,
            _history=sessions.open([]),
        )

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
        return as_agent_error(self._adapter.live)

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
        other = object.__new__(type(self))
        vars(other).update(vars(self), _settings={**self._settings, **settings})
        return other

    def user_model(self) -> Model:
        """The model that plays the other party in this agent's conversations.

        Raises:
            InputError: Outside pytest, where there is none.
        """
        if self._user_model is None:
            raise InputError("Outside pytest no model plays the user. Give one, as in User(goal, model=...).")
        return self._user_model().bound_to(self._case)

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
        turn = AgentTurn(messages=[], session=history.session.id)
        self._take(turn, lambda: self._adapter.next_session(history.session, following, after), None)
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
        agent = self.with_settings(**settings) if settings else self
        if history is None:
            return agent._ask_in(self._history, text)
        question = None if isinstance(text, str) else text
        return agent._continue(history, user_message(text if isinstance(text, str) else text.text), question)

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
        agent = self.with_settings(**settings) if settings else self
        history = self.history if history is None else history
        return agent._choose_in(self._sessions.find(history), history, question, as_listed)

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
        question = None if isinstance(text, str) else text
        latest = user_message(text if isinstance(text, str) else text.text)
        known = len(self._tool_calls)
        reply = self._say(history.current_session(), history.messages, latest, question, with_options=False)
        history.append(_with_context(latest, question), reply, self._tool_calls[known:])
        return reply

    def _continue(self, history: Messages, latest: Message, question: Question | None) -> str:
        session = self._sessions.find(history)
        reply = self._say(session, history, latest, question, with_options=False)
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
            current_case(self._case).add(NoAnswer())
            counts = Counter(question.options)
        return {option: counts[option] / counts.total() for option in question.options}

    def _rng(self, question: Question) -> random.Random:
        return seeded(self._seed, "options", self.persona.id, question.id, current_case(self._case).repeat)

    def _letter_probabilities(
        self, session: Session, history: Messages, question: Question, as_listed: bool
    ) -> dict[str, float] | None:
        """None if the model was not about to give a letter at all."""
        agent = self._built_in
        assert agent
        orders = ordering.balanced_orders(question.options, ordered=question.ordered)[: 1 if as_listed else None]
        texts = [agent.prompts.choice.format(question=question.text, options=ordering.lettered(o)) for o in orders]

        def score(messages: list[Message], context: str) -> list[list[float]]:
            variants = [[*messages, user_message(context, text)] for text in texts]
            turn = AgentTurn(messages=variants[0], session=session.id)
            return self._take(turn, lambda: agent.score_labels(variants, ordering.labels(len(orders[0]))), question)

        rows = shortened_to_fit(history, question.context, score, self._case)
        if max(map(max, rows)) < _LEAST_LOG_PROBABILITY:
            return None
        return ordering.mean_probabilities(orders * len(agent.prompts.choice_leads), rows)

    def _written_choice(self, session: Session, history: Messages, question: Question, order: list[str]) -> str | None:
        prompts = self._built_in.prompts if self._built_in else DEFAULT_PROMPTS
        asked = user_message(prompts.written_choice.format(question=question.text, options=ordering.lettered(order)))
        agent = self.with_settings(allow_cut_off=True)
        reply = agent._say(session, history, asked, question, with_options=True)
        turn = self._own_context.latest_turn
        calls = [event for event in turn.events if isinstance(event, Call)] if turn else []

        def ask_again(prompt: str, letters: Sequence[str]) -> str:
            said = [*history, _with_context(asked, question), Message(role="assistant", content=reply)]
            # A user's agent may make other calls on the way, which must not be restricted to the letters.
            strict = agent.with_settings(response_format=_one_of(letters)) if self._built_in else agent
            second = strict._say(session, said, user_message(prompt), question, with_options=True, with_context=False)
            return final_answer(second) or ""

        return settle_choice(final_answer(reply) or "", order, ask_again, cut_off=bool(calls and calls[-1].cut_off))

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
        shown, turn = self._shown(question, True), AgentTurn(messages=[user_message(question.text)], session=session.id)

        def call() -> object:
            answer = resolve(getattr(self._adapter.live(session), method)(shown))
            turn.reply = "(no answer)" if answer is None else str(answer)
            return answer

        return self._take(turn, call, shown)

    def _shown(self, question: Question, with_options: bool) -> Question:
        """Built anew, so that the agent gets no field that holds the answer or other people's."""
        return Question(
            question.id,
            self._played,
            question.text,
            question.options if with_options else (),
            kind=getattr(question, "kind", "open"),
            date=question.date,
            context=question.context,
            ordered=getattr(question, "ordered", False),
        )

    def _say(
        self,
        session: Session,
        history: Messages,
        latest: Message,
        question: Question | None,
        *,
        with_options: bool,
        with_context: bool = True,
    ) -> str:
        shown = question if question is None or with_options else self._shown(question, False)
        context = question.context if question and with_context else ""

        def send(messages: list[Message], context: str) -> str:
            last = user_message(context, latest["content"]) if context else latest
            return self._send(session, [*messages, last], shown)

        # A user's agent has to fit its own context length, as it must in production.
        return (
            shortened_to_fit(history, context, send, self._case) if self._built_in else send(copied(history), context)
        )

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        turn = AgentTurn(messages=messages, session=session.id)

        def say() -> str:
            reply = self._adapter.say(messages, session)
            turn.reply, turn.tool_calls = str(reply), getattr(reply, "tool_calls", ())
            return turn.reply

        return self._take(turn, say, question)

    def _take(self, turn: AgentTurn, work: Callable[[], T], question: Question | None) -> T:
        """Run one turn of the agent. Its calls, from whichever thread, are added to `turn`."""
        case = current_case(self._case)
        if case.state.is_abandoned():
            raise AgentError("The case is over its time limit, so its agent is not asked again.")
        case.add(turn)
        context = self._own_context.latest_turn = case.branch(turn.events)
        settings = {
            name: value for name, value in self._settings.items() if self._built_in or name not in _TOKEN_LIMITS
        }
        context.question, context.defaults = question, {**case.defaults, **settings}
        try:
            with context:
                result = as_agent_error(work)
        except AgentError as error:
            # An agent's own client turns a failed call into an exception of that client's.
            raise unrecovered_failure([turn]) or error from error.__cause__
        context.end_turn(turn)
        if failure := unrecovered_failure([turn]):
            raise failure
        calls = (event for event in flattened(turn.events) if isinstance(event, Call) and event.by == "model")
        self._tool_calls += map(ToolUse.of, [each for call in calls for each in call.tool_calls] or turn.tool_calls)
        return result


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
