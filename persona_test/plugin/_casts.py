"""Makes each test's cast, with the planted fault if there is one, and shares simulations between tests."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from persona_test.agents import Cast, FaultyCast, MakeAgent, agent_factory, swapping
from persona_test.core.errors import InputError
from persona_test.plugin._settings import Settings
from persona_test.suites import Persona

if TYPE_CHECKING:
    from persona_test.models import Model


class PerCaseAgent:
    """What the `agent` fixture is in a check. Only the body gets real agents, one per case."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise InputError(
            "A fixture uses `agent`, so all cases would share one agent between threads. "
            "Take `agent` as an argument of the check, and do that work in its body."
        )


class Casting:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.built_in = agent_factory(settings.agent)
        self.overridden = False
        self._memos: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        # Fingerprints hold ids, which stay unique only while their objects live.
        self._alive: list[object] = []

    def cast(
        self, make_agent: MakeAgent, model: Model, personas: Sequence[Persona] = (), *, shuffled: bool = False
    ) -> Cast:
        seed, fault = self._settings.seed, self._settings.fault
        self.overridden |= make_agent is not self.built_in
        if self._settings.dry_run == "built-in":
            make_agent = self.built_in
        altered = tuple(persona.id for persona in personas) if shuffled or fault else ()
        memo = self._memos[self._fingerprint(make_agent), self._fingerprint(model), shuffled, altered]
        swap = swapping(personas, seed, "shuffled") if shuffled else None
        if fault:
            return FaultyCast(make_agent, model, seed=seed, swap=swap, memo=memo, planted=fault, personas=personas)
        return Cast(make_agent, model, seed=seed, swap=swap, memo=memo)

    def _fingerprint(self, value: object, depth: int = 3) -> Hashable:
        """A fixture builds its factory anew for each test. Two with the same code over the same values play alike."""
        if value is None or isinstance(value, str | int | float):
            return repr(value)
        self._alive.append(value)
        if not inspect.isfunction(value) or not depth:
            return id(value)
        captured = inspect.getclosurevars(value).nonlocals.values()
        parts = [*captured, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *vars(value).values()]
        return id(value.__code__), *(self._fingerprint(part, depth - 1) for part in parts)
