"""Runs the user's specs in a process of their own, for the commands that pass their arguments on to pytest."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from persona_test.core.errors import InputError
from persona_test.runs import CheckEntry, Summary, checks_of, load_record

DEFAULT_SPECS = "persona_specs"


@dataclass(frozen=True, kw_only=True)
class SpecRun:
    exit_code: int
    output: str
    summary: Summary
    # The plain tests whose own assertion failed.
    failed_tests: Sequence[str]

    @property
    def checks(self) -> list[CheckEntry]:
        return checks_of(self.summary)


def pass_on_to_pytest(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"All other arguments go to pytest (default: {DEFAULT_SPECS}/, if it exists)."
    parser.allow_abbrev = False
    parser.set_defaults(pytest_arguments=[])


def run_specs(arguments: Sequence[str], *extra: str) -> SpecRun:
    if any(argument.partition("=")[0] in ("--persona-save-baseline", "--persona-accept") for argument in arguments):
        raise InputError("This command saves no baseline. Leave out --persona-save-baseline and --persona-accept.")
    with tempfile.TemporaryDirectory() as folder:
        junit = Path(folder) / "junit.xml"
        # Failures here must not reach the user's --lf, baseline, report or CI summary.
        private = [f"--persona-out={folder}", f"--junitxml={junit}", f"-ocache_dir={folder}/cache", "--maxfail=0"]
        private += ["-opersona_save_baseline=", "--tb=short"]
        private += [f"-otestpaths={DEFAULT_SPECS}"] if Path(DEFAULT_SPECS).is_dir() else []
        process = subprocess.run(
            [sys.executable, "-m", "pytest", *arguments, *private, *extra],
            capture_output=True,
            text=True,
            errors="replace",
            env={name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"},
        )
        output = process.stdout + process.stderr
        if not junit.exists() or not (Path(folder) / "summary.json").exists():
            raise InputError(f"pytest could not run the specs:\n{output}")
        summary = load_record(folder).summary
        return SpecRun(exit_code=process.returncode, output=output, summary=summary, failed_tests=_failed_tests(junit))


def _failed_tests(junit: Path) -> list[str]:
    failed = []
    for test in ElementTree.parse(junit).iter("testcase"):
        failure = test.find("failure")
        is_check = test.find("properties/property[@name='dimension']") is not None
        message = "" if failure is None else failure.get("message", "")
        if not is_check and message.startswith(("assert", "AssertionError", "Failed")):
            failed.append(test.get("name", ""))
    return failed
