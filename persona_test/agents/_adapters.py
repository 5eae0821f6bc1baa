"""Whatever a user's factory returns, as something that answers chat messages in a session."""

import datetime
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from persona_test.agents._built_in import BuiltInAgent
from persona_test.agents._event_loop import resolve
from persona_test.agents._sessions import Session, user_turns
from persona_test.core.errors import AgentError, InputError, PersonaTestError, Skip
from persona_test.core.messages import Message
from persona_test.models import Model


class _AgentCode(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, PersonaTestError | Skip):
            return
        if isinstance(error, Exception | SystemExit) or type(error).__name__ == "CancelledError":
            raise AgentError(f"The agent raised {type(error).__name__}: {error}") from error


# `with agent_code:` makes a crash an error of the case. A bare AssertionError would count as a wrong answer.
agent_code = _AgentCode()


class Adapter:
    """An agent that is given the whole conversation with each turn."""

    def __init__(self, inner: Any, speak: Callable[[list[Message]], Any]) -> None:
        # The object that the factory returned, for its shape. `live` gives it for its state.
        self.inner = inner
        self._speak = speak

    def live(self, session: Session | None = None) -> Any:
        return self.inner

    def has(self, method: str) -> bool:
        """A factory may return the model itself, whose `weigh` takes no question."""
        return callable(getattr(self.inner, method, None)) and not isinstance(self.inner, Model)

    def assign(self, name: str, value: object) -> None:
        setattr(self.inner, name, value)

    def next_session(self, ended: Session, following: Session, after: datetime.timedelta) -> None:
        if self.has("next_session"):
            resolve(self.live(ended).next_session(after))

    def say(self, messages: list[Message], session: Session) -> str:
        return _text(resolve(self._speak(messages)))


class StatefulAdapter(Adapter):
    """An object with `ask(text)`. It keeps its own history, so each session has an object that hears every turn."""

    def __init__(self, inner: Any, renew: Callable[[], Any]) -> None:
        self.inner = inner
        self._renew = renew
        self._objects: dict[Session, Any] = {}
        self._assigned: dict[str, object] = {}

    def live(self, session: Session | None = None) -> Any:
        if session is not None:
            self.inner = self._objects[session] = self._objects[session] if session in self._objects else self._fresh()
        return self.inner

    def assign(self, name: str, value: object) -> None:
        self._assigned[name] = value
        for inner in [self.inner, *self._objects.values()]:
            setattr(inner, name, value)

    def next_session(self, ended: Session, following: Session, after: datetime.timedelta) -> None:
        self._objects[following] = self.live(ended)
        super().next_session(ended, following, after)

    def say(self, messages: list[Message], session: Session) -> str:
        *earlier, latest = _without_system_turns(messages)
        unheard = () if session in self._objects else user_turns(earlier)
        inner = self.live(session)
        for text in unheard:
            resolve(inner.ask(text))
        return _text(resolve(inner.ask(latest["content"])))

    def _fresh(self) -> Any:
        if not self._objects:
            return self.inner
        inner = self._renew()
        for name, value in self._assigned.items():
            setattr(inner, name, value)
        return inner


def adapter_for(agent: Any, *, renew: Callable[[], Any]) -> Adapter:
    """`renew` builds another agent like this one, which has heard nothing."""
    if isinstance(agent, BuiltInAgent):
        return Adapter(agent, agent)
    speak = agent if callable(agent) else getattr(agent, "reply", None)
    if not isinstance(agent, type):
        if callable(speak):
            return Adapter(agent, lambda messages: speak(_without_system_turns(messages)))
        if callable(getattr(agent, "ask", None)):
            return StatefulAdapter(agent, renew)
    raise InputError(
        f"The agent factory returned {_describe(agent)}. Return a function from chat messages to text, or an "
        "object with `reply(messages)` or `ask(text)`."
    )


def _without_system_turns(messages: list[Message]) -> list[Message]:
    """Copies of the turns. The system role is the agent's own, so a check's instructions join the next user turn."""
    turns: list[Message] = []
    waiting: list[str] = []
    for message in messages:
        if message["role"] not in ("system", "user"):
            turns.append(message.copy())
            continue
        waiting.append(message["content"])
        if message["role"] == "user":
            turns.append({"role": "user", "content": "\n\n".join(waiting)})
            waiting = []
    return [*turns, {"role": "user", "content": "\n\n".join(waiting)}] if waiting else turns


def _text(reply: Any) -> str:
    if not isinstance(reply, str):
        raise AgentError(f"The agent returned {_describe(reply)}. It must return the text of its reply.")
    return reply


def _describe(value: Any) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}, not an instance"
    return "None" if value is None else f"a value of type {type(value).__name__}"
