"""Join the records of `--persona-shard I/N` runs, and gate every check once.

It refuses shards that are missing, overlap or come from different runs, and exits with 1 if a gate does not pass.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import sys
from pathlib import Path

from persona_test.cli._commands._verdicts import add_margin, print_verdicts
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.core.usage import total_usage
from persona_test.reports import publish
from persona_test.runs import (
    RecordWriter,
    Releases,
    load_record,
    merge_shards,
    refuse_other_files,
    require_all_shards,
    save_baseline,
)

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="DIR", help="each shard's record folder")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("persona-results"),
        metavar="DIR",
        help="the folder for the merged record (default: %(default)s)",
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="FILE", help="the baseline to compare with (default: that of the shards)"
    )
    parser.add_argument("--save-baseline", type=Path, metavar="FILE", help="write the merged scores as a baseline")
    add_margin(parser)
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="import this module, which defines an Analysis that the checks use",
    )


def run(options: argparse.Namespace) -> int:
    records = [load_record(folder) for folder in options.shards]
    require_all_shards(records)
    if any(record.folder.resolve() == options.out.resolve() for record in records):
        raise InputError(f"{options.out} holds one of the shards. Choose another --out.")
    _import(options.modules)
    # Shards do not apply their baselines, so the merge must.
    last, pinned, accepted = (
        next((Path(str(path)) for record in records if (path := record.summary.get(name))), None)
        for name in ("baseline", "pinned_baseline", "accepted_baseline")
    )
    last = options.baseline or last
    if options.margin is not None and not last:
        raise InputError("--margin needs --baseline FILE.")
    if options.save_baseline:
        refuse_other_files(options.save_baseline)
    releases = Releases.load(last, pinned, accepted)
    with contextlib.closing(RecordWriter(options.out)) as writer:
        results = merge_shards(records, releases, margin=options.margin, on_case=writer.add_case)
        results.settings["baseline"] = str(last) if last else None
        if options.save_baseline:
            try:
                if results.settings["fault"] or len(results.settings["models"]) > 1:
                    raise InputError("the shards have a planted fault or several models")
                save_baseline(results, options.save_baseline, gated_on=last, is_gone=lambda saved: False)
            except InputError as error:
                results.problems.append(f"The baseline {options.save_baseline} was not saved: {error}.")
        summary = results.summary(total_usage(record.summary["calls"] for record in records), ended=True)
        publish(writer, summary)
    code = print_verdicts(results, summary)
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
