"""Finds the gates that a run should have applied and did not, as opposed to those that the user left out.

Runs that have nothing to do with this plugin can reach this module, so it imports the rest only when needed.
"""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import inspect
import unittest
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import TYPE_CHECKING

import pytest

from persona_test.core.errors import InputError
from persona_test.plugin._marks import SPEC_ATTRIBUTE

if TYPE_CHECKING:
    from persona_test.runs import Check, Releases, SavedCheck

_SPECS_FOLDER = "persona_specs"


@dataclass(frozen=True)
class Selection:
    """The checks that pytest collected and selected, against those that the baseline and the options name."""

    _config: pytest.Config
    collected: Sequence[Check]
    selected: Sequence[Check]
    # The node ids of modules with checks that skipped themselves.
    skipped_modules: Sequence[str]

    @property
    def _partial(self) -> bool:
        """-k and -m choose among what was collected. These keep tests from being collected at all."""
        return any("::" in argument for argument in self._config.args) or bool(self._config.getoption("lf", False))

    def gone(self, releases: Releases) -> list[SavedCheck]:
        return [saved for saved in releases.missing_from(self.collected) if self.would_be_collected(saved)]

    def left_out(self, releases: Releases) -> list[str]:
        """A warning if the user's choice of tests leaves out checks of the baseline."""
        gone = self.gone(releases)
        labels = [saved.label for saved in releases.missing_from(self.selected) if saved not in gone]
        return (
            [f"Checks of the baseline that this run left out: {', '.join(labels)}."] if labels and self.selected else []
        )

    def missing_gates(self, releases: Releases, thresholds: Iterable[str]) -> dict[str, str]:
        """Each problem, under the node id that it is reported as."""
        from persona_test.runs import names_check

        problems = {
            f"{saved.file}::{saved.test}[{saved.label}]": (
                f"The check {saved.label} is in the baseline and vanished from this run. "
                f"Restore it, or drop it on purpose with --persona-accept {saved.name}."
            )
            for saved in self.gone(releases)
            if not releases.may_vanish(saved)
        }
        # Thresholds in the ini file also serve runs of one file, or of tests that are no checks.
        whole_run = self.collected and not self._partial and all(map(Path.is_dir, self._paths(self._config.args)))
        for pattern in thresholds if whole_run or self._config.getoption("persona_floor") else ():
            if not any(names_check(pattern, check.name) for check in self.collected):
                problem = f"--persona-floor {pattern} matches no check. Check the spelling."
                problems[f"persona-test::floor[{pattern}]"] = problem
        for nodeid in self.skipped_modules:
            problem = f"{nodeid} was skipped as a whole, so its checks measured nothing. To leave it out, use --ignore."
            problems[f"{nodeid}::checks"] = problem
        return problems

    def is_gone(self, saved: SavedCheck) -> bool:
        exists = any(check.label == saved.label for check in self.collected)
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


def holds_checks(path: Path) -> bool:
    """Whether a module or folder that skipped itself has checks. Its decorators never ran, so they cannot say."""
    if _SPECS_FOLDER in path.parts:
        return True
    return any(map(_imports_the_decorator, path.rglob("*.py") if path.is_dir() else [path]))


def _imports_the_decorator(file: Path) -> bool:
    """By what its compiled code imports, so that no alias, comment or string changes the answer."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        names = set(_names(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
        return "dimension" in names and any(name.partition(".")[0] == "persona_test" for name in names)
    return False


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif constant == "persona_test":
            # As in `pt = pytest.importorskip("persona_test")`.
            yield constant


def refuse_uncollected(module: pytest.Module | pytest.Class, gates: Sequence[FunctionType]) -> None:
    """A gate that pytest does not collect would block nothing, and nobody would hear of it."""
    found = {id(getattr(test, SPEC_ATTRIBUTE, None)) for test in _tests_in(module.obj, module)}
    for gate in gates:
        spec, function = getattr(gate, SPEC_ATTRIBUTE), inspect.unwrap(gate)
        is_set_aside = gate.__name__.startswith("_") or not getattr(gate, "__test__", True)
        if id(spec) not in found and not is_set_aside:
            raise InputError(
                f"{module.nodeid}, line {function.__code__.co_firstlineno}: {spec.name} has a gate, but pytest does "
                f"not collect {gate.__qualname__}. Give it a name that starts with test_ and that no later function "
                "has, outside any class but a Test... one without __init__. To set it aside, start its name with _."
            )


def _tests_in(owner: object, rules: pytest.Module | pytest.Class) -> Iterator[object]:
    for name, value in inspect.getmembers_static(owner):
        if not inspect.isclass(value):
            if rules.istestfunction(value, name):
                yield getattr(owner, name)
        elif issubclass(value, unittest.TestCase) or (rules.istestclass(value, name) and _has_no_constructor(value)):
            yield from _tests_in(value, rules)


def _has_no_constructor(kind: type) -> bool:
    return not any("__init__" in vars(base) for base in kind.__mro__[:-1])


def withdraw_last_record(config: pytest.Config, options: argparse.Namespace) -> None:
    """Take back the last run's verdict when a run of the same specs dies before it has one of its own."""
    if any(getattr(options, name, None) for name in ("collectonly", "persona_case", "help", "showfixtures")):
        return
    start = config.invocation_params.dir
    given = getattr(options, "persona_out", None)
    with contextlib.suppress(TypeError):
        folder = start / given if given else config.rootpath / (config.getini("persona_out") or "persona-results")
        if (folder / "summary.json").is_file():
            paths = [start / text.partition("::")[0] for text in getattr(options, "file_or_dir", None) or ["."]]
            has_options = any(value for name, value in vars(options).items() if name.startswith("persona_"))
            _withdraw(folder, config.rootpath, [] if has_options else paths)


def _withdraw(folder: Path, root: Path, paths: list[Path]) -> None:
    from persona_test.core.usage import total_usage
    from persona_test.reports import publish
    from persona_test.runs import RecordWriter, RunResults, checks_of, load_record, settings_of

    # A folder that is not ours, or cannot be written, holds no verdict that we could take back.
    with contextlib.suppress(InputError, OSError):
        last = load_record(folder).summary
        files = [(root / check["definition"]["file"]).resolve() for check in checks_of(last)]
        if paths and not any(file.is_relative_to(path.resolve()) for file in files for path in paths):
            return
        results = RunResults(settings_of(last))
        results.problems.append(
            "The run stopped before any check ran. Its log has the cause, such as a spec that cannot be imported."
        )
        with contextlib.closing(RecordWriter(folder)) as writer:
            publish(writer, results.summary(total_usage([]), ended=False))
