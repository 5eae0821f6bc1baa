"""Loads the baseline files that a run is held against, and hands them to xdist's workers."""

from typing import Any

import pytest

from persona_test.core.errors import InputError
from persona_test.plugin._release_options import ReleaseSettings
from persona_test.runs import Baseline, Releases, refuse_other_files

_KEY = "persona_releases"


def releases_of(config: pytest.Config, settings: ReleaseSettings) -> Releases:
    if worker := getattr(config, "workerinput", None):
        last, pinned, accepted = (Baseline.from_text(text) if text else None for text in worker.get(_KEY, [""] * 3))
        return Releases(last=last, pinned=pinned, accepted=accepted, accepting=settings.accept)
    try:
        releases = Releases.load(settings.baseline, settings.pinned, settings.accepted, settings.accept)
        if settings.save_baseline:
            refuse_other_files(settings.save_baseline)
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(_ForWorkers(releases))
    return releases


class _ForWorkers:
    def __init__(self, releases: Releases) -> None:
        self._files = releases.last, releases.pinned, releases.accepted

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A worker on another host does not have the files.
        node.workerinput[_KEY] = [baseline.to_text() if baseline else "" for baseline in self._files]
