"""How often the default gate blocks a healthy agent design, and how often it passes the design's broken twin.

    python -m benchmarks.agent_designs [SEEDS]

For each seed, a real pytest run saves a baseline of all designs. The same designs are then compared with it while the
provider words every reply anew, and so are their twins. No option is given but the model and the baseline.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.agent_designs import DESIGNS, SPEC, Provider
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[1]


def verdicts(seed, folder):
    """The summary's entries by design: of the healthy release, and of the broken one."""
    (folder / "test_designs.py").write_text(SPEC, encoding="utf-8")
    provider = Provider()

    def run(release, option, **environment):
        provider.seed = [seed, release]
        command = [sys.executable, "-m", "pytest", f"--persona-model={server.model}", f"{option}=baseline.json"]
        # Retries of the provider's planted 500s would only add waiting.
        environment |= {"PYTHONPATH": str(ROOT), "PERSONA_RETRIES": "0"}
        subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, check=False)
        summary = json.loads((folder / "persona-results" / "summary.json").read_text(encoding="utf-8"))
        return {entry["variant"]: entry for entry in summary["dimensions"] if not entry["rollup"]}

    with ScriptedServer(respond=provider) as server:
        saved = run("last", "--persona-save-baseline")
        if not (folder / "baseline.json").exists():
            raise RuntimeError({name: entry["reasons"] for name, entry in saved.items() if entry["reasons"]})
        return run("healthy", "--persona-baseline"), run("broken", "--persona-baseline", BROKEN="1")


def is_green(entry):
    return entry["verdict"] in ("pass", "reported")


def main(seeds):
    blocked, passed, causes = Counter(), Counter(), {}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            healthy, broken = verdicts(seed, Path(folder))
        for name in DESIGNS:
            blocked[name] += not is_green(healthy[name])
            passed[name] += is_green(broken[name])
            causes[name] = broken[name]["reasons"][0]
    print(f"{'design':30}{'healthy blocked':>16}{'broken passed':>15}  cause")
    for name in DESIGNS:
        print(f"{name:30}{blocked[name]:16}{passed[name]:15}  {causes[name][:110]}")
    runs = seeds * len(DESIGNS)
    print(f"Healthy and blocked: {blocked.total()} of {runs}. Broken and passed: {passed.total()} of {runs}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
