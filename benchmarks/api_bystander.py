"""What having persona-test installed costs a pytest run that does not use it.

Run from the repository's root: python -m benchmarks.api_bystander
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.api_job import median, our_python, python_with, timed

ENTRY_POINT = """
from importlib.metadata import distribution, version
print(version("pytest"), *[p.name for p in distribution("persona-test").entry_points.select(group="pytest11")])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--tests", type=int, nargs="+", default=[1, 1000])
    options = parser.parse_args()
    ours = our_python()
    version, plugin = subprocess.check_output([ours, "-I", "-c", ENTRY_POINT], text=True).split()
    commands = {
        "pytest alone": [python_with("pytest", f"pytest=={version}"), "-m", "pytest", "-q"],
        "installed, and switched off": [ours, "-m", "pytest", "-q", "-p", f"no:{plugin}"],
        "installed": [ours, "-m", "pytest", "-q"],
    }
    print("| Tests | Environment | Seconds / CPU seconds / MB | Time, against pytest alone |\n|---|---|---|---|")
    for tests in options.tests:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "test_other.py").write_text("".join(f"def test_{n}():\n    assert True\n" for n in range(tests)))
            environment = {"PATH": os.environ["PATH"], "HOME": name}
            runs = options.runs if tests < 100 else max(1, options.runs // 3)
            # They take turns, so that a change in the machine's load meets all three. The first round warms up.
            rounds = [[timed(command, folder, environment) for command in commands.values()] for _ in range(runs + 1)]
        costs = [median(column) for column in zip(*rounds[1:], strict=True)]
        for label, cost in zip(commands, costs, strict=True):
            print(f"| {tests:,} | {label} | {cost} | {cost.seconds / costs[0].seconds - 1:+.1%} |")


if __name__ == "__main__":
    main()
