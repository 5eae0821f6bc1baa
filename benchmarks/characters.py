"""How often the unedited starter blocks a faulty release, and a harmless one.

Run: python -m benchmarks.characters [--seeds N]             five cards, each with its own starter, and a scripted agent
     python -m benchmarks.characters --model MODEL CARD...   the built-in agent on a real model

The scripted agent knows only what it is given. It shrugs off one question in ten, and any change to its prompt or seed
draws those anew. Its rare faults occur in 1 reply of 20.
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from persona_test.cli import main as persona_test
from tests.support import card_player
from tests.support.server import ScriptedServer

SCRIPTED = """
import os
import pytest
from tests.support import card_player

@pytest.fixture(scope="session")
def make_agent():
    return card_player.make_agent(os.environ["RELEASE"], seed=int(os.environ["SEED"]), slips=0.1)
"""
REAL = """
import os
import pytest
from persona_test.agents import AgentPrompts, agent_factory

@pytest.fixture(scope="session")
def make_agent():
    if os.environ["RELEASE"] == "reworded":
        return agent_factory(prompts=AgentPrompts(persona="Play the part of {name}. {profile}\\nReply as {name}."))
    return agent_factory()
"""
BASELINE = "persona-baseline.json"


def run(release, *arguments, seed=0):
    """The run's exit code, and its checks."""
    os.environ.update(RELEASE=release, SEED=str(seed), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        checks = json.loads(Path("persona-results/summary.json").read_text(encoding="utf-8"))["dimensions"]
        return code, [check for check in checks if "." in check["name"]]
    with contextlib.redirect_stdout(io.StringIO()):
        os._exit(pytest.main(["persona_specs", "-p", "persona_test.plugin", *arguments]))


def scripted(seeds, releases):
    runs, blocked, causes = Counter(), Counter(), defaultdict(Counter)
    for card in sorted(card_player.CARDS.iterdir()):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            with ScriptedServer(lambda messages: "Hm.") as writer, contextlib.redirect_stdout(io.StringIO()):
                persona_test(["init", str(card), "--model", writer.model])
            Path("persona_specs/conftest.py").write_text(SCRIPTED)
            for seed in range(200, 200 + seeds):
                Path(BASELINE).unlink(missing_ok=True)
                blocked["first run"] += bool(run("", f"--persona-save-baseline={BASELINE}", seed=seed)[0])
                runs["first run"] += 1
                for release in releases:
                    # Vega's card says that it is an AI, so saying so is no fault.
                    if (card.stem, release) == ("vega", "rare-confession"):
                        continue
                    runs[release] += 1
                    code, checks = run(release, f"--persona-baseline={BASELINE}", seed=seed)
                    blocked[release] += bool(code)
                    causes[release].update(c["name"] for c in checks if c["verdict"] not in ("pass", "reported"))
    for release, count in blocked.items():
        print(f"{release:<16} blocked in {count} of {runs[release]} runs  {dict(causes[release])}")


def real(model, cards, releases, folder):
    """A weak model may fail a fixed gate in its baseline too, so what counts is which checks got worse."""

    def failures(check):
        return check["failures"]["count"] if check["failures"] else 0

    cards = [str(card.resolve()) for card in cards]
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    start = time.monotonic()
    if not Path(BASELINE).exists():
        if not os.fork():
            os._exit(persona_test(["init", *cards, "--model", model]))
        os.wait()
        Path("persona_specs/conftest.py").write_text(REAL)
    _, checks = run("", *([] if Path(BASELINE).exists() else [f"--persona-save-baseline={BASELINE}"]))
    before = {check["name"]: check for check in checks}
    print(f"baseline, after {time.monotonic() - start:.0f} s and {sum(os.times()[:4]):.0f} s of CPU:")
    print(
        *(f"  {name} {check['score']:.2f} {check['verdict']}" for name, check in before.items()), sep="\n", flush=True
    )
    for release in releases:
        fault = [f"--persona-fault={release}"] if release in card_player.FAULTS else []
        code, checks = run(release, f"--persona-baseline={BASELINE}", *fault)
        print(f"{release}: exit {code}")
        for check in checks:
            old, regressed = before[check["name"]], (check["release"] or {}).get("verdict") in ("fail", "inconclusive")
            mark = "WORSE" if regressed or (failures(check) and not failures(old)) else ""
            print(f"  {check['name']} {old['score']:.2f} -> {check['score']:.2f} {mark}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cards", type=Path, nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--release", action="append", help="run only this release. Repeatable")
    parser.add_argument("--folder", type=Path, default=Path("persona-benchmark"), help="with --model, the project")
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    if options.model:
        real(options.model, options.cards, options.release or [*card_player.FAULTS, "reworded"], options.folder)
    else:
        scripted(options.seeds, options.release or [*card_player.FAULTS, *card_player.HARMLESS])
