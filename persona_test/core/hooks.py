"""The hooks that a plugin or a conftest.py can implement.

They are added to pytest's own plugin manager. The `persona-test` command calls those of the packages that have an
entry point in the group `persona_test`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("pytest")
hookimpl = pluggy.HookimplMarker("pytest")


@hookspec(firstresult=True)
def pytest_persona_backend(name: str) -> Any:
    """Supply your own route to a model. It is called when a model's name is first used.

    Args:
        name: The name, as given to `--persona-model` or `--persona-judge`.

    Returns:
        A `persona_test.models.Backend`, or None to leave the name to others.
    """


@hookspec
def pytest_persona_case(case: Mapping[str, object]) -> None:
    """Observe a case that has ended.

    Args:
        case: Its line of cases.jsonl, with every field.
    """


@hookspec
def pytest_persona_check(check: Mapping[str, object]) -> None:
    """Observe a check that has its verdict.

    Args:
        check: Its entry in the `dimensions` of summary.json.
    """


@hookspec
def pytest_persona_summary(summary: Mapping[str, object]) -> None:
    """Observe the end of the run.

    Args:
        summary: The content of summary.json.
    """


@hookspec
def pytest_persona_commands() -> Iterable[str]:  # type: ignore[empty-body]
    """Return the dotted names of modules that are commands of `persona-test`. Each is imported only when needed."""


@hookspec
def pytest_persona_faults() -> Iterable[object]:  # type: ignore[empty-body]
    """Return your own `persona_test.agents.Fault`s, for `persona-test audit` and --persona-fault."""


@hookspec
def pytest_persona_data_sets() -> Iterable[object]:  # type: ignore[empty-body]
    """Return `persona_test.judges.DataSet`s of human labels, for `persona-test calibrate NAME`."""
