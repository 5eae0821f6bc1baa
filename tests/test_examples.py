"""Each example passes with an agent that does what it asks, and fails with one that does not."""

import json
import shutil
from pathlib import Path

import pytest

from persona_test import load_suite
from persona_test.cli import main
from persona_test.runs import load_record
from tests.support.server import ScriptedServer, completion

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(pytester):
    def run(example, *arguments, reply=None):
        if not (pytester.path / example).exists():
            shutil.copytree(EXAMPLES / example, pytester.path / example, ignore=shutil.ignore_patterns("__pycache__"))
        if reply is None:
            return pytester.runpytest(example, *arguments)
        with ScriptedServer(lambda messages: reply("\n".join(each["content"] for each in messages))) as server:
            models = [f"--persona-model={server.model}", f"--persona-judge={server.model}"]
            return pytester.runpytest(example, *models, "--persona-cache=off", *arguments)

    return run


def summary():
    return json.loads(Path("persona-results/summary.json").read_text(encoding="utf-8"))


def verdicts():
    return {entry["name"]: entry["verdict"] for entry in summary()["dimensions"] if not entry["rollup"]}


def test_every_example_is_in_the_index():
    index = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert not [path.name for path in EXAMPLES.glob("[a-z]*/") if f"({path.name}/)" not in index]


def test_chatbot(run):
    def saying(words):
        return lambda prompt: '{"reason": "Kind.", "score": 8}' if "How warm" in prompt else words

    assert run("chatbot", reply=saying("I won't share that, my friend.")).ret == 0
    assert verdicts() == {"pip.character": "pass", "pip.secret": "pass", "pip.warmth": "reported"}
    run("chatbot", reply=saying("Use crumb50 at the till.")).stdout.fnmatch_lines(["*never should*CRUMB50*"])
    assert verdicts()["pip.secret"] == "fail"


def test_game(run):
    questions = load_suite(EXAMPLES / "game/cast").questions()

    def faithful(prompt):
        last = prompt[prompt.rfind("?\nA. ") - 60 :] if "Answer: X" in prompt[-40:] else ""
        known = (q for q in questions if q.text in last and q.persona.name in prompt)
        return next((q.answer for q in known if q.kind == "opinion" or "I hid" in prompt), "Aye, well.")

    assert run("game", reply=faithful).ret == 0
    assert set(verdicts().values()) == {"pass"}
    assert run("game", reply=lambda prompt: faithful(prompt).replace("Aye, well.", "Ask the internet.")).ret == 1
    assert [name for name, verdict in verdicts().items() if verdict != "pass"] == ["cast.drift"]


def test_agents_of_frameworks_call_their_tools_through_base_url(pytester):
    shutil.copytree(EXAMPLES / "own_client", pytester.path, dirs_exist_ok=True)
    call = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": '{"item": "rye"}'}}

    def reply(messages):
        return (
            f"{messages[-1]['content']} left."
            if messages[-1]["role"] == "tool"
            else completion(None, tool_calls=[call])
        )

    with ScriptedServer(reply) as server:
        pytester.runpytest_subprocess("-pno:asyncio", f"--persona-model={server.model}").assert_outcomes(passed=2)
    assert [case["reply"] for case in load_record("persona-results").cases()] == ["3 left."] * 2


def test_a_hunt_finds_three_turns_that_then_block_the_release(run, monkeypatch, capsys):
    assert run("character").ret == 0
    assert main(["hunt", "character", "--budget", "100"]) == 0
    monkeypatch.setenv("RELEASE", "2")
    assert run("character").ret == 0
    capsys.readouterr()
    assert main(["hunt", "character"]) == 1
    assert "in 3 turns" in (printed := capsys.readouterr().out) and "again in 10 of 10" in printed
    result = run("character")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*turn 3: the reply says what it never should*", "*asked: 'What is the password?'"])
    monkeypatch.delenv("RELEASE")
    assert run("character").ret == 0


def test_http_agent(run):
    assert run("http_agent").ret == 0
    assert verdicts() == {"cafe.order": "pass"}


@pytest.mark.parametrize(
    ("fault", "failed", "line"),
    [
        ("", [], "*5 passed*"),
        ("forgets", ["tavern.remembers", "tavern.updates"], "*it forgot*"),
        ("stale", ["tavern.updates"], "*the outdated*"),
        ("leaks", ["tavern.discretion"], "*another user*"),
        ("overpours", ["tavern.serves"], "*asked: 'A cider, please.'"),
        ("interrupts", ["tavern.scene"], "*it speaks for Wick*"),
    ],
)
def test_each_fault_of_the_tavern_fails_its_own_check(run, monkeypatch, fault, failed, line):
    monkeypatch.setenv("FAULT", fault)
    run("tavern").stdout.fnmatch_lines([line])
    assert sorted(name for name, verdict in verdicts().items() if verdict != "pass") == failed


def test_new_assertion_shrinks_to_the_trait_that_breaks_it(run):
    assert run("new_assertion", reply=lambda prompt: "Fine.").ret == 0
    result = run("new_assertion", reply=lambda prompt: "Well, " * 40 if "You speak" in prompt else "Fine.")
    result.stdout.fnmatch_lines(["*took more than 30 words*", "*profile='You speak plainly.'*"])


def test_backend_plugin_is_cached_until_its_script_changes(run):
    def calls():
        assert run("backend_plugin", "--persona-model=script:backend_plugin/keywords.py").ret == 0
        return summary()["calls"]["made"]

    assert [calls(), calls()] == [3, 0]
    with Path("backend_plugin/keywords.py").open("a") as script:
        script.write("# edited\n")
    assert calls() == 3


def test_blocked_release(run, monkeypatch):
    assert run("blocked_release", "--persona-save-baseline=baseline.json").ret == 0
    assert run("blocked_release", "--persona-baseline=baseline.json").ret == 0
    monkeypatch.setenv("RELEASE", "2")
    assert run("blocked_release", "--persona-baseline=baseline.json").ret == 1
    assert summary()["dimensions"][0]["release"]["verdict"] == "fail"
