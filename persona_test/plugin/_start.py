"""Initialises the run when it is first needed. Every pytest run imports this."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from persona_test.plugin._marks import RECORDER

if TYPE_CHECKING:
    from persona_test.plugin._run import Run

_RUN: pytest.StashKey[Run] = pytest.StashKey()


def started(config: pytest.Config) -> Run:
    """This process's run, which is initialised on first use."""
    if _RUN not in config.stash:
        from persona_test.plugin._execution import Execution
        from persona_test.plugin._recorder import Recorder
        from persona_test.plugin._run import Run
        from persona_test.plugin._xdist import WorkerSink

        run = Run(config)
        sink = WorkerSink(run) if run.worker else Recorder(run)
        for plugin in (run, run.collection, run.casts.fixtures, Execution(run, sink)):
            config.pluginmanager.register(plugin)
        config.pluginmanager.register(sink, RECORDER if isinstance(sink, Recorder) else None)
        config.stash[_RUN] = run
    return config.stash[_RUN]
