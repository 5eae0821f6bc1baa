"""What a package needs to add commands to `persona-test`, and to print their tables.

A command is a module named as the command. It has a docstring, `TASK`, `configure(parser)` and `run(options)`.
"""

import importlib
import pkgutil
from collections.abc import Sequence

from persona_test.core.hooks import hookimpl

__all__ = ["BUILD", "GATE", "JUDGE", "SET_UP", "STUDY", "TASKS", "commands_in", "hookimpl"]

# The headings of `persona-test --help`, in order. A command may also bring a heading of its own.
TASKS = SET_UP, GATE, BUILD, JUDGE, STUDY = (
    "set up",
    "gate a release",
    "make suites, worlds and cases",
    "check a judge against people",
    "score recorded data and run experiments",
)


def commands_in(package: str) -> list[str]:
    """The dotted names of a package's public modules, none of which is imported."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [f"{package}.{module.name}" for module in modules if not module.name.startswith("_")]


def columns(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Control characters in users' text are shown escaped."""
    from tabulate import tabulate

    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    return tabulate(cells, tablefmt="plain", disable_numparse=True)


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    print(columns(rows))


def with_interval(figure: Sequence[float] | None) -> str:
    return "-" if figure is None else "{:.2f} ({:.2f} to {:.2f})".format(*figure)
