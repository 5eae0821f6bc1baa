"""The agent as a check sees it, whatever the factory returned."""

from __future__ import annotations

import copy
import dataclasses
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from persona_test.agents import _choosing
from persona_test.agents._adapters import Player, blaming_the_agent
from persona_test.agents._role_player import DEFAULT_PROMPTS, RolePlayer
from persona_test.agents._sessions import Session, Sessions, Thread, user_message, user_turns
from persona_test.agents._shortening import shortening
from persona_test.agents._turn import AgentModel, Turn, taking
from persona_test.core.errors import AgentError, InputError
from persona_test.core.events import Asked, Call, NoAnswer, Said
from persona_test.core.failures import unmended_failure
from persona_test.core.messages import Message, Messages, ToolUse, copied
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import seeded
from persona_test.core.trace import current_trace, note, record
from persona_test.replies.reasoning import final_answer

if TYPE_CHECKING:
    from persona_test.models import Model


class Agent:
    """One persona's agent. Get one from the `agent` argument of a check, or from `Cast.agent`.

    Any attribute that is not named here is read from and set on the object that the factory returned.
    """

    def __init__(
        self,
        persona: Persona,
        player: Player,
        model: AgentModel,
        *,
        played: Persona,
        seed: int,
        user_model: Callable[[], Model] | None,
    ) -> None:
        self._persona = persona
        self._played = played
        self._player = player
        self._model = model
        self._seed = seed
        self._user_model = user_model
        self._settings: dict[str, object] = {}
        self._prompts = player.inner.prompts if isinstance(player.inner, RolePlayer) else DEFAULT_PROMPTS
        self._tools_used: list[ToolUse] = []
        self._sessions = Sessions()
        self._thread = self._sessions.open([])
        # Set on the copy through which a conversation speaks.
        self._pinned: Session | None = None

    @property
    def persona(self) -> Persona:
        return self._persona

    @property
    def history(self) -> list[Message]:
        """What `ask` has said and heard so far."""
        return self._thread.history

    @property
    def tool_calls(self) -> list[ToolUse]:
        """The tools that its model called so far, in order, each with its `name` and `arguments`."""
        return list(self._tools_used)

    @property
    def inner(self) -> Any:
        """The object that the factory returned, for an attribute whose name this class uses too."""
        with blaming_the_agent():
            return self._player.live()

    def __repr__(self) -> str:
        return f"<Agent {self.persona.id}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._player.inner, name):
            raise AttributeError(f"Neither Agent nor the object that `make_agent` returned has {name!r}.")
        return getattr(self.inner, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif hasattr(Agent, name) or not hasattr(self._player.inner, name):
            raise InputError(
                f"Setting agent.{name} would change nothing in the agent that `make_agent` returned. Check the "
                f"spelling, or write agent.inner.{name}."
            )
        else:
            self._player.assign(name, value)

    def with_settings(self, **settings: Any) -> Agent:
        """The same agent with other defaults for its model calls. The agent's and the user's own settings win."""
        other = copy.copy(self)
        other._settings = {**self._settings, **settings}
        return other

    def user_model(self) -> Model:
        """The model that plays the other party in this agent's conversations."""
        if self._user_model is None:
            raise InputError("Outside pytest no model plays the user. Give one, as in User(goal, model=...).")
        return self._user_model()

    def conversation(self, history: Messages = ()) -> Conversation:
        """A new session, apart from the one that `ask` holds."""
        return Conversation(self, history)

    def ask(self, text: str | Question, *, history: Messages | None = None, **settings: Any) -> str:
        """The reply to a text, or to a question with its context and date but without its options.

        It goes on with the agent's one session, unless it is given a `history`.
        """
        if history is None:
            return Conversation(self, _thread=self._thread).ask(text, **settings)
        if isinstance(text, str):
            return self._go_on(history, "", user_message(text), self._turn(history, settings))
        turn = dataclasses.replace(self._turn(history, settings), subject=text.text, date=text.date)
        return self._go_on(history, text.context, user_message(text.text), turn)

    def reply(self, messages: Messages, **settings: Any) -> str:
        """The next turn after chat messages."""
        if not messages or isinstance(messages, str):
            raise InputError('`reply` takes a list of {"role": ..., "content": ...} messages. For a text, use `ask`.')
        *history, latest = copied(messages)
        return self._go_on(history, "", latest, self._turn(history, settings))

    def choose(
        self, question: Question, *, history: Messages | None = None, as_listed: bool = False, **settings: Any
    ) -> str | None:
        """The text of the chosen option, or None if the agent replied and chose nothing. It adds nothing to a session.

        `as_listed` shows the options once, in the question's own order, to test the effect of that order.
        """
        agent = self.with_settings(**settings) if settings else self
        choice = agent._choose(question, self.history if history is None else history, as_listed)
        note(choice=choice)
        if choice is None:
            record(NoAnswer())
        return choice

    def weigh(self, question: Question, *, history: Messages | None = None, **settings: Any) -> dict[str, float]:
        """A probability per option. Without letter probabilities, its share of the choices over balanced orders."""
        return self.with_settings(**settings)._weigh(question, self.history if history is None else history)

    def _choose(self, question: Question, history: Messages, as_listed: bool) -> str | None:
        return self._asking(question, history).choose(self._rng(question), as_listed=as_listed)

    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        return self._asking(question, history).weigh()

    def _asking(self, question: Question, history: Messages) -> _choosing.Asking:
        return _choosing.Asking(
            question=question,
            history=history,
            played=self._played,
            player=self._player,
            prompts=self._prompts,
            new_turn=lambda settings: self._turn(history, settings),
            taking=self._taking,
            say=self._say,
        )

    def _rng(self, question: Question) -> random.Random:
        return seeded(self._seed, "options", self.persona.id, question.id, current_trace().repeat)

    def _turn(self, history: Messages, settings: dict[str, object]) -> Turn:
        return Turn(session=self._pinned or self._sessions.find(history), settings={**self._settings, **settings})

    def _go_on(self, history: Messages, context: str, latest: Message, turn: Turn) -> str:
        reply = self._say(history, context, latest, turn)
        self._sessions.went_on(turn.session, [*history, _after(context, latest)])
        return reply

    def _say(self, history: Messages, context: str, latest: Message, turn: Turn) -> str:
        def attempt(turns: list[Message], context: str) -> str:
            return self._send([*turns, _after(context, latest)], turn)

        # An agent that keeps its own history has to make it fit too.
        if self._player.keeps_history:
            return attempt(copied(history), context)
        return shortening(history, context, attempt)

    def _send(self, messages: list[Message], turn: Turn) -> str:
        with self._taking(turn):
            whole = self._player.say(messages, turn.session)
        reply = final_answer(whole)
        record(Said(messages=messages, reply=whole if reply is None else reply))
        if reply is None:
            raise AgentError(f"The agent's reply ends inside its reasoning, before any answer: {whole[-80:]!r}.")
        return reply

    @contextmanager
    def _taking(self, turn: Turn) -> Iterator[None]:
        if turn.trace.abandoned:
            raise AgentError("The case is over its time limit, so its agent is asked no more.")
        self._model.latest_turn = turn
        start = len(turn.trace.events)
        record(Asked(session=turn.session.id))
        try:
            with taking(turn), blaming_the_agent():
                yield
        except AgentError as error:
            # A client of its own hands a failed call to the agent as an exception of that client's.
            raise unmended_failure(turn.trace.events[start:]) or error from error.__cause__
        is_waiting, events = bool(turn.awaited), turn.trace.events[start:]
        calls = [event for event in events if isinstance(event, Call) and event.by == "model"]
        self._tools_used += [ToolUse.of(tool_call) for call in calls for tool_call in call.tool_calls]
        if failure := unmended_failure(events):
            raise failure
        if is_waiting and not calls:
            raise AgentError(
                "The agent replied before its model did, as with a stock reply after a timeout of its own. "
                "Raise that timeout, or lower --persona-concurrency."
            )


class Conversation:
    """Several turns with one agent, in one unbroken session. `history` holds them as chat messages."""

    def __init__(self, agent: Agent, history: Messages = (), *, _thread: Thread | None = None) -> None:
        self.agent = agent
        self._thread = _thread or agent._sessions.open(copied(history))

    @property
    def persona(self) -> Persona:
        return self.agent.persona

    @property
    def history(self) -> list[Message]:
        return self._thread.history

    @history.setter
    def history(self, messages: Messages) -> None:
        self._thread.history = copied(messages)

    def ask(self, text: str | Question, **settings: Any) -> str:
        reply = self._in_session().ask(text, history=self.history, **settings)
        self._keep(user_message(text) if isinstance(text, str) else user_message(text.context, text.text), reply)
        return reply

    def choose(self, question: Question) -> str | None:
        choice = self._in_session().choose(question, history=self.history)
        # Without letters, which would mean other options when the question comes again in another order.
        asked = "\n".join([question.text, *(f"- {option}" for option in question.options)])
        self._keep(user_message(question.context, asked), "(no answer)" if choice is None else choice)
        return choice

    def weigh(self, question: Question) -> dict[str, float]:
        """A probe: it sees the history and adds nothing to it."""
        agent = self._in_session() if self.history else self.agent
        return agent.weigh(question, history=self.history)

    def _in_session(self) -> Agent:
        heard = user_turns(self.history)
        if self._thread.session.heard != heard:
            # The history was given or edited, so it is not what the agent has heard.
            self._thread.session = Session(heard)
        agent = copy.copy(self.agent)
        agent._pinned = self._thread.session
        return agent

    def _keep(self, asked: Message, reply: str) -> None:
        self._thread.history += [asked, {"role": "assistant", "content": reply}]
        self._thread.session.heard += (asked["content"],)


def _after(context: str, message: Message) -> Message:
    return user_message(context, message["content"]) if context else message
