"""A user's project in a temporary folder, run through pytester."""

import json
import textwrap

# pytester forgets the modules that a run imports. Imported here, they load once for all runs.
import persona_test.plugin._execution
import persona_test.plugin._recorder
import persona_test.reports._history
import persona_test.reports._html  # noqa: F401
from persona_test.runs import load_record

PRELUDE = """
import os
import pytest
from persona_test import Persona, Question, dimension

def questions(personas, each=1):
    people = [Persona(f"p{i}", f"Person {i}", f"Profile {i}.", {"number": i, "side": i % 2}) for i in range(personas)]
    return [
        Question(f"{p.id}-q{j}", p, f"Question {j}?", ("tea", "coffee"), ("tea", "coffee")[p.traits["side"]])
        for p in people
        for j in range(each)
    ]

def number(question):
    return question.persona.traits["number"]
"""

QUICK = ("-p", "no:asyncio", "-p", "no:anyio", "-p", "no:hypothesispytest")


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def write(self, source, name="test_spec.py"):
        (self.path / name).write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")

    def run(self, *arguments):
        return self.pytester.runpytest(*QUICK, *arguments)

    def run_apart(self, *arguments):
        return self.pytester.runpytest_subprocess(*QUICK, *arguments, timeout=300)

    def summary(self, folder="persona-results"):
        def refuse(constant):
            raise ValueError(constant)

        return json.loads((self.path / folder / "summary.json").read_text(encoding="utf-8"), parse_constant=refuse)

    def check(self, name=None, folder="persona-results"):
        return next(entry for entry in self.summary(folder)["dimensions"] if name in (None, entry["name"]))

    def cases(self, folder="persona-results"):
        return list(load_record(self.path / folder).cases())
