"""Have a model write schedules for the residents of a world.

Residents who have a schedule keep it. Read the result before you use it.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

import msgspec
import yaml

from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.files.writing import write_text
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_MODEL, add_model_options
from persona_test.values import ValuePrompts
from persona_test.values.town import FORMAT, write_schedules

TASK = commands.BUILD


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("world", type=Path, help="a world's YAML or JSON file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the new file to write")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the author (default: %(default)s)")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    # Also one that this command wrote: the user is told to read and edit it.
    if options.out.exists():
        raise InputError(f"{options.out} exists. Give --out a new file.")
    with open_pool(options) as pool:
        written = write_schedules(options.world, pool.model(options.model, role="writer"), ValuePrompts())
    document = {"format": FORMAT, **msgspec.to_builtins(written.file)}
    if options.out.suffix.lower() == ".json":
        text = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
    else:
        text = yaml.safe_dump(document, allow_unicode=True, sort_keys=False, width=120)
    write_text(options.out, text)
    print(f"Wrote {options.out} with {written.residents} new schedules. Asked again {written.asked_again} times.")
    if written.problems:
        remedy = "Fix these in that file, or run this command on it with another --model or --seed:"
        print(remedy, *written.problems, sep="\n  ", file=sys.stderr)
    return 1 if written.problems else 0
