"""A published name, argument, option or command is a promise. Add to the list in samples/ what the manual shows."""

import argparse
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import persona_test
from persona_test import cli
from persona_test.core import hooks
from persona_test.plugin._options import OPTIONS

ROOT = Path(__file__).parents[1]
PINNED = ROOT / "tests" / "samples" / "public_names.txt"


def packages():
    names = [f"persona_test.{module.name}" for module in pkgutil.iter_modules(persona_test.__path__) if module.ispkg]
    return [persona_test, *map(importlib.import_module, names)]


def with_arguments(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return name
    shown = [parameter.replace(annotation=parameter.empty, default=parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(shown)}"


def names_of(package):
    for name in getattr(package, "__all__", ()):
        value, path = getattr(package, name), f"{package.__name__}.{name}"
        yield with_arguments(path, value)
        if inspect.isclass(value):
            for member, method in vars(value).items():
                if not member.startswith("_") and (inspect.isfunction(method) or isinstance(method, property)):
                    yield with_arguments(f"{path}.{member}", method)


def flags_of(parser, command):
    flags = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from flags_of(subparser, f"{command} {name}")
        elif action.dest != "help":
            flags.append(action.option_strings[-1] if action.option_strings else action.dest.upper())
    yield " ".join([command, *flags])


def interface():
    specs = [with_arguments(name, hook) for name, hook in vars(hooks).items() if name.startswith("pytest_")]
    names = [name for package in packages() for name in names_of(package)]
    options = [f"--persona-{name}" for name, *_ in OPTIONS]
    return sorted([*names, *specs, *options, *flags_of(cli._parser([]), "persona-test")])


def parts(line):
    """A name, and its arguments in their order."""
    name, *arguments = re.split(r"[(), ]+", re.sub(r"(?<=[a-z]) (?=[a-z])", "/", line).strip(")"))
    return name, [argument for argument in arguments if argument not in ("", "*")]


def test_every_pinned_name_still_takes_its_arguments():
    now = dict(map(parts, interface()))
    pinned = dict(map(parts, PINNED.read_text(encoding="utf-8").splitlines()))
    by_keyword = {parts(line)[0] for line in PINNED.read_text(encoding="utf-8").splitlines() if "(*, " in line}
    for name, arguments in (*now.items(), *pinned.items()):
        # Options and keywords are given by name, so only their set is promised.
        arguments.sort(key=lambda argument: argument if argument.startswith("--") or name in by_keyword else "")
    kept = {name: [argument for argument in now[name] if argument in pinned[name]] for name in pinned if name in now}
    assert kept == pinned


def test_the_docs_mention_every_exported_name_and_every_option_and_command():
    docs = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    pinned = {parts(line)[0] for line in PINNED.read_text(encoding="utf-8").splitlines()}
    exported = {f"{p.__name__}.{name}": name for p in packages() for name in getattr(p, "__all__", ())}
    assert [path for path in exported if path not in pinned] == []
    assert [name for name in exported.values() if not re.search(rf"`[^`]*\b{name}\b", docs)] == []
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    listed = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    commands = {line.split()[1] for line in interface() if line.startswith("persona-test ")}
    assert [name for name, *_ in OPTIONS if f"`--persona-{name}" not in reference] == []
    assert [command for command in commands if f"`{command}`" not in listed] == []


def test_every_exported_function_documents_each_parameter():
    values = {getattr(p, name) for p in packages() for name in getattr(p, "__all__", ()) if callable(getattr(p, name))}
    undocumented = [
        f"{value.__name__}({parameter})"
        for value in filter(inspect.isfunction, values)
        for parameter in inspect.signature(value).parameters
        if not re.search(rf"(?m)^ +\**{parameter}:", inspect.getdoc(value) or "")
    ]
    assert undocumented == []
