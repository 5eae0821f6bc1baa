"""One process's part of a run: its settings, its checks and its models."""

from __future__ import annotations

import uuid
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.core.usage import Usage, total_usage
from persona_test.models.options import DEFAULT_MODEL
from persona_test.plugin._casts import Casts
from persona_test.plugin._collection import Collection
from persona_test.plugin._settings import PersonaSettings, read_settings
from persona_test.reports import Progress
from persona_test.runs import Baseline, Releases, refuse_other_files

if TYPE_CHECKING:
    from persona_test.models import Model, ModelPool

# Keys of an xdist worker's input.
_BASELINES, _RUN_ID = "persona_baselines", "persona_run_id"
_LOCAL_USERS = (DEFAULT_MODEL, "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
# These judges write no text.
_NO_WRITERS = ("fitted:", "nli:")


class RunFacts(TypedDict):
    """What a process has learnt of the run by running it."""

    usage: Usage
    warnings: list[str]
    # None if nothing asked for it.
    judge: str | None
    own_agent: bool
    fault_applied: bool
    faults: dict[str, str]
    # --persona-case matched a case.
    case_matched: bool


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.settings = read_settings(config)
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        self.releases = self._load_baselines()
        self.id: str = self.worker.get(_RUN_ID, self.worker["testrunuid"]) if self.worker else uuid.uuid4().hex[:12]
        # The recorder moves it if another run is writing there.
        self.out = self.settings.out
        self.judge_models: set[str] = set()
        self.case_matched = False
        self.hints: list[str] = []
        self.collection = Collection(config, self.settings)
        self.casts = Casts(config, self.settings, self.collection, self.user_model)
        self.progress = Progress()
        config.add_cleanup(self._close)

    @property
    def session(self) -> pytest.Session:
        watcher: Any = self.config.pluginmanager.get_plugin("persona-test-watcher")
        return watcher.session

    @property
    def concurrency(self) -> int:
        return max(1, self.settings.calls.concurrency // (self.worker["workercount"] if self.worker else 1))

    @cached_property
    def pool(self) -> ModelPool:
        from persona_test.models import ModelPool

        calls = replace(self.settings.calls, concurrency=self.concurrency)
        if self.settings.case and calls.cache_mode == "auto":
            calls = replace(calls, cache_mode="use")
        return ModelPool(
            **vars(calls),
            hook=self.config.hook,
            run_id=self.id,
            shared=bool(self.worker),
            share=self._share(),
            dry_run=self.settings.dry_run in ("built-in", "own"),
            batched=self.settings.dry_run == "batch",
        )

    def public_settings(self) -> PersonaSettings:
        settings = self.settings
        return PersonaSettings(seed=settings.seed, size=settings.size, suite=settings.suite, out=self.out)

    def judge_model(self, name: str) -> Model:
        self.judge_models.add(name)
        return self.pool.model(name, "judge")

    def helper_model(self, name: str) -> Model:
        """For a measure that brings a model of its own. Like a judge, it is not under test."""
        return self.pool.model(name, "judge")

    def writer(self) -> Model | None:
        """Writes a hunt's lines. A local model that nobody asked for would take hours."""
        return self.user_model() if self.settings.user or not self.settings.judge.startswith(_NO_WRITERS) else None

    def user_model(self) -> Model:
        """Plays the other party in conversations. Unless it is named, it is never a model under test."""
        settings = self.settings
        judges = [] if settings.judge.startswith(_NO_WRITERS) else [settings.judge]
        others = (name for name in (*judges, *_LOCAL_USERS) if name not in settings.models)
        return self.pool.model(settings.user or next(others, DEFAULT_MODEL), role="user")

    @property
    def open_pool(self) -> ModelPool | None:
        """The pool, if anything has used it."""
        return vars(self).get("pool")

    def usage(self) -> Usage:
        return self.open_pool.usage() if self.open_pool else total_usage([])

    def facts(self) -> RunFacts:
        warnings = [*(self.open_pool.warnings if self.open_pool else ()), *self.hints[:1]]
        if self.settings.calls.cache_mode == "replay" and self.usage()["cached"]:
            warnings.append("This was a replay: no model was asked, so it tested nothing new about any model.")
        if self.casts.overridden and self.config.getoption("persona_agent"):
            warnings.append("--persona-agent has no effect where `make_agent` is overridden.")
        return RunFacts(
            usage=self.usage(),
            warnings=warnings,
            judge=redact(self.settings.judge) if self.judge_models else None,
            own_agent=self.casts.overridden,
            fault_applied=self.casts.fault_applied,
            faults={name: fault.description for name, fault in self.casts.faults().items()},
            case_matched=self.case_matched,
        )

    def pytest_collection_finish(self) -> None:
        if not self.worker and self.collection.selected and self.config.pluginmanager.has_plugin("terminalreporter"):
            self.progress.open()

    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """After a file, or a model's part of it, free the local models that no later test asks for."""
        model_of = self.collection.model_of
        if self.open_pool and nextitem and (nextitem.path, model_of(nextitem)) != (item.path, model_of(item)):
            later = self.session.items[self.session.items.index(nextitem) :]
            needed = {model_of(each) for each in later if "model" in getattr(each, "fixturenames", ())}
            if any("judge" in getattr(each, "fixturenames", ()) for each in later):
                needed |= self.judge_models
            self.pool.unload_except(needed)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A worker on another host does not have the files.
        files = self.releases.last, self.releases.pinned, self.releases.accepted
        node.workerinput[_BASELINES] = [baseline.to_text() if baseline else "" for baseline in files]
        node.workerinput[_RUN_ID] = self.id

    def _load_baselines(self) -> Releases:
        settings = self.settings
        if self.worker:
            texts = self.worker.get(_BASELINES, [""] * 3)
            last, pinned, accepted = (Baseline.from_text(text) if text else None for text in texts)
            return Releases(last=last, pinned=pinned, accepted=accepted, accepting=settings.accept)
        try:
            releases = Releases.load(settings.baseline, settings.pinned, settings.accepted, settings.accept)
            if settings.save_baseline:
                refuse_other_files(settings.save_baseline)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        return releases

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
        if self.open_pool:
            self.pool.close()
