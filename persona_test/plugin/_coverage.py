"""Finds the gates that a run should have held and did not, as opposed to those that the user left out."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from persona_test.plugin._collection import names_check
from persona_test.runs import Baseline, Check, SavedCheck

_FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise")


class Selection:
    def __init__(self, config: pytest.Config, collected: Sequence[Check], selected: Sequence[Check]) -> None:
        self._config = config
        self._collected = collected
        self._selected = selected
        named_tests = any("::" in argument for argument in config.args)
        self._filtered = named_tests or any(config.getoption(name, None) for name in _FILTERS)

    def left_out(self, baseline: Baseline | None) -> list[str]:
        """A warning if the user's choice of tests leaves out checks of the baseline."""
        if not baseline or not self._selected:
            return []
        labels = [saved.label for saved in baseline.missing_from(self._selected) if not self._expected(saved)]
        return [f"Checks of the baseline that this run left out: {', '.join(labels)}."] if labels else []

    def missing_gates(
        self, baseline: Baseline | None, floors: Iterable[str], skipped_modules: Iterable[str]
    ) -> dict[str, str]:
        """Each problem, under the node id that it is reported as."""
        problems = {}
        for saved in baseline.missing_from(self._selected) if baseline else ():
            if self._expected(saved):
                problems[f"{saved.file}::{saved.test}[{saved.label}]"] = (
                    f"The check {saved.label} is in the baseline and vanished from this run. "
                    "Restore it, or drop it on purpose with --persona-save-baseline."
                )
        # Floors in the ini file also serve runs of one file, or of tests that are no checks.
        whole_run = self._collected and not self._filtered and all(map(Path.is_dir, self._paths(self._config.args)))
        for pattern in floors if whole_run or self._config.getoption("persona_floor") else ():
            if not any(names_check(pattern, check.name) for check in self._collected):
                problems[f"persona-test::floor[{pattern}]"] = (
                    f"The floor for {pattern} matches no check. Mend its name."
                )
        for nodeid in () if self._filtered else skipped_modules:
            problems[f"{nodeid}::checks"] = (
                f"{nodeid} was skipped as a whole, so its checks measured nothing. To leave it out, use --ignore."
            )
        return problems

    def _expected(self, saved: SavedCheck) -> bool:
        if self._filtered:
            return False
        path = (self._config.rootpath / saved.file).resolve()
        if not path.exists():
            return True
        ignored = self._paths(self._config.getoption("ignore") or ())
        globs = self._paths(self._config.getoption("ignore_glob") or ())
        if any(map(path.is_relative_to, ignored)) or any(fnmatch.fnmatch(str(path), str(glob)) for glob in globs):
            return False
        return any(map(path.is_relative_to, self._paths(self._config.args)))

    def _paths(self, arguments: Iterable[str]) -> list[Path]:
        return [(self._config.invocation_params.dir / argument).resolve() for argument in arguments]
