"""Makes the agents of a check, and shares the work that several of its cases read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from persona_test.agents._adapters import adapter_for, agent_code
from persona_test.agents._agent import Agent
from persona_test.agents._endpoint import ChatEndpoint
from persona_test.agents._event_loop import resolve
from persona_test.agents._versioned import VersionedAdapter
from persona_test.core.context import CaseContext, active_case, current_case, run_case_body
from persona_test.core.errors import InputError, needs_serial_run
from persona_test.core.events import Event
from persona_test.core.observations import Observations, unrecovered_failure
from persona_test.core.personas import Persona
from persona_test.models import Model

T = TypeVar("T")
MakeAgent = Callable[[Persona, Any], Any]


class Cast:
    """The agents that one factory makes on one model. In a check, take the `cast` fixture.

    Args:
        make_agent: The factory, a function of a persona and a model.
        model: The model that the factory is given.
        seed: The seed of option orders and samples.
        swap: For a persona, the one that its agent is told to play.
        memo: The store behind `once`. Casts that share it must play the same way.
        variant: Tells apart factories whose agents have the same `cache_version`.
        user_model: Gives the model that plays the other party in conversations.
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
        self.model, self.seed, self.user_model, self._case = model, seed, user_model, active_case()
        self._make_agent, self._variant = make_agent, variant
        self._swap = swap if swap is None or callable(swap) else swap.__getitem__
        self._memo = {} if memo is None else memo

    @property
    def repeat(self) -> int:
        """Which repeat of its case is running, from 0. Seed your own random choices with it and `seed`."""
        return current_case(self._case).repeat

    def agent(self, persona: Persona) -> Agent:
        """Make a fresh agent, which has heard nothing.

        Args:
            persona: Who it plays.

        Returns:
            The agent.

        Raises:
            AgentError: If the factory crashes.
            InputError: If the factory returns something that is not an agent.
        """
        played, case = self._swap(persona) if self._swap else persona, current_case(self._case)
        own_context, start = case.branch(case.events), len(case.events)
        # A cast of rule-based agents needs no model.
        model = self.model and self.model.bound_to(own_context)

        def build() -> Any:
            made = resolve(self._make_agent(played, model))
            return made.connect() if isinstance(made, ChatEndpoint) else made

        with agent_code:
            inner = build()
        if failure := unrecovered_failure(case.events[start:]):
            raise failure
        adapter = adapter_for(inner, renew=build)
        if getattr(inner, "cache_version", None) is not None:
            adapter = VersionedAdapter(adapter, played, model, self._variant)
        return self.agent_type(self, persona, played, adapter, case, own_context)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Run a simulation once for all the cases and checks that read it.

        Its calls are in no case's transcript. Each case that asks does get its judgements, since its score rests on
        them.

        Args:
            key: Identifies the simulation. Each repeat of a case runs its own.
            compute: Runs it. The first case that asks calls it, and the others wait.

        Returns:
            What `compute` returned. If it raised, every case that asks gets that exception.
        """
        case = current_case(self._case)
        mine: Future[tuple[T, Sequence[Event]]] = Future()
        shared: Future[tuple[T, Sequence[Event]]] = self._memo.setdefault((key, case.repeat), mine)
        if shared is mine:
            try:
                mine.set_result(self._simulate(compute, case))
            except BaseException as error:
                if needs_serial_run(error) or case.state.is_abandoned():
                    del self._memo[key, case.repeat]
                mine.set_exception(error)
        value, events = shared.result()
        case.add(*events)
        return value

    def _simulate(self, compute: Callable[[], T], owner: CaseContext) -> tuple[T, Sequence[Event]]:
        def new_context() -> CaseContext:
            return CaseContext(seed=self.seed, repeat=owner.repeat, state=owner.state.fork(), defaults=owner.defaults)

        context, ended = run_case_body(lambda context: compute(), new_context)
        if isinstance(ended, BaseException):
            raise ended
        if failure := unrecovered_failure(context.events):
            raise failure
        seen = context.observed()
        calls = Observations(model_calls=seen.model_calls, failed_calls=seen.failed_calls, sent=seen.sent)
        return ended, [calls, *(judgement.without_ratings() for judgement in seen.judgements)]
