"""Finds this process's run, and starts it when it is first needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from persona_test.plugin._wiring import Wiring

_WIRING: pytest.StashKey[Wiring] = pytest.StashKey()


def has_started(config: pytest.Config) -> bool:
    return _WIRING in config.stash


def started(config: pytest.Config) -> Wiring:
    if not has_started(config):
        from persona_test.plugin._wiring import Wiring

        config.stash[_WIRING] = Wiring(config)
    return config.stash[_WIRING]
