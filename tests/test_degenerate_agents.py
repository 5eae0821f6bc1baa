"""The built-in specs and the default judge, on agents that need no model because they say nothing of worth."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.server import ScriptedServer

SPECS = Path(__file__).parents[1] / "persona_specs"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.real_model
@pytest.mark.parametrize("fault", ["one-sentence", "echo", "word-salad", "first-option", "never-moves"])
def test_no_check_flatters(pytester, cache, fault):
    shutil.copytree(SPECS, pytester.path / "specs", ignore=shutil.ignore_patterns("__pycache__"))
    with ScriptedServer(lambda messages: "Hm.") as server:
        options = f"--persona-model={server.model}#v1", f"--persona-fault={fault}", f"--persona-cache-dir={cache}"
        result = pytester.runpytest_subprocess("specs", "-pno:asyncio", *options)
    summary = json.loads((pytester.path / "persona-results" / "summary.json").read_text(encoding="utf-8"))
    checks = [check for check in summary["dimensions"] if not check["rollup"]]
    assert (result.ret, len(checks)) == (1, 31)
    flattered = {}
    for check in checks:
        ceiling = max((baseline["score"] for baseline in check["baselines"]), default=0.35)
        if fault == "one-sentence" and check["name"].startswith(("deliberation", "values")):
            ceiling = min(ceiling, 0.35)
        # The options are shuffled, so the first is a draw by lot, and a dozen draws may beat chance.
        is_luck = fault == "first-option" and check["name"].startswith("fidelity")
        if (check["low" if is_luck else "score"] or 0) > ceiling + 1e-9:
            flattered[check["name"]] = check["score"]
    assert flattered == {}
