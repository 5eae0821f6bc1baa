"""Follows the tutorials in an empty folder: it writes their files, and types their commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import card_player
from tests.support.server import ScriptedServer

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, model, answer, folder):
    """Yields each line of output that the page shows, with what the command before it really printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTEST_ADDOPTS": "-p no:langsmith_plugin -p no:asyncio"}
    printed = ""
    with ScriptedServer(answer) as server:
        text = (DOCS / page).read_text(encoding="utf-8").replace(model, server.model)
        for kind, name, body in re.findall(r'(?ms)^```(console|text|\w+ title="(.+?)")\n(.*?)^```', text):
            if name:
                (folder / name).write_text(body, encoding="utf-8")
            elif kind == "text":
                yield from ((line, printed) for line in body.splitlines() if line)
            for command in re.findall(r"(?m)^\$ (.+)", body):
                done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
                assert done.returncode == ("exits with 1" in command), command + done.stdout + done.stderr
                printed = done.stdout


def missing(shown, ignoring=r"\s"):
    return [line for line, printed in shown if re.sub(ignoring, "", line) not in re.sub(ignoring, "", printed)]


def from_the_profile(messages):
    thing = re.search(r"your (\w+) called", messages[-1]["content"])[1]
    known = re.search(rf"{thing} is called (\w+)", messages[0]["content"])
    return f"It is {known[1]}." if known else "It has no name."


def test_the_agent_tutorial_shows_what_its_commands_print(tmp_path):
    shown = list(follow("tutorial.md", "openai/gpt-4o-mini", from_the_profile, tmp_path))
    assert len(shown) > 10 and missing(shown) == []


def test_the_character_tutorial_shows_what_its_commands_print(tmp_path):
    shown = list(follow("tutorial-character.md", "openai/gpt-4o-mini", card_player.answer, tmp_path))
    assert len(shown) > 20 and missing(shown) == []


def test_the_paper_tutorial_shows_the_rows_that_its_commands_print(tmp_path):
    def answer(messages):
        return "A" if re.search(r"(?m)^A\. ", messages[-1]["content"]) else "I do not know."

    # The page has a real model's figures, so only the words can be compared.
    shown = list(follow("tutorial-paper.md", "hf:HuggingFaceTB/SmolLM2-360M-Instruct", answer, tmp_path))
    assert len(shown) > 15 and missing(shown, ignoring=r"[\s\d.+-]") == []
    assert (tmp_path / "persona-experiments/agents.json").exists()
