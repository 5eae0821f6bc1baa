"""The packages that add to the command line: the built-in methods, and installed ones."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path

import pluggy

from persona_test.core import hooks

ENTRY_POINT_GROUP = "persona_test"
_METHODS = sorted(path.parents[1].name for path in Path(__file__).parents[1].glob("*/commands/__init__.py"))
_BUILT_IN = ("persona_test.cli._commands", *(f"persona_test.{method}.commands" for method in _METHODS))


@functools.cache
def plugin_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("pytest")
    manager.add_hookspecs(hooks)
    for name in _BUILT_IN:
        manager.register(importlib.import_module(name))
    manager.load_setuptools_entrypoints(ENTRY_POINT_GROUP)
    return manager
