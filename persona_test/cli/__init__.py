"""The `persona-test` command. Each module in `_commands` is one subcommand, with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import io
import pkgutil
import sys
from collections.abc import Sequence

from persona_test.cli import _commands
from persona_test.core.errors import InputError, PersonaTestError

__all__ = ["main"]

# The same numbers as pytest's.
EXIT_FAILED, EXIT_INTERRUPTED, EXIT_BAD_INPUT = 1, 2, 4


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = _parser(arguments[:1])
    options, others = parser.parse_known_args(arguments)
    if hasattr(options, "pytest_arguments"):
        options.pytest_arguments = [argument for argument in others if argument != "--"]
    elif others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        return int(options.run(options))
    except (PersonaTestError, OSError) as error:
        print(f"persona-test: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _parser(wanted: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="persona-test", description="Tools beside `pytest persona_specs/`.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(_commands.__path__) if not module.name.startswith("_")]
    # Only the help text needs every command imported.
    for name in [name for name in names if name in wanted] or names:
        command = importlib.import_module(f"{_commands.__name__}.{name}")
        description = command.__doc__ or ""
        subparser = subparsers.add_parser(name, help=description.partition("\n")[0], description=description)
        command.configure(subparser)
        subparser.set_defaults(run=command.run)
    return parser
