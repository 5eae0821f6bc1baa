"""What persona-test adds to a bare client, to pytest and to its own calls, installed beside other pytest plugins.

Run from the repository's root: python -m benchmarks.api_overheads [--against CHECKOUT]
"""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.api_job import ROOT, Server, median, our_command, our_python, timed, write_job

BESIDE = "litellm", "pytest-xdist", "pytest-asyncio"
EMPTY = "import pytest\n\n@pytest.mark.parametrize('n', range({}))\ndef test_nothing(n):\n    pass\n"
ROUNDS = 5
# Both agents send the same prompt. The client is a bare one, so that the difference is the gateway's.
AGENTS = """
import os, pytest, urllib3

http = urllib3.PoolManager(maxsize=64)

@pytest.fixture
def make_agent():
    def make(persona, model):
        def reply(messages):
            messages = [{"role": "system", "content": persona.profile}, *messages]
            if os.environ["WAY"] == "model":
                return model(messages)
            body = {"model": model.name, "messages": messages}
            response = http.request("POST", f"{model.base_url}/chat/completions", json=body)
            return response.json()["choices"][0]["message"]["content"]

        return reply

    return make
"""


def medians(one_round):
    """The commands of a round take turns, so that all meet the same load. The first round warms up."""
    return map(median, zip(*[one_round() for _ in range(ROUNDS + 1)][1:], strict=True))


def empty_tests(python, folder, count):
    (folder / "test_empty.py").write_text(EMPTY.format(count))
    return [python, "-m", "pytest", "-q", "test_empty.py"]


def questions(python, folder):
    server = Server(latency=0.2)
    write_job(folder, personas=50, per_persona=20)
    ours, bare = our_command(python, server), [python, Path(__file__).with_name("api_peer_streams.py")]

    def one_round():
        shutil.rmtree(folder / ".persona-cache", ignore_errors=True)
        commands = ours, ours, empty_tests(python, folder, 1), bare
        return [timed(command, folder, server.environment(folder)) for command in commands]

    cold, cached, empty, client = medians(one_round)
    print(f"1,000 questions on bare streams: {client}; an empty pytest run: {empty}")
    for name, cost in (("cold", cold), ("cached", cached)):
        print(f"  {name}: {cost}; ratio, less the empty run, {(cost.seconds - empty.seconds) / client.seconds:.2f}")


def cached_cases(python, folder):
    server = Server(latency=0)
    write_job(folder, personas=100, per_persona=100)
    commands = our_command(python, server), empty_tests(python, folder, 10_000)
    ours, empty = medians(lambda: [timed(command, folder, server.environment(folder)) for command in commands])
    print(f"10,000 cached cases: {ours}; as many empty tests: {empty}; ratio {ours.seconds / empty.seconds:.2f}")


def against(python, folder, checkout):
    """The cost of one more cached case: a run of 10,000 less a run of 100."""
    server, runs = Server(latency=0), []
    for number, source in enumerate((ROOT, checkout.resolve())):
        for personas in (100, 1):
            write_job(job := folder / f"{number}-{personas}", personas=personas, per_persona=100)
            runs.append((our_command(python, server), job, server.environment(job) | {"PYTHONPATH": str(source)}))
    many, few, their_many, their_few = (cost.seconds for cost in medians(lambda: [timed(*run) for run in runs]))
    ours, theirs = (many - few) / 9.9, (their_many - their_few) / 9.9
    print(f"A cached case: {ours:.3f} ms; in {checkout}: {theirs:.3f} ms; ratio {ours / theirs:.2f}")


def through_base_url(python, folder):
    server = Server(latency=0.2)
    write_job(folder, personas=50, per_persona=20)
    (folder / "conftest.py").write_text(AGENTS)
    command = [*our_command(python, server), "--persona-cache=off"]
    ways = [server.environment(folder) | {"WAY": way} for way in ("base_url", "model")]
    through, direct = medians(lambda: [timed(command, folder, way) for way in ways])
    print(f"1,000 calls through base_url: {through}; to model: {direct}; ratio {through.seconds / direct.seconds:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="only compare a cached case with one in this other checkout")
    checkout = parser.parse_args().against
    installed = our_python(*BESIDE)
    print("Costs are seconds / CPU seconds / MB.")
    for job in [partial(against, checkout=checkout)] if checkout else [questions, cached_cases, through_base_url]:
        with tempfile.TemporaryDirectory() as name:
            job(installed, Path(name))
