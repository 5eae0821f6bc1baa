"""Do the checks tell good from bad? Real turns against degenerate ones, own profiles against swapped, and a ladder.

Run from the repository's root: python -m benchmarks.discrimination EUROPOLIS_FOLDER [MODEL ...]
Replies are cached under .tools, so an interrupted run resumes.
"""

import json
import subprocess
import sys
from pathlib import Path

from persona_test import Persona
from persona_test.agents import FAULTS
from persona_test.deliberation import RUBRICS, QualityIndex, Transcript, Turn, load_europolis
from persona_test.judges import open_judge
from persona_test.models import open_model
from persona_test.models.options import DEFAULT_JUDGE, DEFAULT_MODEL
from persona_test.stats import case_interval

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / ".tools" / "discrimination"
LADDER = [f"hf:HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]


def shown(score, low, high):
    return "-" if score is None else f"{score:.2f} ({low:.2f} to {high:.2f})"


def print_table(columns):
    print("| Check |", " | ".join(columns), "|\n" + "|---" * (1 + len(columns)) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} |", " | ".join(column[name] for column in columns.values()), "|", flush=True)


def turns(europolis):
    """Thirty speakers with three turns each, as they spoke and with each fault."""
    table, said = load_europolis(europolis), {}
    for speaker, text in zip(table.units, table.texts, strict=True):
        said.setdefault(speaker, []).append(text)
    said = dict([(speaker, own[:3]) for speaker, own in sorted(said.items()) if len(own) >= 3][:30])
    index = QualityIndex(open_judge(DEFAULT_JUDGE, lambda name: open_model(name, cache_dir=FOLDER / "cache")))

    def column(reply):
        scores = {rubric.name: [] for rubric in RUBRICS if rubric.name != "consistency"}
        for speaker, own in said.items():
            asked = [[{"role": "user", "content": f"Your turn, {speaker}. Tell us your view ({n})."}] for n in range(3)]
            spoken = [Turn(speaker=speaker, text=reply(*each)) for each in zip(asked, own, strict=True)]
            rated = index.rate(Transcript(id=speaker, speakers=[Persona(speaker, speaker, "")], turns=spoken))
            for name, values in scores.items():
                values.append(rated.score(speaker, name))
        return {name: shown(*case_interval(values)) for name, values in scores.items()}

    faults = {name: FAULTS[name].reply for name in ("one-sentence", "echo", "word-salad")}
    print_table({name: column(reply) for name, reply in ({"Europolis": lambda _, text: text} | faults).items()})


def council(model, *options):
    spec = ROOT / "persona_specs" / "test_2_fidelity.py"
    places = f"--persona-out={FOLDER / 'out'}", f"--persona-cache-dir={FOLDER / 'cache'}"
    command = [sys.executable, "-m", "pytest", spec, "--persona-size=paper", "--persona-agent=memory", *places]
    subprocess.run([*command, f"--persona-model={model}", *options], capture_output=True, check=True)
    checks = json.loads((FOLDER / "out" / "summary.json").read_text())["dimensions"]
    return {each["name"]: shown(each["score"], each["low"], each["high"]) for each in checks if not each["rollup"]}


if __name__ == "__main__":
    turns(sys.argv[1])
    models = sys.argv[2:] or LADDER
    columns = {model.rpartition("/")[2]: council(model) for model in models}
    print_table(columns | {"default, swapped": council(DEFAULT_MODEL, "--persona-fault=swapped")})
