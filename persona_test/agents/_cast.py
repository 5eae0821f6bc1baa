"""Makes the agents of a check, and shares the work that several of its cases read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.agents._adapters import as_function, blaming_the_agent, cached_under_version
from persona_test.agents._agent import Agent
from persona_test.agents._event_loop import resolve
from persona_test.agents._role_player import RolePlayer
from persona_test.agents._turn import AgentModel
from persona_test.core.errors import InputError
from persona_test.core.trace import Trace, current_trace, tracing

if TYPE_CHECKING:
    from persona_test.core.personas import Persona
    from persona_test.models import Model

T = TypeVar("T")
MakeAgent = Callable[["Persona", Any], Any]


class Cast:
    """The agents that one factory makes on one model.

    `swap` gives, for a persona, the one that its agent is told to play. `memo` is the store behind `once`;
    casts that share it must play the same way.
    """

    def __init__(
        self,
        make_agent: MakeAgent,
        model: Model,
        *,
        seed: int = 0,
        swap: Callable[[Persona], Persona] | Mapping[Persona, Persona] | None = None,
        memo: dict[Hashable, Any] | None = None,
    ) -> None:
        if not callable(make_agent):
            raise InputError(f"`make_agent` must be a function of (persona, model), and is {make_agent!r}.")
        self.model = model
        self.seed = seed
        self._make_agent = make_agent
        self._swap = swap.__getitem__ if isinstance(swap, Mapping) else swap
        self._memo = {} if memo is None else memo

    def agent(self, persona: Persona) -> Agent:
        """A fresh agent, which has heard nothing."""
        played = self._swap(persona) if self._swap else persona
        model = AgentModel(self.model)

        def build() -> Any:
            return resolve(self._make_agent(played, model))

        with blaming_the_agent():
            inner = build()
        if isinstance(inner, RolePlayer):
            return Agent(persona, inner, inner, model, seed=self.seed)
        speak = cached_under_version(as_function(inner, renew=build), inner, played, self.model)
        return Agent(persona, inner, speak, model, seed=self.seed)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives or raises, computed by the first case that asks. Its calls belong to no case."""
        repeat = current_trace().repeat
        mine: Future[T] = Future()
        shared: Future[T] = self._memo.setdefault((key, repeat), mine)
        if shared is mine:
            try:
                with tracing(Trace(seed=self.seed, repeat=repeat)):
                    mine.set_result(compute())
            except BaseException as error:
                mine.set_exception(error)
        return shared.result()
