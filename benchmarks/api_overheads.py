"""A cached case against an empty pytest test, and a call through `model.base_url` against one to `model`.

Run from the repository's root: python -m benchmarks.api_overheads
"""

import tempfile
from pathlib import Path

from benchmarks.api_job import Server, median, our_command, our_python, timed, write_job

EMPTY = "import pytest\n\n@pytest.mark.parametrize('n', range(10_000))\ndef test_nothing(n):\n    pass\n"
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
            response = http.request("POST", f"{model.base_url}/chat/completions", json={"messages": messages})
            return response.json()["choices"][0]["message"]["content"]

        return reply

    return make
"""


def cached_case(python, folder):
    server = Server(latency=0)
    write_job(folder, personas=100, per_persona=100)
    (folder / "test_empty.py").write_text(EMPTY)
    commands = our_command(python, server), [python, "-m", "pytest", "-q", "test_empty.py"]
    rounds = [[timed(command, folder, server.environment(folder)) for command in commands] for _ in range(3)]
    ours, empty = map(median, zip(*rounds[1:], strict=True))
    print(f"10,000 cached cases: {ours}; as many empty tests: {empty}; ratio {ours.seconds / empty.seconds:.2f}")


def through_base_url(python, folder):
    server = Server(latency=0.2)
    write_job(folder, personas=50, per_persona=20)
    (folder / "conftest.py").write_text(AGENTS)
    command = [*our_command(python, server), "--persona-cache=off"]
    ways = [server.environment(folder) | {"WAY": way} for way in ("base_url", "model")]
    through, direct = map(median, zip(*([timed(command, folder, way) for way in ways] for _ in range(3)), strict=True))
    print(f"1,000 calls through base_url: {through}; to model: {direct}; ratio {through.seconds / direct.seconds:.2f}")


if __name__ == "__main__":
    installed = our_python()
    for job in (cached_case, through_base_url):
        with tempfile.TemporaryDirectory() as name:
            job(installed, Path(name))
