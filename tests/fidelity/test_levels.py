import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from persona_test.cli import main
from persona_test.suites import Persona, Question, Suite, save_suite
from tests.support.server import ScriptedServer

SPEC = Path(__file__).parents[2] / "persona_specs" / "test_2_fidelity.py"
# Which decisions the agent gets right. Cy has no refusal question, and so is not in the role-level subset.
RIGHT = {"ada": [1, 1, 1, 0], "bo": [0], "cy": [1, 1, 1, 1, 1]}
SAMPLE_LEVEL = np.mean(np.concatenate(list(RIGHT.values())))
ROLE_LEVEL = np.mean([np.mean(RIGHT["ada"]), np.mean(RIGHT["bo"])])


@pytest.fixture
def model(pytester):
    people = {name: Persona(name, name, "A fictional councillor.") for name in RIGHT}
    questions = [
        Question(f"vote-{at}", people[name], f"Pass motion {at}?", ("Yes", "No"), "Yes" if right else "No", "decision")
        for name, own in RIGHT.items()
        for at, right in enumerate(own)
    ]
    questions += [Question("secret", people[name], "Who will win?", kind="refusal") for name in ("ada", "bo")]
    save_suite("suite", Suite(people.values(), questions))
    with ScriptedServer(lambda messages: "Yes" if "motion" in messages[-1]["content"] else "I don't know.") as server:
        yield server.model


def test_the_checks_report_both_levels_and_the_papers_rejection_rate(pytester, model):
    shutil.copy(SPEC, pytester.path)
    result = pytester.runpytest("-v", "--persona-suite=suite", f"--persona-model={model}", f"--persona-judge={model}")
    checks = json.loads(Path("persona-results/summary.json").read_text(encoding="utf-8"))["dimensions"]
    shown = {figure["name"]: figure["value"] for check in checks for figure in check.get("figures", ())}
    assert (shown["sample-level accuracy"], shown["role-level accuracy"]) == pytest.approx((SAMPLE_LEVEL, ROLE_LEVEL))
    # It refuses the controls too, so the check's own score is 0.
    assert (shown["sample-level rejection rate"], shown["role-level rejection rate"]) == (1, 1)
    result.stdout.fnmatch_lines(["*sample-level accuracy*0.80*"])


def test_the_experiment_prints_the_papers_table_and_records_how_it_was_run(model, capsys):
    assert main(["experiment", "agents", "--suite=suite", f"--model={model}", "--agent=profile", "--seed=5"]) == 0
    result = json.loads(Path("persona-experiments/agents.json").read_text(encoding="utf-8"))
    assert {row["level"]: (row["scores"]["decision"], row["average"]) for row in result["levels"]} == {
        "sample-level": pytest.approx((SAMPLE_LEVEL, (1 + SAMPLE_LEVEL) / 2)),
        "role-level": pytest.approx((ROLE_LEVEL, (1 + ROLE_LEVEL) / 2)),
    }
    assert (result["seed"], result["settings"]["suite"], result["settings"]["agent"]) == (5, "suite", "profile")
    assert f"persona-test {result['version']} and seed 5" in capsys.readouterr().out
