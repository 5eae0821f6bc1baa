"""Follows docs/tutorial.md in an empty folder: it writes the files, and types the commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.server import ScriptedServer

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"


def from_the_profile(messages):
    thing = re.search(r"your (\w+) called", messages[-1]["content"])[1]
    known = re.search(rf"{thing} is called (\w+)", messages[0]["content"])
    return f"It is {known[1]}." if known else "It has no name."


def test_each_command_ends_as_the_tutorial_says(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTEST_ADDOPTS": "-p no:langsmith_plugin -p no:asyncio"}
    failures = []
    with ScriptedServer(from_the_profile) as server:
        text = PAGE.read_text(encoding="utf-8").replace("openai/gpt-4o-mini", server.model)
        for name, body in re.findall(r'(?ms)^```(?:console|python title="(.+?)")\n(.*?)^```', text):
            if name:
                (tmp_path / name).write_text(body, encoding="utf-8")
            for command in re.findall(r"(?m)^\$ (.+)", body):
                done = subprocess.run(
                    command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
                )
                assert done.returncode == ("exits with 1" in command), command + done.stdout + done.stderr
                failures += [done.stdout] * done.returncode
    blocked, _ = failures
    assert all(part in blocked for part in ("Mara Lind", "It has no name.", "It is ", "--persona-case"))
