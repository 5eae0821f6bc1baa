"""Caches the replies of an agent that declares a `cache_version`. We cannot see when any other has changed."""

from __future__ import annotations

import dataclasses
import inspect
from typing import TYPE_CHECKING, Any, NamedTuple

from persona_test.agents._adapters import Player
from persona_test.agents._endpoint import ChatEndpoint
from persona_test.agents._sessions import Session
from persona_test.agents._turn import Turn, current_turn, taking
from persona_test.core.errors import StaleSession
from persona_test.core.events import Call
from persona_test.core.messages import Message
from persona_test.core.seeding import digest
from persona_test.core.trace import current_trace

if TYPE_CHECKING:
    from persona_test.core.personas import Persona
    from persona_test.models import Model


class _Missed(NamedTuple):
    """A turn that the cache answered, so that the agent has not heard it."""

    messages: list[Message]
    session: Session
    turn: Turn
    reply: str


class VersionedPlayer(Player):
    def __init__(self, player: Player, persona: Persona, model: Model, variant: str) -> None:
        self.keeps_history = player.keeps_history
        self._player = player
        self._model = model
        played = digest(persona.id, persona.name, persona.profile, dict(persona.traits), list(persona.memories))
        self._release = ["agent", str(player.inner.cache_version), played]
        self._which = [_kind_of(player.inner), variant]
        self._asked_so_far = ""
        self._missed: list[_Missed] = []
        # Once a check has reached the agent's state, the key no longer holds all that decides a reply.
        self._touched = False

    @property
    def inner(self) -> Any:
        return self._player.inner

    def live(self, session: Session | None = None) -> Any:
        self._touched = True
        self._catch_up()
        return self._player.live(session)

    def assign(self, name: str, value: object) -> None:
        self.live()
        self._player.assign(name, value)

    def say(self, messages: list[Message], session: Session) -> str:
        if self._touched:
            return self._player.say(messages, session)
        trace, asked = current_trace(), False

        def ask() -> object:
            nonlocal asked
            asked = True
            self._catch_up()
            start = len(trace.calls)
            reply = self._player.say(messages, session)
            if failure := trace.failed_call:
                raise failure
            calls = [call for call in trace.calls[start:] if call.by == "model"]
            return (
                {"reply": reply, "tool_calls": [each for call in calls for each in call.tool_calls]} if calls else reply
            )

        self._asked_so_far = digest(self._asked_so_far, messages)
        key = [*self._release, self._asked_so_far, self._model.seed, trace.repeat]
        # The reply alone, or with more if the agent called the model for it.
        kept = self._model.remember_turn(
            [*key, *self._which, dict(current_turn().settings)],
            ask,
            called_model=lambda kept: isinstance(kept, dict),
            refresh=trace.refreshes,
            formerly=key,
        )
        reply = str(kept["reply"] if isinstance(kept, dict) else kept)
        if not asked:
            self._missed.append(_Missed(messages, session, current_turn(), reply))
            if isinstance(kept, dict):
                trace.add(Call(by="model", messages=messages, reply=reply, tool_calls=kept["tool_calls"], cached=True))
        return reply

    def _catch_up(self) -> None:
        """The agent hears each turn that the cache answered. Any agent may keep state, whatever its shape."""
        trace = current_trace()
        while self._missed:
            missed = self._missed.pop(0)
            aside = trace.branch()
            with taking(dataclasses.replace(missed.turn, trace=aside)):
                reply = self._player.say(missed.messages, missed.session)
            if failure := aside.failed_call:
                raise failure
            if reply != missed.reply and trace.can_start_over:
                raise StaleSession


def _kind_of(agent: Any) -> str:
    """Tells apart agents that give the same version. Headers are left out, since they hold tokens that rotate."""
    if isinstance(agent, ChatEndpoint):
        return digest(agent.url, _kind_of(agent.body) if callable(agent.body) else dict(agent.body))
    named = agent if inspect.isroutine(agent) else type(agent)
    return f"{named.__module__}.{named.__qualname__}"
