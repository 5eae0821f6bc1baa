"""The hooks that a plugin or a conftest.py can implement.

They are added to pytest's own plugin manager. The `persona-test` command calls those of the packages that have an
entry point in the group `persona_test`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("pytest")
hookimpl = pluggy.HookimplMarker("pytest")


@hookspec(firstresult=True)
def pytest_persona_backend(name: str) -> Any:
    """Return a `persona_test.models.Backend` for this model string, or None to leave it to others."""


@hookspec
def pytest_persona_case(case: Mapping[str, object]) -> None:
    """A case has ended. `case` is its line of cases.jsonl."""


@hookspec
def pytest_persona_check(check: Mapping[str, object]) -> None:
    """A check has its verdict. `check` is its entry in the `dimensions` of summary.json."""


@hookspec
def pytest_persona_summary(summary: Mapping[str, object]) -> None:
    """The run has ended. `summary` is the content of summary.json."""


@hookspec
def pytest_persona_commands() -> Iterable[str]:  # type: ignore[empty-body]
    """Return the dotted names of modules that are commands of `persona-test`. Each is imported only when needed."""


@hookspec
def pytest_persona_faults() -> Iterable[object]:  # type: ignore[empty-body]
    """Return your own `persona_test.agents.Fault`s, for `persona-test audit` and --persona-fault."""


@hookspec
def pytest_persona_data_sets() -> Iterable[object]:  # type: ignore[empty-body]
    """Return `persona_test.judges.DataSet`s of human labels, for `persona-test calibrate NAME`."""
