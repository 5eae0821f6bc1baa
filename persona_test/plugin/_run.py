"""One process's share of a run: its settings, its checks and its models."""

from __future__ import annotations

import uuid
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

from persona_test.core.secrets import redact
from persona_test.core.usage import Usage, total_usage
from persona_test.models.options import DEFAULT_MODEL
from persona_test.plugin._baselines import releases_of
from persona_test.plugin._casts import Casting
from persona_test.plugin._collection import Collection
from persona_test.plugin._settings import read_settings
from persona_test.reports import Progress

if TYPE_CHECKING:
    from persona_test.models import Model, ModelPool

_LOCAL_USERS = (DEFAULT_MODEL, "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")


class Used(TypedDict):
    """What a process has learnt of the run by running it."""

    # None if nothing asked for it.
    judge: str | None
    own_agent: bool
    fault_applied: bool
    faults: dict[str, str]


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.settings = read_settings(config)
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        self.releases = releases_of(config, self.settings)
        self.judged = False
        self.cases_matched = 0
        self.collection = Collection(config, self.settings)
        self.casting = Casting(config, self.settings, self.collection, self.user_model)
        self.progress = Progress()
        config.add_cleanup(self._close)

    @property
    def session(self) -> pytest.Session:
        watcher: Any = self.config.pluginmanager.get_plugin("persona-test-watcher")
        return watcher.session

    @property
    def concurrency(self) -> int:
        return max(1, self.settings.concurrency // (self.worker["workercount"] if self.worker else 1))

    @cached_property
    def pool(self) -> ModelPool:
        from persona_test.models import ModelPool

        calls = replace(self.settings.calls, concurrency=self.concurrency)
        return ModelPool(
            **vars(calls),
            hook=self.config.hook,
            run_id=self.worker["testrunuid"] if self.worker else uuid.uuid4().hex,
            shared=bool(self.worker),
            share=self._share(),
            dry_run=self.settings.dry_run in ("built-in", "own"),
            batched=self.settings.dry_run == "batch",
        )

    def user_model(self) -> Model:
        """Plays the other party in conversations. Unless it is named, it is never a model under test."""
        settings = self.settings
        judges = [] if settings.judge.startswith(("fitted:", "nli:")) else [settings.judge]
        others = (name for name in (*judges, *_LOCAL_USERS) if name not in settings.models)
        return self.pool.model(settings.user or next(others, DEFAULT_MODEL), role="user")

    @property
    def _has_pool(self) -> bool:
        return "pool" in vars(self)

    def usage(self) -> Usage:
        return self.pool.usage() if self._has_pool else total_usage([])

    def warnings(self) -> list[str]:
        warnings = list(self.pool.warnings) if self._has_pool else []
        if self.settings.cache == "replay" and self.usage()["cached"]:
            warnings.append("This was a replay: no model was asked, so it tested nothing new about any model.")
        if self.casting.overridden and self.config.getoption("persona_agent"):
            warnings.append("--persona-agent has no effect where `make_agent` is overridden.")
        return warnings

    def used(self) -> Used:
        return Used(
            judge=redact(self.settings.judge) if self.judged else None,
            own_agent=self.casting.overridden,
            fault_applied=self.casting.fault_applied,
            faults={name: fault.description for name, fault in self.casting.faults().items()},
        )

    def has_asked(self, model: str) -> bool:
        return self._has_pool and self.pool.has_asked(model)

    def stray_calls(self) -> int:
        return self.pool.gateway.strays if self._has_pool else 0

    def lost_failures(self) -> int:
        return self.pool.lost_failures if self._has_pool else 0

    def fill_from_batches(self) -> None:
        if self._has_pool:
            self.pool.fill_from_batches()

    def stop_calls(self) -> None:
        if self._has_pool:
            self.pool.stop()

    def pytest_collection_finish(self) -> None:
        if not self.worker and self.collection.selected and self.config.pluginmanager.has_plugin("terminalreporter"):
            self.progress.open()

    def _share(self) -> float:
        """This process's part of the limits on cost and rate."""
        if not self.worker:
            return 1.0
        # What a crashed worker spent is unknown, so its replacement gets nothing to spend.
        number = self.worker["workerid"].removeprefix("gw")
        is_replacement = number.isdigit() and int(number) >= self.worker["workercount"]
        return 0.0 if is_replacement else 1 / self.worker["workercount"]

    def _close(self) -> None:
        self.progress.close()
        if self._has_pool:
            self.pool.close()
