"""Join the records of `--persona-shard I/N` runs, and gate every check once.

It refuses shards that are missing, overlap or come from different runs, and exits 1 if a gate is not green.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import sys
from pathlib import Path

from persona_test.cli._commands._verdicts import add_margin, print_verdicts
from persona_test.core.errors import InputError
from persona_test.reports import publish
from persona_test.runs import (
    RecordWriter,
    load_baseline,
    load_record,
    merge_shards,
    require_all_shards,
    shards_baseline,
    total_usage,
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="DIR", help="each shard's record folder")
    parser.add_argument("--out", type=Path, default=Path("persona-results"), metavar="DIR", help="the merged record")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="the last release (default: that of the shards)")
    parser.add_argument("--save-baseline", type=Path, metavar="FILE", help="write the merged scores as a baseline")
    add_margin(parser)
    parser.add_argument(
        "--import", dest="modules", action="append", default=[], metavar="MODULE", help="defines an Analysis of yours"
    )


def run(options: argparse.Namespace) -> int:
    records = [load_record(folder) for folder in options.shards]
    require_all_shards(records)
    if any(record.folder.resolve() == options.out.resolve() for record in records):
        raise InputError(f"{options.out} holds one of the shards. Choose another --out.")
    _import(options.modules)
    baseline_path = options.baseline or shards_baseline(records)
    if options.margin is not None and not baseline_path:
        raise InputError("--margin needs --baseline FILE.")
    baseline = load_baseline(baseline_path) if baseline_path else None
    with contextlib.closing(RecordWriter(options.out)) as writer:
        ledger = merge_shards(records, baseline, margin=options.margin, on_case=writer.add_case)
        ledger.settings["baseline"] = str(baseline_path) if baseline_path else None
        if options.save_baseline:
            try:
                ledger.baseline().save(options.save_baseline)
            except InputError as error:
                ledger.problems.append(f"The baseline {options.save_baseline} was not saved: {error}.")
        summary = ledger.summary(total_usage(record.summary["calls"] for record in records), ended=True)
        publish(writer, summary)
    code = print_verdicts(ledger, summary)
    print(f"Report: {writer.folder / 'report.html'}")
    return code


def _import(modules: list[str]) -> None:
    if modules:
        sys.path.insert(0, str(Path.cwd()))
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(f"--import {module}: {error}") from None
