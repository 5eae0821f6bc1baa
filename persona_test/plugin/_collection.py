"""Checks as pytest collects them: one test per model, one per part under xdist, and their descriptions."""

import inspect
import os
import re
import shlex
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from persona_test.core.secrets import redact
from persona_test.plugin._marks import SPEC_ATTRIBUTE
from persona_test.plugin._options import key_of
from persona_test.plugin._settings import Settings
from persona_test.plugin.checks import Spec
from persona_test.runs import Check, names_check

# The options that decide what a case is asked and answers.
_RERUN_OPTIONS = (
    *("judge", "user", "agent", "setting", "judge-setting", "reasoning-tokens"),
    *("suite", "size", "seed", "fault", "cache-dir"),
)
_PARTS_PER_WORKER = 2


def spec_of(item: Any) -> Spec | None:
    return getattr(getattr(item, "function", None), SPEC_ATTRIBUTE, None)


def part_of(item: pytest.Item) -> tuple[int, int] | None:
    return _parameters(item).get("_persona_part")


class Collection:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        # Before and after deselection.
        self.collected: list[Check] = []
        self.selected: list[Check] = []
        self.skipped_modules: list[str] = []

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        models = self._settings.models
        if len(models) > 1 and "model" in metafunc.fixturenames:
            metafunc.parametrize("model", models, indirect=True, ids=_model_id)
        spec = spec_of(metafunc)
        if spec and (count := self._part_count(spec)) > 1:
            metafunc.parametrize("_persona_part", [(index + 1, count) for index in range(count)], ids=_part_id)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        # pytest collects a file twice under --keep-duplicates, but a record has one entry for each check.
        first = {item.nodeid: item for item in reversed(items)}
        items[:] = [item for item in items if not spec_of(item) or first[item.nodeid] is item]
        self.collected = self._describe_all(items)
        if self._settings.case or self._settings.dry_run:
            self._config.hook.pytest_deselected(items=[item for item in items if not spec_of(item)])
            items[:] = filter(spec_of, items)
        if self._config.getoption("loadgroup", False):
            self._group_simulations(items)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected = self._describe_all(session.items)

    def model_of(self, item: pytest.Item) -> str:
        """The name of a test's model, or "" if a comparison of models gave it none."""
        models = self._settings.models
        model = _parameters(item).get("model") if len(models) > 1 else models[0]
        return model if model in models else ""

    def describe(self, item: pytest.Item) -> Check:
        spec = spec_of(item)
        assert spec and isinstance(item, pytest.Function)
        models, model = self._settings.models, self.model_of(item)
        part = part_of(item)
        label = _without(item.callspec.id, _part_id(part) if part else "") if _parameters(item) else ""
        variant = _without(label, _model_id(model)) if model and len(models) > 1 else label
        parent = item.getparent(pytest.Class)
        test = f"{parent.name}::{item.originalname}" if parent else item.originalname
        thresholds = [value for pattern, value in self._settings.thresholds.items() if names_check(pattern, spec.name)]
        assert item.parent
        return structs.replace(
            spec.check,
            id=f"{item.parent.nodeid}::{item.originalname}{_brackets(label)}",
            model=redact(model) if model else None,
            variant=variant,
            file=Path(os.path.relpath(item.path, self._config.rootpath)).as_posix(),
            test=test,
            at_least=thresholds[-1] if thresholds else spec.check.at_least,
            description=inspect.getdoc(item.function) or "",
            rerun=self._rerun_command(item.path, f"{test}{_brackets(variant)}", model),
        )

    def _describe_all(self, items: list[pytest.Item]) -> list[Check]:
        return list({check.id: check for check in map(self.describe, filter(spec_of, items))}.values())

    def _part_count(self, spec: Spec) -> int:
        settings, option = self._settings, self._config.option
        workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
        needs_whole = settings.case or settings.shard or settings.early_stop or getattr(option, "lf", False)
        if workers < 2 or not settings.split or needs_whole or not spec.check.portable:
            return 1
        if isinstance(spec.cases, str):
            # A fixture's cases cannot be counted yet.
            large = settings.size == "paper" or settings.suite is not None or settings.split == 1
        else:
            large = len(spec.cases) >= settings.split
        return workers * _PARTS_PER_WORKER if large else 1

    def _group_simulations(self, items: list[pytest.Item]) -> None:
        """Checks that read the same simulations go to one worker, which then runs each simulation once."""
        for item in items:
            if (spec := spec_of(item)) and spec.check.simulation:
                part = part_of(item)
                item.add_marker(pytest.mark.xdist_group(f"{item.path.stem}{part[0] if part else ''}"))

    def _rerun_command(self, path: Path, test: str, model: str | None) -> str:
        words = ["pytest", f"{os.path.relpath(path, self._config.invocation_params.dir)}::{test}"]
        if model and (self._config.getoption("persona_model") or len(self._settings.models) > 1):
            words.append(f"--persona-model={model}")
        for name in _RERUN_OPTIONS:
            given = self._config.getoption(key_of(name)) or []
            words += [f"--persona-{name}={value}" for value in (given if isinstance(given, list) else [given])]
        return redact(shlex.join([*words, "--persona-case"]))


def _parameters(item: pytest.Item) -> Any:
    return getattr(getattr(item, "callspec", None), "params", {})


def _model_id(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._:/#-]", "_", redact(name))


def _part_id(part: tuple[int, int]) -> str:
    return f"part{part[0]}of{part[1]}"


def _without(label: str, token: str) -> str:
    """Ours are the last parameters of a test."""
    return label.removesuffix(token).removesuffix("-") if token else label


def _brackets(label: str) -> str:
    return f"[{label}]" if label else ""
