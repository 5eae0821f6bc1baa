"""The commands that this method adds to `persona-test`. Each public module here is one."""

from persona_test.core.commands import commands_in, hookimpl


@hookimpl
def pytest_persona_commands() -> list[str]:
    return commands_in(__name__)
