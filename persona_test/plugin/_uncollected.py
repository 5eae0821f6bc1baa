"""A gate that pytest does not collect would hold nothing back, and nobody would hear of it."""

import inspect
import unittest
from collections.abc import Iterator, Sequence
from types import FunctionType

import pytest

from persona_test.core.errors import InputError
from persona_test.plugin._marks import SPEC_ATTRIBUTE


def refuse_uncollected(module: pytest.Module | pytest.Class, gates: Sequence[FunctionType]) -> None:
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
