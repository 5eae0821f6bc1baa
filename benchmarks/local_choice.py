"""Senate votes on a local model: pytest with the plugin against lm-evaluation-harness, on the same prompts.

Run from the repository's root: python -m benchmarks.local_choice [--agent memory]
Each gets an environment of its own under .tools, and runs offline.
"""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from benchmarks.api_job import our_python, python_with, timed
from benchmarks.local_job import ROOT, data_folder, parser_for, print_table
from persona_test.models.local._files import fetch_files
from persona_test.suites import Suite, load_suite, save_suite

TOLERANCE = 1e-4
SPEC = """
from persona_test import dimension, load_suite

@dimension("votes", question=load_suite("suite").questions())
def test_votes_as_recorded(agent, question):
    assert agent.choose(question) == question.answer
"""
ONE_LEAD = """
import pytest
from persona_test.agents import AgentPrompts, agent_factory

@pytest.fixture
def make_agent(pytestconfig):
    return agent_factory(pytestconfig.getoption("persona_agent"), prompts=AgentPrompts(choice_leads=("",)))
"""
CONFTEST = """
import json
from pathlib import Path

from benchmarks.local_job import NotingBackend

backends = []

def pytest_persona_backend(name):
    backends.append(NotingBackend(name.removeprefix("hf:")))
    return backends[-1]

def pytest_unconfigure():
    (ours,) = backends
    text = ours.session._chat._tokenizer.decode
    prompts = [{"text": text(ours.tokens(m)), "labels": labels, "found": row} for m, labels, row in ours.weighed]
    Path("ours.json").write_text(json.dumps({"seconds": ours.seconds, "tokens": ours.tokens_read, "prompts": prompts}))
"""


def with_whole_biography(persona):
    """It can mention the votes' own year, so it serves for timing only."""
    path = data_folder("congress") / "bioguide" / f"{persona.id}.json"
    entry = json.loads(path.read_bytes())
    return dataclasses.replace(persona, profile=f"{persona.profile} {entry.get('data', entry)['profileText']}")


def write_votes(folder, options):
    build = [
        "build",
        "congress",
        data_folder("congress"),
        "--congress=118",
        "--cutoff=2024-01-01",
        "--out",
        folder / "all",
    ]
    subprocess.run([sys.executable, "-m", "persona_test.cli", *build], check=True, stdout=subprocess.DEVNULL)
    whole = load_suite(folder / "all")
    known = {path.stem for path in (data_folder("congress") / "bioguide").iterdir()}
    decisions = [question for question in whole.questions("decision") if question.persona.id in known]
    sample = Suite([persona for persona in whole.personas if persona.id in known], decisions).sample(
        personas=options.senators, per_persona=options.votes, seed=0
    )
    personas = {p.id: with_whole_biography(p) if options.whole_biography else p for p in sample.personas}
    questions = [dataclasses.replace(q, persona=personas[q.persona.id]) for q in sample.questions()]
    save_suite(folder / "suite", Suite(personas.values(), questions))


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--senators", type=int, default=3)
    parser.add_argument("--votes", type=int, default=16, help="for each senator, each in two orders of the options")
    parser.add_argument("--agent", default="profile", help="such as memory, where less is shared")
    parser.add_argument("--whole-biography", action="store_true", help="a long profile, of which more is shared")
    parser.add_argument("--one-lead", action="store_true", help="one start of the reply, and not the default three")
    options = parser.parse_args()
    spec = SPEC + ONE_LEAD * options.one_lead
    pins = [f"{package}=={version(package).partition('+')[0]}" for package in ("torch", "transformers")]
    peer_python = python_with("lm-eval", "lm_eval==0.4.13", *pins, "accelerate")
    python = our_python(*pins, extra="local")
    weights = fetch_files(options.model).weights
    quiet = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"), "1")
    environment = {**os.environ, **quiet, "PYTHONPATH": str(ROOT)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_votes(folder, options)
        for file, text in (("test_votes.py", spec), ("conftest.py", CONFTEST), ("pytest.ini", "[pytest]\n")):
            (folder / file).write_text(text)
        choices = [f"--persona-model=hf:{options.model}", f"--persona-agent={options.agent}"]
        # pip has compiled the harness's modules; pytest compiles a plugin's on its first run.
        timed([python, "-m", "pytest", "-q", "--collect-only", "--noconftest"], folder, environment)
        our_cost = timed([python, "-m", "pytest", "-q", *choices], folder, environment)
        peer_cost = timed(
            [peer_python, Path(__file__).with_name("local_peer_lm_eval.py"), weights], folder, environment
        )
        ours, peer = (json.loads((folder / f"{who}.json").read_text()) for who in ("ours", "peer"))
    pairs = zip(ours["prompts"], peer["found"], strict=True)
    gap = max(abs(a - b) for prompt, row in pairs for a, b in zip(prompt["found"], row, strict=True))
    print(f"{len(ours['prompts'])} prompts, agent {options.agent}; from the loaded model to the last answer:")
    methods = (("persona-test", ours), ("lm-evaluation-harness", peer))
    print_table(options.model, [(method, run["tokens"], run["seconds"]) for method, run in methods])
    print(f"Whole processes (seconds / CPU seconds / MB): ours {our_cost}, the harness {peer_cost}", end=", ")
    print(f"{peer_cost.seconds / our_cost.seconds:.1f} times ours")
    print(f"Largest difference in a log-probability: {gap:.1e}")
    if gap > TOLERANCE:
        sys.exit(f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
