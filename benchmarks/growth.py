"""Time, memory and bytes on disk at ten times the usual size, for each thing that can grow.

Run from the repository's root: python -m benchmarks.growth [NAME ...]
The model is scripted. A run of one case is subtracted from times and memory, so that start-up hides nothing.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.api_job import timed

USUAL = {"personas": 50, "questions": 20, "memories": 300, "turns": 20, "respondents": 500, "checks": 25}
SPEC = """
import os, random
from persona_test import Memory, Persona, Question, dimension
from persona_test.conversations import User, converse
from persona_test.surveys import AgainstPeople, load_survey

size = dict(personas=50, questions=20, memories=0, checks=1) | {os.environ["WHAT"]: int(os.environ["SIZE"])}
what = os.environ["WHAT"]
words = lambda count, *seed: " ".join(f"w{n}" for n in random.Random(str(seed)).choices(range(9999), k=count))
if what in ("checks", "nothing"):
    size |= dict(personas=5 if what == "checks" else 1, questions=2)
cast = [
    Persona(f"p{p}", f"P{p}", words(100, p), {}, tuple(Memory(words(25, p, m)) for m in range(size["memories"])))
    for p in range(size["personas"])
]
cases = [Question(f"q{q}", p, words(12, q), ("yes", "no"), "yes") for p in cast for q in range(size["questions"])]
extra = {}
if what == "respondents":
    with open("people.csv", "w") as file:
        rows = (f"{20 + n % 60},{('yes', 'no')[n % 2]},{'xyz'[n % 3]}" for n in range(size[what]))
        print("age,a,b", *rows, sep="\\n", file=file)
    cases = load_survey("people.csv", profile=["age"]).questions("a", "b")
    extra = dict(analysis=AgainstPeople(), beside="commonest")
if what == "turns":
    @dimension("talk", persona=cast[:10])
    def test_talk(agent, persona):
        converse(agent, User(script=[words(20, turn) for turn in range(size[what])]))
else:
    for number in range(size["checks"]):
        @dimension(f"pick.n{number}", question=cases, **extra)
        def check(agent, question):
            assert agent.choose(question) == question.answer
        globals()[f"test_{number}"] = check
"""
CONFTEST = """
import os, random
from persona_test.models import Backend, Reply

class Scripted(Backend):
    identity = {"route": "scripted"}

    def generate(self, request):
        draw = random.Random(len(request.messages) * 7919 + len(request.messages[0]["content"]))
        said = " ".join(f"w{draw.randrange(9999)}" for _ in range(30))
        return Reply(text=said if os.environ["WHAT"] == "turns" else "Answer: A")

def pytest_persona_backend(name):
    return Scripted()
"""


def measure(what, size):
    """CPU seconds, peak MB, and the bytes of the record, the cache and the report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_size.py").write_text(SPEC)
        (folder / "conftest.py").write_text(CONFTEST)
        plugins = "-p", "persona_test", "--persona-model=scripted", "--persona-agent=memory"
        environment = os.environ | {"WHAT": what, "SIZE": str(size), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        cost = timed([sys.executable, "-m", "pytest", "-q", *plugins], folder, environment)
        patterns = "persona-results/*.json*", ".persona-cache/*", "persona-results/report.html"
        return cost.cpu, cost.megabytes, *(sum(path.stat().st_size for path in folder.glob(one)) for one in patterns)


def least(what, size):
    """Of three runs: a usual size adds little to start-up, and one run's noise would swamp that."""
    return [min(column) for column in zip(*(measure(what, size) for _ in range(3)), strict=True)]


if __name__ == "__main__":
    measure("nothing", 1)
    idle = [*least("nothing", 1)[:2], 0, 0, 0]
    print(
        "| Ten times the | From | CPU | Memory | Record | Cache | Report | In all |\n|---|---|---|---|---|---|---|---|"
    )
    for what in sys.argv[1:] or USUAL:
        small, large = least(what, USUAL[what]), least(what, 10 * USUAL[what])
        ratios = (f"{(b - base) / max(a - base, 0.1):.1f}" for a, b, base in zip(small, large, idle, strict=True))
        print(f"| {what} | {USUAL[what]} | {' | '.join(ratios)} | {large[0]:.0f} s, {large[1]:.0f} MB |", flush=True)
