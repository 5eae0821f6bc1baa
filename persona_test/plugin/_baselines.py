"""Loads the baseline files that a run is held against, and hands them to xdist's workers."""

from __future__ import annotations

import json
from typing import Any

import pytest

from persona_test.core.errors import InputError
from persona_test.plugin._release_options import ReleaseSettings
from persona_test.runs import Baseline, load_baseline

_KEY = "persona_releases"


def releases_of(config: pytest.Config, settings: ReleaseSettings) -> Baseline | None:
    if worker := getattr(config, "workerinput", None):
        return Baseline.from_json(json.loads(worker[_KEY])) if _KEY in worker else None
    try:
        releases = load_baseline(settings.baseline) if settings.baseline else None
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    if releases:
        config.pluginmanager.register(_ForWorkers(releases))
    return releases


class _ForWorkers:
    def __init__(self, releases: Baseline) -> None:
        self._releases = releases

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A worker on another host does not have the files.
        node.workerinput[_KEY] = self._releases.to_text()
