"""Finds the gates that a run should have held and did not, as opposed to those that the user left out."""

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from persona_test.runs import Check, Releases, SavedCheck, names_check


class Selection:
    def __init__(self, config: pytest.Config, collected: Sequence[Check], selected: Sequence[Check]) -> None:
        self._config = config
        self._collected = collected
        self._selected = selected
        # -k and -m choose among what was collected. These keep tests from being collected at all.
        self._partial = any("::" in argument for argument in config.args) or bool(config.getoption("lf", False))

    def gone(self, releases: Releases) -> list[SavedCheck]:
        return [saved for saved in releases.missing_from(self._collected) if self.would_be_collected(saved)]

    def left_out(self, releases: Releases) -> list[str]:
        """A warning if the user's choice of tests leaves out checks of the baseline."""
        gone = self.gone(releases)
        labels = [saved.label for saved in releases.missing_from(self._selected) if saved not in gone]
        return [f"Checks of the baseline that this run left out: {', '.join(labels)}."] if labels else []

    def missing_gates(
        self, releases: Releases, floors: Iterable[str], skipped_modules: Iterable[str]
    ) -> dict[str, str]:
        """Each problem, under the node id that it is reported as."""
        problems = {
            f"{saved.file}::{saved.test}[{saved.label}]": (
                f"The check {saved.label} is in the baseline and vanished from this run. "
                f"Restore it, or drop it on purpose with --persona-accept {saved.name}."
            )
            for saved in self.gone(releases)
            if not releases.may_vanish(saved)
        }
        # Floors in the ini file also serve runs of one file, or of tests that are no checks.
        whole_run = self._collected and not self._partial and all(map(Path.is_dir, self._paths(self._config.args)))
        for pattern in floors if whole_run or self._config.getoption("persona_floor") else ():
            if not any(names_check(pattern, check.name) for check in self._collected):
                problems[f"persona-test::floor[{pattern}]"] = (
                    f"The floor for {pattern} matches no check. Mend its name."
                )
        for nodeid in skipped_modules:
            problems[f"{nodeid}::checks"] = (
                f"{nodeid} was skipped as a whole, so its checks measured nothing. To leave it out, use --ignore."
            )
        return problems

    def is_gone(self, saved: SavedCheck) -> bool:
        exists = any((check.name, check.variant) == (saved.name, saved.variant) for check in self._collected)
        return not exists and self.would_be_collected(saved)

    def would_be_collected(self, saved: SavedCheck) -> bool:
        path = (self._config.rootpath / saved.file).resolve()
        if self._partial or not path.exists():
            return not self._partial
        ignored = self._paths(self._config.getoption("ignore") or ())
        globs = self._paths(self._config.getoption("ignore_glob") or ())
        if any(map(path.is_relative_to, ignored)) or any(fnmatch.fnmatch(str(path), str(glob)) for glob in globs):
            return False
        return any(map(path.is_relative_to, self._paths(self._config.args)))

    def _paths(self, arguments: Iterable[str]) -> list[Path]:
        return [(self._config.invocation_params.dir / argument).resolve() for argument in arguments]
