"""The fixtures that are set up right now: what they depend on, and how to set some up again for one case."""

from __future__ import annotations

import contextlib
import inspect
import tempfile
from collections import Counter
from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from persona_test.core.context import CaseContext, outside_cases
from persona_test.core.errors import InputError
from persona_test.core.events import Event

if TYPE_CHECKING:
    import asyncio

FOLDER = "tmp_path"
# They only hand on what other fixtures gave.
OURS = ("agent", "cast", "_persona_part")


@dataclass(eq=False)
class LiveFixture:
    definition: pytest.FixtureDef[Any]
    request: pytest.FixtureRequest
    value: object
    needs: dict[str, LiveFixture]
    # The event loop of an async fixture.
    loop: asyncio.AbstractEventLoop | None
    # Its model calls and judgements.
    events: list[Event]

    @property
    def name(self) -> str:
        return self.definition.argname

    def lineage(self) -> set[LiveFixture]:
        """Itself and all that it depends on."""
        return {self}.union(*(needed.lineage() for needed in self.needs.values()))


class LiveFixtures:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._samples: Counter[str] = Counter()
        # In the order of their set-up.
        self.all: list[LiveFixture] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        with outside_cases(CaseContext(seed=self._seed, samples=self._samples)) as context:
            value = yield
        needs = {name: live for name in fixturedef.argnames if (live := self.named(name))}
        self.all.append(LiveFixture(fixturedef, request, value, needs, _loop_of(fixturedef), context.events))
        return value

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self.all = [live for live in self.all if live.definition is not fixturedef]

    def named(self, name: str) -> LiveFixture | None:
        return next((live for live in reversed(self.all) if live.name == name), None)

    def loop_for(self, item: pytest.Function) -> asyncio.AbstractEventLoop | None:
        found = {live.loop: live.name for live in self.all if live.loop and live.name in item.fixturenames}
        if len(found) > 1:
            raise InputError(
                f"The async fixtures {' and '.join(found.values())} run on different event loops, and agents are "
                "awaited on one. Give them the same loop_scope."
            )
        return next(iter(found), None)

    def in_the_folder(self, *, taken: Collection[str], cases: str | None) -> list[LiveFixture]:
        """`tmp_path` and all that depends on it, unless nothing but the list of cases does."""
        folder = self.named(FOLDER)
        found = [live for live in self.all if folder in live.lineage() and live.name not in OURS]
        source = self.named(cases) if cases else None
        only_for_cases = source.lineage() if source else {folder}
        return found if any(live.name in taken or live not in only_for_cases for live in found) else []


def set_up_again(fixtures: Iterable[LiveFixture], stack: contextlib.ExitStack) -> dict[str, object]:
    """As pytest would for another test. They are torn down with `stack`."""
    values: dict[LiveFixture, object] = {}
    for live in fixtures:
        if live.name == FOLDER and isinstance(live.value, Path):
            values[live] = Path(tempfile.mkdtemp(prefix="case-", dir=live.value))
            continue
        if live.loop:
            raise InputError(
                f"The async fixture {live.name!r} uses tmp_path, so each case would need its own. To share one "
                "folder between the cases, use tmp_path_factory."
            )
        arguments = {
            name: values.get(live.needs[name], live.needs[name].value)
            if name in live.needs
            else live.request.getfixturevalue(name)
            for name in live.definition.argnames
        }
        function = live.definition.func
        if inspect.isgeneratorfunction(function):
            steps = function(**arguments)
            values[live] = next(steps)
            stack.callback(next, steps, None)
        else:
            values[live] = function(**arguments)
    return {live.name: value for live, value in values.items()}


def _loop_of(definition: pytest.FixtureDef[Any]) -> asyncio.AbstractEventLoop | None:
    function = inspect.unwrap(definition.func)
    if not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)):
        return None
    import asyncio

    return asyncio.get_event_loop()
