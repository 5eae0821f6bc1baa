import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.support.server import ScriptedServer


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_three_of_ten_are_kept_and_a_rerun_pays_for_seven(project, interruption):
    project.write("""
        @dimension("a", question=questions(10))
        def test_a(agent, question):
            assert agent.ask(question.text)
    """)
    released = threading.Event()

    def reply(messages):
        if len(server.requests) > 3:
            released.wait(120)
        return "Hello."

    lines = project.path / "persona-results" / "cases.jsonl"
    with ScriptedServer(reply) as server:
        options = ["--persona-model", f"{server.model}#v1", "--persona-concurrency=1"]
        process = subprocess.Popen(
            [sys.executable, "-m", "pytest", *options],
            stdout=subprocess.DEVNULL,
            # A shell's background job, and so its children, would ignore SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and (len(server.requests) < 4 or lines.read_bytes().count(b"\n") < 3):
            time.sleep(0.05)
        process.send_signal(interruption)
        assert process.wait(60) != 0
        released.set()
        assert len(project.cases()) == 3
        assert not project.summary()["complete"]
        project.run(*options).assert_outcomes(passed=1)
    assert (project.summary()["calls"]["made"], project.summary()["calls"]["cached"]) == (7, 3)
