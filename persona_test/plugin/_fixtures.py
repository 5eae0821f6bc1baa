"""The fixtures that users see. They import nothing until a test asks for them."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from persona_test.plugin._marks import FIXTURE_TYPE
from persona_test.plugin._start import started

if TYPE_CHECKING:
    from persona_test.agents import Cast, MakeAgent
    from persona_test.judges import Judge
    from persona_test.models import Model
    from persona_test.plugin._settings import PersonaSettings


@pytest.fixture(scope="session")
def persona_settings(pytestconfig: pytest.Config) -> PersonaSettings:
    """The run's `seed`, `size`, `suite` and `out`."""
    return started(pytestconfig).public_settings()


@pytest.fixture(scope="session")
def model(request: pytest.FixtureRequest) -> Model:
    """The model of --persona-model: `model(messages, **settings)` returns the reply's text, cached."""
    run = started(request.config)
    return run.pool.model(getattr(request, "param", run.settings.models[0]))


@pytest.fixture(scope="session")
def judge(pytestconfig: pytest.Config) -> Judge:
    """The judge of --persona-judge: `judge.rate(text, rubric)` gives a score with its reason."""
    from persona_test.judges import open_judge

    run = started(pytestconfig)
    return open_judge(run.settings.judge, run.judge_model, calibration_dir=run.settings.calibration)


@pytest.fixture(scope="session")
def make_agent(pytestconfig: pytest.Config) -> MakeAgent:
    """The factory `(persona, model)` of the agent under test. Override it to test your own."""
    return started(pytestconfig).casts.built_in


@pytest.fixture
def cast(request: pytest.FixtureRequest, make_agent: MakeAgent, model: Model) -> Cast:
    """For a test of several agents: `cast.agent(persona)` makes a fresh one."""
    return started(request.config).casts.for_test(request.node)(make_agent, model)


@pytest.fixture
def agent(request: pytest.FixtureRequest, make_agent: MakeAgent, model: Model) -> object:
    """A fresh agent for the case's persona or, in a plain test, for the `persona` fixture."""
    from persona_test.plugin._casts import PerCaseAgent
    from persona_test.plugin._collection import spec_of

    if spec_of(request.node):
        return PerCaseAgent()
    cast = started(request.config).casts.for_test(request.node)(make_agent, model)
    return cast.agent(request.getfixturevalue("persona"))


@pytest.fixture
def _persona_part() -> tuple[int, int] | None:
    """Parametrized where xdist splits a check."""
    return None


def register_as_defaults(plugins: pytest.PytestPluginManager, fixtures: ModuleType) -> None:
    """Let other plugins override these. The later plugin wins, so earlier ones' namesakes are registered again."""
    ours = {name for name, value in vars(fixtures).items() if type(value) is FIXTURE_TYPE}
    earlier = [(name, plugin) for name, plugin in plugins.list_name_plugin() if not name.endswith("conftest.py")]
    plugins.register(fixtures, "persona-test-fixtures")
    for plugin_name, plugin in earlier:
        owners = [plugin] if isinstance(plugin, ModuleType) else type(plugin).__mro__
        namesakes = {
            name: getattr(plugin, name)
            for owner in owners
            for name, value in vars(owner).items()
            if type(value) is FIXTURE_TYPE and not ours.isdisjoint((name, value.name))
        }
        if namesakes:
            holder = ModuleType(f"fixtures of {plugin_name}")
            vars(holder).update(namesakes)
            plugins.register(holder)
