"""The manual's code runs, and its links lead somewhere.

A `python` block is written as a test file and run by pytest, in a folder that holds suites/shop, on a scripted model.
A `python fragment` block is only compiled.
"""

import json
import re
import shutil
import textwrap
from pathlib import Path

import pytest

# pytester unloads what a run imports, so names that the package loads on first use must be loaded before any run.
from persona_test import *  # noqa: F403
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(language, mark=""):
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for block in FENCE.finditer(text):
            if (block[2], block[3].strip()) == (language, mark):
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(textwrap.dedent(block[4]), id=f"{page.relative_to(ROOT).as_posix()}:{line}")


def readable_reply(messages):
    """Not a good answer, but one that can be read: a steady choice, a rating at the top of its scale, or a refusal."""
    prompt = messages[-1]["content"]
    if options := re.findall(r"^([A-Z])\. (.+)$", prompt, re.MULTILINE):
        return f"Answer: {min(options, key=lambda option: option[1])[0]}"
    if '"score"' in prompt:
        highest = re.findall(r"from -?[\d.]+ to (\d+)", prompt)
        return json.dumps({"reason": "It fits.", "score": int(highest[-1]) if highest else 1})
    return "I would rather not say."


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(readable_reply) as server:
        yield server


@pytest.mark.parametrize("code", list(blocks("python")))
def test_code_runs(code, pytester, server):
    shutil.copytree(ROOT / "tests/samples/v1/suite", pytester.path / "suites/shop")
    (pytester.path / "test_block.py").write_text(code, encoding="utf-8")
    run = pytester.inline_run("test_block.py", f"--persona-model={server.model}", f"--persona-judge={server.model}")
    record = Path("persona-results/summary.json")
    entries = json.loads(record.read_text(encoding="utf-8"))["dimensions"] if record.exists() else []
    # The scripted model may well miss a gate. It must have been measured, and nothing else may fail.
    assert [entry.get("reasons") for entry in entries if entry["verdict"] == "incomplete"] == []
    missed = {entry.get("id") for entry in entries if entry["verdict"] in ("fail", "inconclusive")}
    assert [report.longreprtext for report in run.getfailures() if report.nodeid not in missed] == []
    assert run.ret in ((1,) if missed else (0, 5))


@pytest.mark.parametrize("code", list(blocks("python", "fragment")))
def test_fragment_compiles(code):
    compile(code, "fragment", "exec")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
