"""What the API and cache benchmarks share: the questions, a loopback server, and timing a whole process."""

import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
OPTIONS = ["walk", "bus", "car", "bike"]
WORDS = ["lives", "works", "near", "town", "river", "shop", "early", "late", "quiet", "busy", "garden", "family"]

SPEC = """
from persona_test import dimension, load_suite

@dimension("travel", question=load_suite("suite").questions(), at_least=0.01)
def test_travels_as_recorded(agent, question):
    assert agent.choose(question) == question.answer
"""


def write_job(folder, *, personas, per_persona):
    """Fictional personas with profiles of 150 words. Gives the score of an agent that always takes the bus."""
    rng, right = random.Random(0), 0
    (folder / "suite").mkdir(parents=True)
    (folder / "test_travel.py").write_text(SPEC)
    (folder / "pytest.ini").write_text("[pytest]\n")
    with (folder / "suite/personas.jsonl").open("w") as people, (folder / "suite/questions.jsonl").open("w") as asked:
        for p in range(personas):
            profile = " ".join(rng.choices(WORDS, k=150))
            print(json.dumps({"id": f"p{p}", "name": f"Person {p}", "profile": profile}), file=people)
            for q in range(per_persona):
                answer = rng.choice([*OPTIONS, "bus", "bus"])
                right += answer == "bus"
                fields = {"id": f"p{p}q{q}", "persona": f"p{p}", "kind": "decision", "options": OPTIONS}
                print(json.dumps({**fields, "text": f"How do you travel on day {q}?", "answer": answer}), file=asked)
    return right / (personas * per_persona)


class Server:
    """Picks the bus after a delay. It is also the clients' proxy, so that no request leaves the machine."""

    def __init__(self, latency):
        self.latency, self.calls = latency, 0
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader, writer):
        try:
            while await reader.readexactly(13) == b"POST /v1/chat":
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                self.calls += 1
                await asyncio.sleep(self.latency)
                letter = re.search(rb"([A-D])[.)] bus", body)
                message = {"role": "assistant", "content": f"ANSWER: {letter[1].decode()}" if letter else "bus"}
                completion = {"id": "0", "object": "chat.completion", "created": 0, "model": "scripted"}
                completion["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
                completion["usage"] = {"prompt_tokens": 200, "completion_tokens": 3, "total_tokens": 203}
                data = json.dumps(completion).encode()
                start = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(data)
                writer.write(start + data)
            writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        writer.close()

    def environment(self, home):
        proxies = {"http_proxy": self.url, "https_proxy": self.url, "no_proxy": "127.0.0.1"}
        return {"PATH": os.environ["PATH"], "HOME": str(home), "SERVER": self.url, "DO_NOT_TRACK": "1", **proxies}


def python_with(name, *requirements):
    """The interpreter of an environment under .tools that holds just these packages."""
    folder = ROOT / ".tools" / name
    python, stamp = folder / "bin" / "python", folder / "requirements.txt"
    if not stamp.exists() or stamp.read_text().split() != list(requirements):
        print(f"Installing {name}...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        _pip(python, *requirements)
        stamp.write_text("\n".join(requirements))
    return python


def our_python(*beside, extra=None):
    """This checkout, installed as a user's would be, with no other pytest plugins than those named."""
    name = f"persona-test-{extra}" if extra else "persona-test-among-others" if beside else "persona-test"
    python = python_with(name, f".[{extra}]" if extra else ".", *beside)
    _pip(python, "--no-deps", "--force-reinstall", ".")
    return python


def _pip(python, *arguments):
    done = subprocess.run([python, "-m", "pip", "install", *arguments], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def our_command(python, server):
    # The version tag pins the model, so that later runs reuse its replies, even on another port.
    model = f"--persona-model=scripted@{server.url}/v1#v1"
    return [python, "-m", "pytest", "-q", "test_travel.py", model, "--persona-concurrency=64"]


def our_score(folder):
    return json.loads((folder / "persona-results/summary.json").read_text())["dimensions"][0]["score"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} / {self.cpu:.2f} / {self.megabytes:.0f}"


def timed(command, folder, environment):
    """The cost of a whole process. Its output goes to output.txt."""
    with (folder / "output.txt").open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{command} failed:\n{(folder / 'output.txt').read_text()[-3000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def median(costs):
    return Cost(*(statistics.median(getattr(cost, name) for cost in costs) for name in ("seconds", "cpu", "megabytes")))
