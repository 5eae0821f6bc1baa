"""Makes each test's cast, with the planted fault if there is one, and shares simulations between tests."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from persona_test.agents import FAULTS, Cast, Fault, FaultyCast, MakeAgent, agent_factory, swapping
from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.plugin._collection import Collection, spec_of
from persona_test.plugin._live_fixtures import OURS, LiveFixtures
from persona_test.plugin._settings import Settings

if TYPE_CHECKING:
    from persona_test.models import Model

MakeCast = Callable[[MakeAgent, "Model"], Cast]


class PerCaseAgent:
    """What the `agent` fixture is in a check. Only the body gets real agents, one per case."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise InputError(
            "A fixture uses `agent`, so all cases would share one agent between threads. "
            "Take `agent` as an argument of the check, and do that work in its body."
        )


class Casts:
    """Makes the cast of each test."""

    def __init__(
        self, config: pytest.Config, settings: Settings, collection: Collection, user_model: Callable[[], Model]
    ) -> None:
        self._config = config
        self._settings = settings
        self._collection = collection
        self._user_model = user_model
        self.built_in = agent_factory(settings.agent)
        self.overridden = self.fault_applied = False
        self.fixtures = LiveFixtures(settings.seed)
        self._memos: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        # Keys hold ids, which stay unique only while their objects live.
        self._alive: list[object] = []

    def faults(self) -> dict[str, Fault]:
        """With those of the conftest files that have been read so far."""
        own = (fault for faults in self._config.hook.pytest_persona_faults() for fault in faults)
        return FAULTS | {fault.name: fault for fault in own}

    def for_test(
        self, item: pytest.Item, personas: Sequence[Persona] = (), *, shuffled: bool = False, cases: str | None = None
    ) -> MakeCast:
        """`cases` names the fixture that gives the test's cases."""
        settings = self._settings
        altered = tuple(persona.id for persona in personas) if shuffled or settings.fault else ()
        options: Any = {
            "seed": settings.seed,
            "swap": swapping(personas, settings.seed, "shuffled") if shuffled else None,
            "memo": self._memos[self._surroundings(item, cases), shuffled, altered],
            "variant": self._variant(item),
            "user_model": self._user_model,
        }

        def applied() -> None:
            self.fault_applied = True

        def make_cast(make_agent: MakeAgent, model: Model) -> Cast:
            self.overridden |= make_agent is not self.built_in
            if settings.dry_run == "built-in":
                make_agent = self.built_in
            if settings.fault:
                if not (fault := self.faults().get(settings.fault)):
                    raise InputError(f"There is no fault {settings.fault!r}. Choose from {', '.join(self.faults())}.")
                return FaultyCast(make_agent, model, planted=fault, personas=personas, on_applied=applied, **options)
            return Cast(make_agent, model, **options)

        return make_cast

    def _surroundings(self, item: pytest.Item, cases: str | None) -> Hashable:
        """Tests share simulations only under the same fixtures with the same parameters.

        Any fixture may change how agents play, by a patch or a variable. One that outlives its test with nothing to
        undo is taken to be data.
        """
        factory = self.fixtures.named("make_agent")
        behind_agents = factory.lineage() if factory else set()
        parts: set[Hashable] = set()
        for live in (live for live in self.fixtures.all if live.name not in OURS):
            definition, has_parameter = live.definition, hasattr(live.request, "param")
            may_act = definition.scope in ("function", "class") or inspect.isgeneratorfunction(definition.func)
            if live in behind_agents or live.name == "model" or has_parameter or (may_act and live.name != cases):
                self._alive.append(parameter := getattr(live.request, "param", None))
                parts.add((definition, id(parameter)))
            sees_the_test = definition.scope == "function" and "request" in definition.argnames and not has_parameter
            if live in behind_agents and sees_the_test:
                parts.add(item.nodeid)
        return frozenset(parts)

    def _variant(self, item: pytest.Item) -> str:
        if spec_of(item):
            return self._collection.describe(item).variant
        return getattr(getattr(item, "callspec", None), "id", "")
