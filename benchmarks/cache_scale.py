"""A whole pytest run from the cache, record and report included: 38,000 questions, and ten times as many.

Run from the repository's root: python -m benchmarks.cache_scale
The caches are filled first and kept under .tools; --fill does only that, as is needed after a prompt changes.
"""

import argparse
import math
import multiprocessing
import re
import shutil
from types import SimpleNamespace

from benchmarks.api_job import ROOT, Server, median, our_command, our_python, our_score, timed, write_job

PER_PERSONA = 380


def fill(folder, name):
    """Stores what the server would answer, in less than half the time of asking it."""
    from persona_test import load_suite
    from persona_test.agents import Cast, agent_factory
    from persona_test.models import ModelPool, Reply
    from persona_test.models.remote._server import ServerBackend

    class Bus(ServerBackend):
        in_process = True

        def generate(self, request):
            letter = re.search(r"([A-D])\. bus", request.messages[-1]["content"])[1]
            return Reply(text=f"ANSWER: {letter}", input_tokens=200, output_tokens=3)

    hook = SimpleNamespace(pytest_persona_backend=Bus)
    with ModelPool(hook=hook, cache_dir=folder / ".persona-cache") as pool:
        store, batch = pool._cache._store, {}
        put, store.put = store.put, batch.update
        cast = Cast(agent_factory("profile"), pool.model(name), seed=0)
        for question in load_suite(folder / "suite").questions():
            cast.agent(question.persona).choose(question)
            if len(batch) == 20_000:
                put(batch)
                batch.clear()
        put(batch)
    (folder / "filled").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--personas", type=int, nargs="+", default=[100, 1000], help="each is asked 380 questions")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--fill", action="store_true")
    options = parser.parse_args()
    server = Server(latency=0)
    command = our_command(our_python(), server)
    first = None
    if not options.fill:
        print("| Questions | Seconds / CPU seconds / MB | Time ÷ the first row's |\n|---|---|---|")
    for personas in options.personas:
        folder = ROOT / ".tools" / "cache-scale" / str(personas)
        shutil.rmtree(folder / "suite", ignore_errors=True)
        expected = write_job(folder, personas=personas, per_persona=PER_PERSONA)
        if options.fill or not (folder / "filled").exists():
            # In a process of its own, since a child's peak memory starts from its parent's.
            with multiprocessing.get_context("spawn").Pool(1) as filler:
                filler.apply(fill, (folder, f"scripted@{server.url}/v1#v1"))
        if options.fill:
            continue
        costs = [
            timed([*command, "--persona-cache=replay"], folder, server.environment(folder)) for _ in range(options.runs)
        ]
        assert math.isclose(our_score(folder), expected, abs_tol=1e-4)
        shutil.rmtree(folder / "persona-results")
        first = first or median(costs)
        ratio = median(costs).seconds / first.seconds
        print(f"| {personas * PER_PERSONA:,} | {median(costs)} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
