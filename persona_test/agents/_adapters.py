"""Turns whatever a user's factory returns into a function from chat messages to text."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from persona_test.agents._event_loop import resolve
from persona_test.core.errors import AgentError, InputError, PersonaTestError, Skip
from persona_test.core.messages import Message
from persona_test.core.seeding import digest
from persona_test.core.trace import current_trace

if TYPE_CHECKING:
    from persona_test.core.personas import Persona
    from persona_test.models import Model

Speak = Callable[[list[Message]], str]


@contextmanager
def blaming_the_agent() -> Iterator[None]:
    """Make a crash in the agent an error of the case. A bare AssertionError would pass for a wrong answer."""
    try:
        yield
    except (PersonaTestError, Skip):
        raise
    except BaseException as error:
        if isinstance(error, Exception | SystemExit) or type(error).__name__ == "CancelledError":
            raise AgentError(f"The agent raised {type(error).__name__}: {error}") from error
        raise


def as_function(agent: Any, *, renew: Callable[[], Any]) -> Speak:
    """`agent` as a plain synchronous function. `renew` builds another like it, with no history."""
    speak = agent if callable(agent) else getattr(agent, "reply", None)
    if not callable(speak) and callable(getattr(agent, "ask", None)):
        speak = _OwnHistory(agent, renew)
    if isinstance(agent, type) or not callable(speak):
        raise InputError(
            f"The agent factory returned {_describe(agent)}. Return a function from chat messages to text, or an "
            "object with `reply(messages)` or `ask(text)`."
        )
    return lambda messages: _text(resolve(speak(_without_system_turns(messages))))


def cached_under_version(speak: Speak, agent: Any, persona: Persona, model: Model) -> Speak:
    """Cache the replies of an agent that declares a `cache_version`. We cannot see when any other has changed."""
    version = getattr(agent, "cache_version", None)
    if version is None:
        return speak
    identity = digest(persona.id, persona.name, persona.profile, dict(persona.traits), list(persona.memories))
    has_state = not (inspect.isfunction(agent) or getattr(agent, "stateless", False))
    earlier = ""
    missed: list[list[Message]] = []

    def remembered(messages: list[Message]) -> str:
        nonlocal earlier
        asked = False

        def ask() -> str:
            nonlocal asked
            asked = True
            # The object must live through the turns that the cache answered for it.
            while missed:
                speak(missed.pop(0))
            reply = speak(messages)
            if failure := current_trace().failed_call:
                raise failure
            return reply

        key = digest(earlier, messages)
        reply = model.remember(["agent", str(version), identity, key, model.seed, current_trace().repeat], ask)
        earlier = key
        if has_state and not asked:
            missed.append(messages)
        return str(reply)

    return remembered


class _OwnHistory:
    """An object with `ask(text)` keeps its own history, so it is told only what it has not heard."""

    def __init__(self, agent: Any, renew: Callable[[], Any]) -> None:
        self._agent = agent
        self._renew = renew
        self._heard: list[Message] = []

    def __call__(self, messages: list[Message]) -> str:
        *history, latest = messages
        text = latest["content"]
        if history != self._heard:
            if self._heard:
                self._agent = self._renew()
            speakers = {"user": "They said", "assistant": "You said"}
            text = "\n\n".join([*(f"{speakers[turn['role']]}: {turn['content']}" for turn in history), text])
        reply = _text(resolve(self._agent.ask(text)))
        self._heard = [*messages, {"role": "assistant", "content": reply}]
        return reply


def _without_system_turns(messages: list[Message]) -> list[Message]:
    """Copies of the turns. The system role is the agent's own, so a check's instructions join the next user turn."""
    turns: list[Message] = []
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "assistant":
            turns.append(dict(message))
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
