"""Real pytest runs under faults. None may end green unless every case was measured, and none may lose paid work."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

import pytest

from persona_test.core.seeding import seeded
from tests.support.server import Raw, ScriptedServer, completion, error, in_turn

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")

SEED = int(os.environ.get("PERSONA_TEST_FAULT_SEED", "0"))
WIDTH = 16
KEY = "sk-loopback-0123456789abcdef"
FAULTS = {
    "429": error(429, headers={"Retry-After": "0"}),
    "500": error(500),
    "stall": Raw(stall=60),
    "dropped": Raw(drop_after=0),
    "dropped midway": Raw(body=completion("Answer: A").body, drop_after=30),
    "broken JSON": Raw(body=b'{"choices": [{"message": {"content": "Answer: A"'),
}
SPEC = """
import os
from persona_test import Persona, Question, dimension

personas = [Persona(f"p{n}", f"Person {n}", "Fictional.") for n in range(int(os.environ["CASES"]) // 20)]
options = ("walk", "bus", "car", "bike")
questions = [Question(f"{p.id}q{n}", p, f"Trip {n}?", options, options[n % 4]) for p in personas for n in range(20)]

@dimension("travel", question=questions, at_least=0.01)
def test_travel(agent, question):
    assert agent.choose(question) == question.answer
"""
TALKS = """
import json, os, pytest, urllib3
from persona_test import Persona, dimension
from persona_test.conversations import User, converse

http = urllib3.PoolManager(maxsize=16, retries=False)

@pytest.fixture
def make_agent():
    def make(persona, model):
        def reply(messages):
            body = {"messages": [{"role": "system", "content": persona.name}, *messages], "stream": True}
            lines = http.request("POST", f"{model.base_url}/chat/completions", json=body).data.decode().split("\\n")
            events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
            return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])
        return reply
    return make

cast = [Persona(f"p{n}", f"Person {n}", "Fictional.") for n in range(int(os.environ["CASES"]) // 10)]

@dimension("talk", persona=cast, graded=True, at_least=0.01)
def test_talk(agent, persona):
    return converse(agent, User(script=[f"Trip {n}?" for n in range(10)])).replies.count("Answer: A") / 10
"""


def answer(messages):
    return f"Answer: {seeded(messages).choice('ABCD')}"


class Project:
    def __init__(self, folder, server, cases):
        self.folder, self.server, self.cases = folder, server, cases
        self.environment = {"CASES": str(cases), "PERSONA_RETRY_WAIT": "0.002", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.processes = []
        (folder / "test_travel.py").write_text(SPEC)
        (folder / "pytest.ini").write_text("[pytest]\n")

    def start(self, *options, prefix=()):
        command = [*prefix, sys.executable, "-m", "pytest", "-p", "persona_test", "-p", "xdist", "-q"]
        # With a version tag no cached call is put again, so calls can be counted.
        command += [f"--persona-model={self.server.model}#v1", f"--persona-concurrency={WIDTH}", *options]
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env={**os.environ, **self.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A job in a shell's background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.processes.append(process)
        return process

    def run(self, *options, prefix=()):
        process = self.start(*options, prefix=prefix)
        self.output = process.communicate(timeout=300)[0]
        assert "INTERNALERROR" not in self.output, self.output
        return process.returncode

    def summary(self, out="persona-results"):
        return json.loads((self.folder / out / "summary.json").read_text())

    def lines(self, out="persona-results"):
        # A kill may cut the last line short.
        return [json.loads(line) for line in (self.folder / out / "cases.jsonl").read_text().split("\n")[:-1]]

    def scores(self, out="persona-results"):
        (check,) = self.summary(out)["dimensions"]
        by_case = {line["id"]: line["score"] for line in self.lines(out) if line["score"] is not None}
        assert len(by_case) == self.cases
        return by_case, [check[name] for name in ("score", "low", "high", "counts", "verdict")]


@pytest.fixture
def project(tmp_path, request):
    with ScriptedServer(answer) as server:
        project = Project(tmp_path, server, getattr(request, "param", 100))
        yield project
    for process in project.processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


class Weather:
    """Spoils a fifth of the calls, by a seed, and can signal a process once enough calls are answered."""

    def __init__(self):
        self.tries, self.faults, self.answered = Counter(), Counter(), 0
        self.kill = None
        self._lock = threading.Lock()

    def __call__(self, messages):
        with self._lock:
            self.tries[str(messages)] += 1
            rng = seeded(SEED, messages, self.tries[str(messages)])
            if rng.random() < 0.2:
                name = rng.choice(list(FAULTS))
                self.faults[name] += 1
                return FAULTS[name]
            self.answered += 1
            if self.kill and self.answered >= self.kill[0]:
                with suppress(ProcessLookupError):
                    os.kill(*self.kill[1:])
                self.kill = None
        return answer(messages)


@pytest.mark.parametrize("project", [600], indirect=True)
@pytest.mark.parametrize("talks", [False, True], ids=["choices", "streamed conversations through base_url"])
def test_faults_and_kills_change_no_score_and_repeat_only_calls_in_flight(project, talks):
    if talks:
        (project.folder / "test_travel.py").write_text(TALKS)
        project.cases //= 10
    assert project.run("--persona-cache=off") == 0, project.output
    clean = project.scores()
    project.server.reply = weather = Weather()
    project.environment["PERSONA_CALL_TIMEOUT"] = "1"
    rng = random.Random(SEED)
    signals = rng.sample([signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT], 5)
    points = sorted(rng.sample(range(1, 500, 50), 5))
    repeated = []

    def count_repeats():
        """The replies that were sent and are not in the cache."""
        kept = subprocess.check_output([sys.executable, "-m", "persona_test.cli", "cache"], cwd=project.folder)
        entries = int(kept.split(b": ")[1].split()[0].replace(b",", b""))
        repeated.append(weather.answered - entries - sum(repeated))

    for point, signal_number in zip(points, signals, strict=True):
        process = project.start()
        weather.kill = (point + rng.randrange(20), process.pid, signal_number)
        output = process.communicate(timeout=300)[0]
        assert process.returncode not in (0, 1), output
        assert not project.summary()["complete"]
        assert all(clean[0][line["id"]] == line["score"] for line in project.lines() if line["score"] is not None)
        count_repeats()
    # A case that meets three stalls is an error, and the next run asks it again.
    assert any(project.run() == 0 for _ in range(3)), project.output
    count_repeats()
    print(f"Faults: {dict(weather.faults)}. Calls: {weather.tries.total()}. Repeated after each run: {repeated}.")
    assert project.scores() == clean
    assert max(repeated) <= WIDTH
    assert weather.faults.keys() == FAULTS.keys()
    assert weather.faults.total() / weather.tries.total() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("project", [20], indirect=True)
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_an_interrupted_run_keeps_its_results(project, signal_number):
    fourth = threading.Event()
    project.server.reply = lambda m: answer(m) if len(project.server.requests) != 4 else fourth.set() or Raw(stall=60)
    process = project.start("--persona-concurrency=1")
    assert fourth.wait(60)
    for _ in range(500):
        if len(project.lines()) < 3:
            project.server.closing.wait(0.01)
    process.send_signal(signal_number)
    process.communicate(timeout=30)
    assert (process.returncode != 0, len(project.lines()), project.summary()["complete"]) == (True, 3, False)
    assert project.run() == 0
    assert (project.summary()["calls"]["made"], project.summary()["calls"]["cached"]) == (17, 3)


def mounted(script):
    """A prefix for a command that runs after `script`, with mounts that only it can see."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    return [*prefix, f'{script} && exec "$@"', "sh"]


def small_disk(folder, size):
    return mounted(f"mkdir -p {folder} && mount -t tmpfs -o size={size} tmpfs {folder}")


@pytest.mark.parametrize("size", ["4k", "256k"])
def test_a_cache_on_a_full_disk_warns_and_every_case_is_measured(project, size):
    assert project.run(prefix=small_disk(".persona-cache", size)) == 0, project.output
    (warning,) = project.summary()["warnings"]
    assert ".persona-cache" in warning
    assert len(project.scores()[0]) == len(project.server.requests) == 100


def test_a_record_on_a_full_disk_fails_the_run_and_the_replies_are_kept(project):
    assert project.run(prefix=small_disk("persona-results", "32k")) == 1, project.output
    assert "No space left" in project.output
    assert "Traceback" not in project.output
    assert project.run("--persona-cache=replay") == 0, project.output


def test_a_read_only_cache_is_still_read(project):
    read_only = mounted("mount --bind .persona-cache .persona-cache && mount -o remount,bind,ro .persona-cache")
    assert project.run() == 0
    assert project.run("--persona-cache=replay", prefix=read_only) == 0, project.output
    project.environment["CASES"] = "120"
    assert project.run(prefix=read_only) == 0, project.output
    (warning,) = project.summary()["warnings"]
    assert ("cannot be written" in warning, len(project.server.requests)) == (True, 120)


def test_a_corrupt_cache_changes_no_score_and_fails_a_replay(project):
    assert project.run() == 0
    clean, file = project.scores(), project.folder / ".persona-cache" / "cache.db"
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 2] + random.Random(SEED).randbytes(len(data) // 2))
    assert project.run() == 0, project.output
    assert (project.scores(), len(project.summary()["warnings"])) == (clean, 1)
    assert project.run("--persona-cache=replay") != 0
    assert not project.summary()["complete"]


def test_two_runs_share_one_cache_and_one_output_folder(project):
    both_started, lock, opened = threading.Event(), threading.Lock(), []

    def reply(messages):
        with lock:
            opened.append(messages)
            if len(opened) > WIDTH:
                both_started.set()
        both_started.wait(60)
        return answer(messages)

    project.server.reply = reply
    for process in [project.start(), project.start()]:
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
    first, second = (file.parent for file in (project.folder / "persona-results").rglob("summary.json"))
    assert project.scores(first) == project.scores(second)
    assert project.summary(first)["warnings"] + project.summary(second)["warnings"] == [
        "Another run is writing to persona-results, so this record is in a subfolder."
    ]
    assert project.run("--persona-cache=replay") == 0, project.output


AGENT = """
import os, pathlib, signal, time, pytest

@pytest.fixture
def make_agent():
    def make(persona, model):
        def agent(messages):
            if persona.id == "p3" and "Trip 7?" in messages[-1]["content"] and not pathlib.Path("struck").exists():
                pathlib.Path("struck").touch()
                {}
            return model([dict(role="system", content=persona.id), *messages])
        return agent
    return make
"""


def test_a_dead_worker_is_never_green_without_its_cases(project):
    (project.folder / "conftest.py").write_text(AGENT.format("os.kill(os.getpid(), signal.SIGKILL)"))
    assert project.run("-n2") == 1, project.output
    assert not project.summary()["passed"]
    assert project.run("-n2") == 0, project.output
    assert project.scores()
    assert len(project.server.requests) <= 100 + WIDTH // 2


def test_an_agent_that_hangs_is_an_error_and_the_run_ends(project):
    (project.folder / "conftest.py").write_text(AGENT.format("time.sleep(1000)"))
    assert project.run("--persona-timeout=2") == 1, project.output
    (check,) = project.summary()["dimensions"]
    assert (check["verdict"], check["counts"]["error"], check["not_run"]) == ("incomplete", 1, 0)


def test_the_limits_hold_for_a_whole_xdist_run(project):
    # Each call costs two cents.
    project.server.latency = 0.05
    options = ["--persona-max-cost=0.5", "--persona-price=0,10000", "--persona-setting=max_tokens=2"]
    assert project.run("-n2", "--persona-concurrency=4", *options) != 0
    assert "cost limit" in project.output
    assert 12 <= len(project.server.requests) <= 25
    assert project.server.peak <= 4


@pytest.mark.parametrize("target", ["test_travel.py", "--persona-case=p0q0", "test_plain.py"])
def test_an_echoed_key_is_in_no_output_record_or_cache(project, target):
    project.environment["PERSONA_API_KEY"] = KEY
    echoes = [] if target.startswith("--") else [f"A, {KEY}"]
    project.server.reply = in_turn(*echoes, error(401, f"Bad key {KEY}"))
    (project.folder / "test_plain.py").write_text(
        "def test_plain(model):\n    for text in 'ab':\n        model([dict(role='user', content=text)])\n"
    )
    assert project.run("-l", "--junitxml=junit.xml", "--persona-concurrency=1", target) != 0
    assert "401" in project.output
    assert KEY not in project.output
    assert len(project.server.requests) == len(echoes) + 1
    assert not [file for file in project.folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
