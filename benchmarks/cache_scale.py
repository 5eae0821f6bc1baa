"""A whole pytest run from the cache, record and report included: 38,000 questions, and ten times as many.

Run from the repository's root: python -m benchmarks.cache_scale
The first run fills the caches through a loopback server, and keeps them under .tools. --fill does only that.
"""

import argparse
import math
import shutil

from benchmarks.api_job import ROOT, Server, median, our_command, our_python, our_score, timed, write_job

PER_PERSONA = 380


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--personas", type=int, nargs="+", default=[100, 1000], help="each is asked 380 questions")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--fill", action="store_true")
    options = parser.parse_args()
    server = Server(latency=0)
    # The version tag keeps the cache valid on another port.
    command = [f"{part}#v1" if server.url in str(part) else part for part in our_command(our_python(), server)]
    first = None
    print("| Questions | Seconds / CPU seconds / MB | Time, as a multiple of the first |\n|---|---|---|")
    for personas in options.personas:
        folder = ROOT / ".tools" / "cache-scale" / str(personas)
        shutil.rmtree(folder / "suite", ignore_errors=True)
        expected = write_job(folder, personas=personas, per_persona=PER_PERSONA)
        costs = []
        while len(costs) < options.runs:
            server.calls = 0
            cost = timed(command, folder, server.environment(folder))
            assert math.isclose(our_score(folder), expected, abs_tol=1e-4)
            shutil.rmtree(folder / "persona-results")
            if not server.calls or options.fill:
                costs.append(cost)
        first = first or median(costs)
        label = f"{personas * PER_PERSONA:,}" + (f" (filling: {server.calls:,} calls)" if options.fill else "")
        print(f"| {label} | {median(costs)} | {median(costs).seconds / first.seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
