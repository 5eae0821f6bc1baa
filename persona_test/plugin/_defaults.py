"""Makes our fixtures give way to those of other plugins, as they do to a conftest's."""

from types import ModuleType

import pytest

# pytest does not export it.
FIXTURE_TYPE = type(pytest.fixture(lambda: None))


def register_as_defaults(plugins: pytest.PytestPluginManager, fixtures: ModuleType) -> None:
    """Of two plugins' fixtures the later one wins, so the earlier plugins' namesakes are registered again."""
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
