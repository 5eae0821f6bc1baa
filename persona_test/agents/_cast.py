"""Makes the agents of a check, and shares the work that several of its cases read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.agents._adapters import Player, blaming_the_agent, player_for
from persona_test.agents._agent import Agent
from persona_test.agents._event_loop import resolve
from persona_test.agents._role_player import RolePlayer
from persona_test.agents._turn import AgentModel
from persona_test.agents._versioned import VersionedPlayer
from persona_test.core.errors import InputError, StaleSession
from persona_test.core.events import Judgement
from persona_test.core.failures import needs_to_run_alone, unmended_failure
from persona_test.core.trace import current_trace, record, tracing

if TYPE_CHECKING:
    from persona_test.core.personas import Persona
    from persona_test.models import Model

T = TypeVar("T")
MakeAgent = Callable[["Persona", Any], Any]


class Cast:
    """The agents that one factory makes on one model.

    `swap` gives, for a persona, the one that its agent is told to play. `memo` is the store behind `once`; casts that
    share it must play the same way. `variant` tells apart factories whose agents give the same `cache_version`.
    """

    agent_type = Agent

    def __init__(
        self,
        make_agent: MakeAgent,
        model: Model,
        *,
        seed: int = 0,
        swap: Callable[[Persona], Persona] | Mapping[Persona, Persona] | None = None,
        memo: dict[Hashable, Any] | None = None,
        variant: str = "",
        user_model: Callable[[], Model] | None = None,
    ) -> None:
        if not callable(make_agent):
            raise InputError(f"`make_agent` must be a function of (persona, model), and is {make_agent!r}.")
        self.model = model
        self.seed = seed
        self._make_agent = make_agent
        self._swap = swap.__getitem__ if isinstance(swap, Mapping) else swap
        self._memo = {} if memo is None else memo
        self._variant = variant
        self._user_model = user_model

    def agent(self, persona: Persona) -> Agent:
        """A fresh agent, which has heard nothing."""
        played = self._swap(persona) if self._swap else persona
        model = AgentModel(self.model)

        def build() -> Any:
            return resolve(self._make_agent(played, model))

        trace = current_trace()
        start = len(trace.events)
        with blaming_the_agent():
            inner = build()
        if failure := unmended_failure(trace.events[start:]):
            raise failure
        player = Player(inner, inner) if isinstance(inner, RolePlayer) else player_for(inner, renew=build)
        if getattr(inner, "cache_version", None) is not None:
            player = VersionedPlayer(player, played, self.model, self._variant)
        return self.agent_type(persona, player, model, played=played, seed=self.seed, user_model=self._user_model)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives or raises, computed by the first case that asks. Its calls belong to no case.

        Each case that asks is told which judges had a say, since its score rests on them.
        """
        place = (key, current_trace().repeat)
        mine: Future[tuple[T, list[Judgement]]] = Future()
        shared: Future[tuple[T, list[Judgement]]] = self._memo.setdefault(place, mine)
        if shared is mine:
            try:
                mine.set_result(self._aside(compute))
            except BaseException as error:
                if needs_to_run_alone(error) or current_trace().abandoned:
                    del self._memo[place]
                mine.set_exception(error)
        value, judgements = shared.result()
        record(*judgements)
        return value

    def _aside(self, compute: Callable[[], T], *, refreshes: bool = False) -> tuple[T, list[Judgement]]:
        owner = current_trace()
        trace = owner.branch(repeat=owner.repeat)
        trace.seed, trace.can_start_over, trace.refreshes = self.seed, not refreshes, refreshes
        try:
            with tracing(trace):
                value = compute()
        except StaleSession:
            return self._aside(compute, refreshes=True)
        if failure := trace.failed_call:
            raise failure
        return value, trace.judgements
