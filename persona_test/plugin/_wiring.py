"""Joins a run to what executes its checks and to where their results go."""

from __future__ import annotations

import pytest

from persona_test.plugin._execution import Execution
from persona_test.plugin._recorder import Recorder
from persona_test.plugin._run import Run
from persona_test.plugin._settings import PersonaSettings
from persona_test.plugin._xdist import Inbox, Outbox


class Wiring:
    def __init__(self, config: pytest.Config) -> None:
        self.run = run = Run(config)
        self._sink = Outbox(run) if run.worker else Recorder(run)
        self._inbox = Inbox(run, self._sink) if isinstance(self._sink, Recorder) else None
        for plugin in (run, run.collection, run.casting.fixtures, Execution(run, self._sink), self._sink):
            config.pluginmanager.register(plugin)

    @property
    def has_record(self) -> bool:
        return isinstance(self._sink, Recorder) and self._sink.has_record

    def public_settings(self) -> PersonaSettings:
        settings = self.run.settings
        return PersonaSettings(seed=settings.seed, size=settings.size, suite=settings.suite, out=self._sink.folder)

    def receive(self, report: pytest.TestReport) -> None:
        if self._inbox:
            self._inbox.receive(report)

    def after_tests(self) -> None:
        if self._inbox and isinstance(self._sink, Recorder):
            self._inbox.gate_what_is_left()
            self._sink.gate_the_run()
