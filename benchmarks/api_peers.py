"""1,000 questions against a server with 200 ms of latency, 64 at once: persona-test and its peers, cold and cached.

Run from the repository's root: python -m benchmarks.api_peers
Each tool gets an environment of its own under .tools. A run counts only if it makes the right calls and score.
"""

import argparse
import math
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.api_job import Server, median, our_command, our_python, our_score, python_with, timed, write_job

OURS = "persona-test"
PEERS = {
    "pydantic-evals": ["pydantic-evals==2.82.*", "openai"],
    "edsl": ["edsl==1.0.9", "openai"],
    "inspect": ["inspect-ai==0.3.298", "openai"],
}
WITH_CACHE = {OURS, "edsl", "inspect"}


def run_once(tool, command, server, personas):
    """Cold, and then from the tool's own cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = write_job(folder, personas=personas, per_persona=20)
        for state in ("cold", "cached") if tool in WITH_CACHE else ("cold",):
            server.calls = 0
            cost = timed(command, folder, server.environment(folder))
            score = our_score(folder) if tool == OURS else float((folder / "score.txt").read_text())
            assert math.isclose(score, expected, abs_tol=1e-4), f"{tool} scored {score}, not {expected}"
            assert server.calls == (personas * 20 if state == "cold" else 0), f"{tool} made {server.calls} calls"
            yield state, cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--personas", type=int, default=50, help="each is asked 20 questions")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    server = Server(latency=0.2)
    commands = {OURS: our_command(our_python(), server)}
    for peer in options.peers:
        script = Path(__file__).with_name(f"api_peer_{peer.replace('-', '_')}.py")
        commands[peer] = [python_with(peer, *PEERS[peer]), script]
    # pip has compiled the peers' modules; pytest compiles a plugin's on its first run.
    list(run_once(OURS, commands[OURS], server, personas=5))
    costs = defaultdict(list)
    for _ in range(options.runs):
        for tool, command in commands.items():
            for state, cost in run_once(tool, command, server, options.personas):
                costs[state, tool].append(cost)
    print(f"{options.personas * 20:,} questions, medians of {options.runs}")
    print("| Cache | Tool | Seconds / CPU seconds / MB | Our time ÷ its | Our CPU ÷ its |\n|---|---|---|---|---|")
    for state, tool in sorted(costs, key=lambda key: key[0] != "cold"):
        theirs, ours = median(costs[state, tool]), median(costs[state, OURS])
        print(f"| {state} | {tool} | {theirs} | {ours.seconds / theirs.seconds:.2f} | {ours.cpu / theirs.cpu:.2f} |")


if __name__ == "__main__":
    main()
