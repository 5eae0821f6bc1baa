"""What a package needs to add commands to `persona-test`.

A command is a module named as the command. It has a docstring, `TASK`, `configure(parser)` and `run(options)`.
"""

from __future__ import annotations

import importlib
import pkgutil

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
