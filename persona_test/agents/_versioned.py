"""Caches the replies of an agent that declares a `cache_version`. We cannot see when any other has changed."""

import datetime
import inspect
from typing import Any, NamedTuple

from persona_test.agents._adapters import Adapter
from persona_test.agents._endpoint import ChatEndpoint, ReplyWithTools
from persona_test.agents._sessions import Session
from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import StaleSession
from persona_test.core.events import Call
from persona_test.core.messages import Message
from persona_test.core.observations import model_calls, unrecovered_failure
from persona_test.core.personas import Persona
from persona_test.core.seeding import digest
from persona_test.models import Model


class _CachedTurn(NamedTuple):
    """A turn that the cache answered, so that the agent has not heard it."""

    messages: list[Message]
    session: Session
    context: CaseContext
    reply: str


class VersionedAdapter(Adapter):
    def __init__(self, adapter: Adapter, persona: Persona, model: Model, variant: str) -> None:
        self.inner, self._adapter, self._model = adapter.inner, adapter, model
        played = digest(persona.id, persona.name, persona.profile, dict(persona.traits), list(persona.memories))
        self._release = ["agent", str(adapter.inner.cache_version), played]
        self._which = [_kind_of(adapter.inner), variant]
        self._asked_so_far = ""
        self._unheard: list[_CachedTurn] = []
        # Once a check has reached the agent's state, the key no longer holds all that decides a reply.
        self._touched = False

    def live(self, session: Session | None = None) -> Any:
        self._touched = True
        self._catch_up()
        return self._adapter.live(session)

    def assign(self, name: str, value: object) -> None:
        self.live()
        self._adapter.assign(name, value)

    def next_session(self, ended: Session, following: Session, after: datetime.timedelta) -> None:
        self.live(ended)
        self._adapter.next_session(ended, following, after)

    def say(self, messages: list[Message], session: Session) -> str:
        if self._touched:
            return self._adapter.say(messages, session)
        turn, fresh = current_case(), []

        def ask() -> object:
            self._catch_up()
            fresh.append(reply := self._adapter.say(messages, session))
            if failure := unrecovered_failure(turn.events):
                raise failure
            if calls := model_calls(turn.events):
                return {"reply": reply, "tool_calls": [each for call in calls for each in call.tool_calls]}
            return [reply, tool_calls] if (tool_calls := getattr(reply, "tool_calls", None)) else reply

        self._asked_so_far = digest(self._asked_so_far, messages)
        key = [*self._release, self._asked_so_far, self._model.seed, turn.repeat]
        # The model adds the case's own defaults to the key.
        of_case = self._model.case.defaults if self._model.case else {}
        settings = {name: value for name, value in turn.defaults.items() if (name, value) not in of_case.items()}
        # The reply alone, a list with the tool calls that it reported, or a dict if the agent called the model.
        kept = self._model.remember_turn([*key, *self._which, settings], ask, refresh=turn.state.refresh, formerly=key)
        if fresh:
            return fresh[0]
        if isinstance(kept, dict):
            reply = kept["reply"]
            turn.add(Call(by="model", messages=messages, reply=reply, tool_calls=kept["tool_calls"], cached=True))
        else:
            reply = ReplyWithTools.of(*kept) if isinstance(kept, list) else kept
        self._unheard.append(_CachedTurn(messages, session, turn, reply))
        return reply

    def _catch_up(self) -> None:
        """Send the agent each turn that the cache answered. Any agent may keep state, whatever its shape."""
        while self._unheard:
            cached = self._unheard.pop(0)
            with cached.context.branch() as context:
                reply = self._adapter.say(cached.messages, cached.session)
            if failure := unrecovered_failure(context.events):
                raise failure
            if reply != cached.reply and context.state.can_restart:
                raise StaleSession


def _kind_of(agent: Any) -> str:
    """Tells apart agents that give the same version. Headers are left out, since they hold tokens that rotate."""
    agent = getattr(agent, "endpoint", agent)
    if isinstance(agent, ChatEndpoint):
        return digest(agent.url, _kind_of(agent.body) if callable(agent.body) else dict(agent.body))
    named = agent if inspect.isroutine(agent) else type(agent)
    return f"{named.__module__}.{named.__qualname__}"
