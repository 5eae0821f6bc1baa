"""CPU time and memory of the commands and readers, on generated files of their usual size and of ten times that.

Run from the repository's root: python -m benchmarks.growth_of_inputs [NAME ...]
The same job on a tiny file is subtracted, so that start-up hides nothing.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.api_job import timed

COMMAND = str(Path(sys.executable).with_name("persona-test"))


def words(draw, count):
    return " ".join("".join(draw.choices("aeioubdklmnrst", k=6)) for _ in range(count))


def card(folder, size, draw):
    facts = (f"She owns a {words(draw, 1)} called {words(draw, 1).title()}." for _ in range(size))
    (folder / "mara.md").write_text(f"# Mara\n\n{' '.join(facts)}")
    code = "from persona_test import load_persona; from persona_test.conversations import probes_by_rule; "
    return sys.executable, "-c", code + "probes_by_rule([load_persona('mara.md')])"


def log(folder, size, draw):
    def chat():
        return [{"role": role, "content": f"I think that {words(draw, 12)}."} for role in ("user", "assistant") * 5]

    (folder / "log.jsonl").write_text("".join(json.dumps({"messages": chat()}) + "\n" for _ in range(size)))
    return COMMAND, "logs", "log.jsonl", "--jobs=1", "--out=report"


def captions(folder, size, draw):
    def time(seconds):
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.000"

    cues = (f"{time(n)} --> {time(n + 1)}\n{draw.choice(('Ana', 'Ben', 'Cy'))}: {words(draw, 12)}" for n in range(size))
    (folder / "meeting.vtt").write_text("\n\n".join(["WEBVTT", *cues]))
    return sys.executable, "-c", "from persona_test.deliberation import load_transcripts as load; load('meeting.vtt')"


def scale(folder, size, draw):
    """Weights, groups, an experiment and a scale, with ten agents for each person."""
    for name, count in ("people", size), ("agents", 10 * size):
        rows = ["id,weight,age,arm,a,b,c,d,e"]
        for n in range(count):
            trait = draw.gauss(3, 1)
            answers = (min(5, max(1, round(trait + draw.gauss(0, 1)))) for _ in range(5))
            rows.append(",".join(map(str, (n, 1 + n % 5, f"g{n % 3}", ("control", "treated")[n % 2], *answers))))
        (folder / f"{name}.csv").write_text("\n".join(rows))
    options = "--id=id --weight=weight --groups=age --condition=arm --scale=trait=a,b,c,d,e --out=study"
    return COMMAND, "survey", "people.csv", "agents.csv", *options.split()


def conjoint(folder, size, draw):
    """Ten profiles for each person, with three factors."""
    profiles = [f"{n // 10},{n % 10}," + ",".join(draw.choices("xyz", k=3)) for n in range(10 * size)]
    for name in "people", "agents":
        rows = (f"{profile},{draw.randrange(2)}" for profile in profiles)
        (folder / f"{name}.csv").write_text("\n".join(["person,task,f,g,h,chosen", *rows]))
    options = "--id=person,task --cluster=person --items=chosen --condition=f --condition=g --condition=h --out=study"
    return COMMAND, "survey", "people.csv", "agents.csv", *options.split()


JOBS = {
    "facts of a card": (card, 2, 200),
    "chats of a log": (log, 2, 500),
    "captions of a meeting": (captions, 10, 10_000),
    "people with a scale": (scale, 30, 1000),
    "people in a conjoint": (conjoint, 20, 1000),
}


def measure(job, size):
    """The least CPU seconds and peak MB of two runs."""
    with tempfile.TemporaryDirectory() as name:
        command = job(Path(name), size, random.Random(0))
        costs = [timed(command, Path(name), os.environ) for _ in range(2)]
    return min(cost.cpu for cost in costs), min(cost.megabytes for cost in costs)


if __name__ == "__main__":
    print("| Ten times the | From | CPU | Memory | In all |\n|---|---|---|---|---|")
    for what in sys.argv[1:] or JOBS:
        job, tiny, usual = JOBS[what]
        idle, small, large = (measure(job, size) for size in (tiny, usual, 10 * usual))
        ratios = (f"{(b - base) / max(a - base, 0.1):.1f}" for a, b, base in zip(small, large, idle, strict=True))
        print(f"| {what} | {usual} | {' | '.join(ratios)} | {large[0]:.0f} s, {large[1]:.0f} MB |", flush=True)
