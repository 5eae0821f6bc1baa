"""The `persona-test` command. Its subcommands come through the hook `pytest_persona_commands`."""

from __future__ import annotations

import argparse
import importlib
import io
import sys
import textwrap
from collections.abc import Mapping, Sequence
from types import ModuleType

from persona_test.cli import _commands
from persona_test.cli._plugins import plugin_manager
from persona_test.core.commands import TASKS, commands_in
from persona_test.core.errors import InputError, PersonaTestError
from persona_test.core.secrets import redact

__all__ = ["main"]

# The same numbers as pytest's.
EXIT_FAILED, EXIT_INTERRUPTED, EXIT_BAD_INPUT = 1, 2, 4
_HELP_WIDTH = 100


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `persona-test` command.

    Args:
        argv: The arguments after the program's name. By default they are those of the process.

    Returns:
        The exit code: 0 for success, 1 for a failure, 2 for an interruption and 4 for invalid input.

    Raises:
        SystemExit: The arguments cannot be parsed, or ask for help.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        parser = _parser(arguments[:1])
        options, others = parser.parse_known_args(arguments)
        if hasattr(options, "pytest_arguments"):
            options.pytest_arguments = [argument for argument in others if argument != "--"]
        elif others:
            parser.error(f"unrecognized arguments: {' '.join(others)}")
        return int(options.run(options))
    except (PersonaTestError, OSError) as error:
        print(f"persona-test: {redact(str(error))}", file=sys.stderr)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _parser(wanted: Sequence[str]) -> argparse.ArgumentParser:
    commands = {name: importlib.import_module(module) for name, module in _modules(wanted).items()}
    parser = argparse.ArgumentParser(
        prog="persona-test",
        usage="%(prog)s COMMAND [--help] ...",
        description=f"Checks run with `pytest persona_specs/`. These commands do the rest.\n\n{_by_task(commands)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND", prog=parser.prog, help=argparse.SUPPRESS)
    for name, command in commands.items():
        subparser = subparsers.add_parser(name, description=command.__doc__)
        command.configure(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def _modules(wanted: Sequence[str]) -> dict[str, str]:
    """The module of the command that was asked for, or else of every command."""
    # Asking the hook imports every method, which `merge` or `report` should not wait for.
    for module in commands_in(_commands.__name__):
        if (name := module.rpartition(".")[2]) in wanted:
            return {name: module}
    found: dict[str, str] = {}
    for modules in reversed(plugin_manager().hook.pytest_persona_commands()):
        for module in modules:
            name = module.rpartition(".")[2].replace("_", "-")
            if found.setdefault(name, module) != module:
                raise InputError(f"{found[name]} and {module} are both the command {name}. Rename the second.")
    return {name: module for name, module in found.items() if name in wanted} or found


def _by_task(commands: Mapping[str, ModuleType]) -> str:
    lines: dict[str, list[str]] = {task: [] for task in TASKS}
    width = max(map(len, commands))
    for name, command in sorted(commands.items()):
        summary = (command.__doc__ or "").partition("\n")[0]
        line = textwrap.fill(f"  {name:{width}}  {summary}", _HELP_WIDTH, subsequent_indent=" " * (width + 4))
        lines.setdefault(getattr(command, "TASK", "other"), []).append(line)
    return "\n\n".join("\n".join([f"{task}:", *own]) for task, own in lines.items() if own)
