"""Rerun your specs with a fault planted in the agent, and list the faults that no gate caught.

It exits 1 if a fault went through. If persona-baseline.json exists and no other baseline is named, it gates on that.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from persona_test.cli import EXIT_FAILED
from persona_test.cli._commands._pytest_runs import SpecRun, pass_on_to_pytest, run_specs
from persona_test.core import commands
from persona_test.core.errors import InputError, PersonaTestError
from persona_test.reports import label_of, printable

TASK = commands.GATE
_NAMES_SHOWN = 3
_USUAL_BASELINE = "persona-baseline.json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fault", action="append", metavar="NAME", help="plant only this fault. Repeatable")
    pass_on_to_pytest(parser)


def run(options: argparse.Namespace) -> int:
    arguments = options.pytest_arguments
    clean = run_specs(arguments)
    if not _has_baseline(clean) and not clean.exit_code and Path(_USUAL_BASELINE).is_file():
        arguments = [*arguments, f"--persona-baseline={_USUAL_BASELINE}"]
        clean = run_specs(arguments)
    if clean.exit_code:
        raise PersonaTestError(f"The specs must pass before faults are planted, and they do not:\n{clean.output}")
    known, calls = clean.summary["faults"], clean.summary["calls"]
    faults = list(dict.fromkeys(options.fault or known))
    if unknown := [fault for fault in faults if fault not in known]:
        raise InputError(f"There is no fault {unknown[0]!r}. Choose from {', '.join(known)}.")
    each = calls["made"] + calls["cached"]
    print(f"Planting {len(faults)} faults: up to about {each * len(faults):,} calls, {each:,} for each.", flush=True)
    tried, missed = 0, []
    for fault in faults:
        faulty = run_specs(arguments, f"--persona-fault={fault}")
        caught, finding = _finding(faulty)
        if faulty.exit_code or faulty.summary["fault_applied"]:
            tried += 1
            missed += [] if caught else [fault]
        else:
            finding = "does not apply: these specs give it nothing to change"
        print(printable(f"{fault:<16} {finding}"), flush=True)
    print(f"\nCaught {tried - len(missed)} of {tried} faults.")
    if missed:
        print("No gate caught these:", *(f"  {fault}: {known[fault]}" for fault in missed), sep="\n")
        if not _has_baseline(clean):
            print(f"Without a baseline, no check fails for a drop. Save one: --persona-save-baseline {_USUAL_BASELINE}")
    return EXIT_FAILED if missed else 0


def _has_baseline(specs: SpecRun) -> bool:
    return any(check["release"] for check in specs.checks)


def _finding(faulty: SpecRun) -> tuple[bool, str]:
    """A check that merely crashed on the fault has not measured it."""
    red = [label_of(check) for check in faulty.checks if check["verdict"] in ("fail", "inconclusive")]
    if red := red + list(faulty.failed_tests):
        more = f" and {len(red) - _NAMES_SHOWN} more" if len(red) > _NAMES_SHOWN else ""
        return True, f"caught by {', '.join(red[:_NAMES_SHOWN])}{more}"
    if faulty.exit_code:
        reasons = [check["reasons"][0] for check in faulty.checks if check["verdict"] == "incomplete"]
        return False, f"NOT MEASURED: {next(iter(reasons), 'a test crashed.')}"
    return False, "MISSED"
