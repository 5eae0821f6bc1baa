"""The six fidelity checks on a seeded sample of real senators, with and without memory.

Run from the repository's root: python -m benchmarks.fidelity_senate SUITE [pytest options]
SUITE comes from `persona-test build congress`. Replies are cached, so an interrupted run resumes.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

SPEC = Path(__file__).parents[1] / "persona_specs" / "test_2_fidelity.py"
AGENTS = ("profile", "memory")

# A sample taken in memory keeps every senator's votes, so the caucus's majority is that of the whole Senate.
SAMPLED_SPEC = """
import functools
import fidelity_spec
from fidelity_spec import *
from persona_test.suites import Suite

@functools.cache
def sampled(settings):
    senate = load_suite(settings.suite)
    sizes = dict.fromkeys(["knowledge", "refusal", "ideology", "opinion", "debate"], ({personas}, {questions}))
    sizes["decision"] = {personas}, {decisions}
    samples = {{size: senate.sample(personas=size[0], per_persona=size[1], seed=0) for size in set(sizes.values())}}
    asked = [q for kind, size in sizes.items() for q in samples[size].questions(kind)]
    return Suite(senate.personas, asked + senate.questions("open"))

fidelity_spec.suite = sampled
"""


def interval(figure, middle="score"):
    return f"{figure[middle]:.2f} ({figure['low']:.2f} to {figure['high']:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--personas", type=int, default=30)
    parser.add_argument("--questions", type=int, default=1, help="of each other kind, per senator")
    parser.add_argument("--decisions", type=int, default=1, help="per senator")
    parser.add_argument("--out", type=Path, default=Path(".tools/fidelity-senate"))
    options, pytest_options = parser.parse_known_args()
    options.out.mkdir(parents=True, exist_ok=True)
    shutil.copy(SPEC, options.out / "fidelity_spec.py")
    (options.out / "test_senate.py").write_text(SAMPLED_SPEC.format(**vars(options)))
    (options.out / "pytest.ini").write_text("[pytest]\n")
    for agent in AGENTS:
        settings = [f"--persona-suite={options.suite.resolve()}", f"--persona-agent={agent}", f"--persona-out={agent}"]
        subprocess.run([sys.executable, "-m", "pytest", "-q", *settings, *pytest_options], cwd=options.out, check=True)

    summaries = [json.loads((options.out / agent / "summary.json").read_text()) for agent in AGENTS]
    print("| Check | Senators | Cases | Profile | With memory | Baselines |\n|---|---|---|---|---|---|")
    for plain, recalling in zip(*(summary["dimensions"] for summary in summaries), strict=True):
        if plain["rollup"]:
            continue
        baselines = ", ".join(f"{baseline['name']} {baseline['score']:.2f}" for baseline in plain["baselines"])
        sizes = f"{plain['units']} | {sum(plain['counts'].values())}"
        print(f"| {plain['name']} | {sizes} | {interval(plain)} | {interval(recalling)} | {baselines} |")
        for pair in zip(plain["figures"], recalling["figures"], strict=True):
            scores = " | ".join("-" if figure["value"] is None else interval(figure, "value") for figure in pair)
            print(f"| {pair[0]['name']} | | {pair[0]['remark']} | {scores} | |", flush=True)
    subprocess.run([sys.executable, "-m", "persona_test.cli", "compare", *AGENTS], cwd=options.out, check=False)


if __name__ == "__main__":
    main()
