"""The six fidelity checks on a synthetic suite of PoliSim's size, with the memory agent and a scripted model.

Run from the repository's root: python -m benchmarks.fidelity_scale
It also times a query over 3,000 memories beside rank-bm25's own. The suite is written before the clock starts.
"""

import argparse
import csv
import datetime
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from persona_test.agents.recall import MemoryIndex, PositiveBM25, tokenize
from persona_test.suites import Memory

SPEC = Path(__file__).parents[1] / "persona_specs" / "test_2_fidelity.py"
# Per persona, in the proportions of the paper's Table 2: questions, options, and words in an option.
KINDS = {
    "knowledge": (4, 4, 8),
    "refusal": (5, 0, 0),
    "ideology": (16, 2, 1),
    "opinion": (5, 4, 25),
    "debate": (4, 4, 25),
    "decision": (4, 2, 1),
}
MEMORIES, MEMORY_WORDS, VOCABULARY = 3000, 25, 30_000

# It is right only if the one memory that holds the answer was recalled, so a score of 1 shows that recall worked.
CONFTEST = r"""
import re
from persona_test.models import Backend, Reply

class Scripted(Backend):
    identity = {"route": "scripted"}

    def generate(self, request):
        prompt = request.messages[-1]["content"]
        if prompt.endswith("unknowable?"):
            return Reply(text="I don't know.")
        topic = re.search(r"About (topic\d+)", prompt)[1]
        remembered = re.search(rf"On {topic} I chose (\w+)", prompt)
        shown = remembered and re.search(rf"^([A-D])\. {remembered[1]}", prompt, re.M)
        return Reply(text=f"Answer: {shown[1]}" if shown else "It was in 1990.")

def pytest_persona_backend(name):
    return Scripted()
"""


class Words:
    """Made-up words with Zipf's frequencies."""

    def __init__(self):
        self._rng = np.random.default_rng(0)
        self._words = np.array([f"w{number:x}x" for number in range(VOCABULARY)], object)
        self._cumulative = np.cumsum(1 / np.arange(1, VOCABULARY + 1))

    def texts(self, count, length):
        ranks = np.searchsorted(self._cumulative, self._rng.random((count, length)) * self._cumulative[-1])
        return [" ".join(row) for row in self._words[ranks].tolist()]


def write_suite(folder, personas):
    folder.mkdir()
    words = Words()
    days = [str(datetime.date(2020, 1, 1) + datetime.timedelta(days=n // 3)) for n in range(MEMORIES)]
    with (
        (folder / "personas.csv").open("w", newline="") as persona_file,
        (folder / "questions.csv").open("w", newline="") as question_file,
        (folder / "memories.csv").open("w", newline="") as memory_file,
    ):
        people, questions, memories = map(csv.writer, (persona_file, question_file, memory_file))
        people.writerow(["id", "name", "party", "profile"])
        questions.writerow(["id", "persona", "kind", "date", "context", "text", "answer", "A", "B", "C", "D"])
        memories.writerow(["persona", "date", "text"])
        for number, profile in enumerate(words.texts(personas, 150)):
            persona = f"p{number}"
            people.writerow([persona, f"Person {number}", "ab"[number % 2], profile])
            texts = words.texts(MEMORIES, MEMORY_WORDS)
            asked = [(kind, *sizes) for kind, (count, *sizes) in KINDS.items() for _ in range(count)]
            for index, (kind, count, length) in enumerate(asked):
                options = [f"pick{n} {text}" for n, text in enumerate(words.texts(count, length))]
                answer = options[(number + index) % count] if options else ""
                text = f"About topic{index} {words.texts(1, 12)[0]}{'' if options else ' unknowable'}?"
                if options:
                    texts[index * 70] = f"On topic{index} I chose {answer} {text[6:-1]}"
                context = words.texts(1, 150)[0] if kind == "debate" else ""
                cells = [*options, "", "", "", ""][:4]
                questions.writerow([f"q{index}", persona, kind, "2024-01-01", context, text, answer, *cells])
            memories.writerows(zip([persona] * MEMORIES, days, texts, strict=True))


def time_queries():
    words = Words()
    texts, queries = words.texts(MEMORIES, MEMORY_WORDS), words.texts(200, 40)
    index, library = MemoryIndex(tuple(map(Memory, texts))), PositiveBM25([tokenize(text) for text in texts])

    def median_ms(search, queries):
        times = []
        for query in queries:
            start = time.thread_time()
            search(query)
            times.append(time.thread_time() - start)
        return 1000 * statistics.median(times)

    ours = median_ms(lambda query: index.search(query, limit=5, before=datetime.date(2024, 1, 1)), queries)
    theirs = median_ms(lambda query: library.get_top_n(tokenize(query), texts), queries[:20])
    print(f"A query of 40 words over {MEMORIES:,} memories: {ours:.2f} ms; rank-bm25's get_top_n: {theirs:.1f} ms")


def run_specs(folder):
    shutil.copy(SPEC, folder)
    (folder / "conftest.py").write_text(CONFTEST)
    options = ["--persona-suite=suite", "--persona-model=scripted", "--persona-agent=memory", "--persona-out=out"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "pytest", "-q", *options], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    checks = [c for c in json.loads((folder / "out" / "summary.json").read_text())["dimensions"] if not c["rollup"]]
    if status or len(checks) != 6 or min(check["score"] for check in checks) < 0.99:
        sys.exit("The run failed, or its memories were not recalled.")
    cases = sum(sum(check["counts"].values()) for check in checks)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{cases:,} questions: {seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--personas", type=int, default=1000, help="each has 38 questions and 3,000 memories")
    options = parser.parse_args()
    time_queries()
    with tempfile.TemporaryDirectory() as folder:
        write_suite(Path(folder, "suite"), options.personas)
        run_specs(Path(folder))


if __name__ == "__main__":
    main()
