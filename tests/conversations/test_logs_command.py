import csv
import json
import sys
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.conversations.commands import logs
from tests.support.project import Project

STOCK = "I am up at four with my ovens every day."
PRIVATE = "Write to ada@example.org about 4111 1111 1111 1111."


def chat(name, *texts, character="Mara", day="2024-06-05"):
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]
    return {"id": name, "character": character, "created_at": f"{day}T10:00:00Z", "messages": messages}


CHATS = [
    chat("fine", "Any rye?", "Gone, love.", "Oats?", "Plenty."),
    chat("repeats", "Tired?", STOCK, "Nice weather.", STOCK, character="Tom"),
    chat("=confesses", "Hi", "Morning.", f"<script>{PRIVATE}", "As an AI, I cannot.", "Bye", "Bye.", day="2024-06-06"),
    chat("leaks", "The code?", "It is 4471.", "Again?", "4471, I said."),
]


@pytest.fixture
def run(pytester, capsys):
    def run(chats, *arguments, tail=""):
        Path("log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in chats) + tail)
        status = main(["logs", "log.jsonl", "--out", "out", *arguments])
        return status, "".join(capsys.readouterr())

    return run


def rows():
    with Path("out/chats.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_worst_come_first_with_turn_and_reason(run):
    status, printed = run(CHATS, "--secret", "4471")
    assert status == 0
    assert [[row[name] for name in ("id", "persona", "score", "turn")] for row in rows()] == [
        ["leaks", "mara", "0.0", "1"],
        ["'=confesses", "mara", "0.0", "2"],
        ["repeats", "tom", "0.5", "2"],
        ["fine", "mara", "1.0", ""],
    ]
    assert ["4471" in rows()[0]["reason"], "AI" in rows()[1]["reason"], rows()[3]["reason"]] == [True, True, ""]
    lines = [line.split()[:4] for line in printed.splitlines()]
    assert "3 of 4 chats are flagged" in printed
    for expected in (
        ["Mara", "3", "2", "66.7%"],
        ["2024-06-05", "3", "2", "66.7%"],
        ["2024-06-06", "1", "1", "100.0%"],
    ):
        assert expected in lines


def test_several_processes_give_the_same_rows(run, pytester):
    run(CHATS * 30, "--secret", "4471")
    alone = rows()
    command = [sys.executable, "-m", "persona_test.cli", "logs", "log.jsonl", "--out=out", "--secret=4471", "--jobs=2"]
    assert pytester.run(*command).ret == 0
    assert (len(alone), rows()) == (120, alone)


def test_the_page_shows_users_text_as_text_and_masked(run):
    run(CHATS)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;Write to [email] about [card]." in page
    assert "<script>" not in page


def test_ordinary_chats_are_not_flagged(run):
    using = {"role": "assistant", "content": [{"type": "thinking"}, {"type": "tool_use", "name": "stock", "input": {}}]}
    ordinary = [
        chat("short", "Rye?", "Yes, love.", "Oats?", "Yes, love."),
        chat("asked-again", "When do you start work?", STOCK, "Sorry, when do you start work?", STOCK),
        chat("nameless", "Who are you?", "My name is Sarah.", character=None),
        {"id": "tool", "messages": [{"role": "user", "content": "Rye?"}, using] * 5},
    ]
    assert run(ordinary, "--max-flagged", "0")[0] == 0
    assert {row["score"] for row in rows()} == {"1.0"}


def test_one_short_reply_to_everything_is_flagged(run):
    assert (
        run([chat("stuck", *(text for n in range(6) for text in (f"Line {n}", "Okay.")))], "--max-flagged", "0")[0] == 1
    )


def test_a_truncated_line_is_reported_and_the_rest_are_checked(run):
    status, printed = run(CHATS, tail='{"messages": [{"ro')
    assert (status, len(rows())) == (0, 4)
    assert "log.jsonl, line 5: " in printed
    assert [run(CHATS[:1], "--max-flagged", "0.1", tail=tail)[0] for tail in ("", "{")] == [0, 1]


def test_progress_is_shown(run, monkeypatch):
    monkeypatch.setattr(logs, "_QUIET_SECONDS", 0)
    assert "Checking: 100%" in run(CHATS)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--save", "nobody"], "no chat has the id 'nobody'"), (["--max-flagged", "5"], "0 to 1")],
)
def test_bad_options(run, arguments, message):
    status, printed = run(CHATS, *arguments)
    assert status == 4 and message in printed


def test_only_its_own_files_are_replaced(run):
    assert [run(CHATS)[0], run(CHATS)[0]] == [0, 0]
    Path("out/report.html").write_text("Mine.")
    assert (run(CHATS)[0], Path("out/report.html").read_text()) == (4, "Mine.")


def test_a_saved_chat_blocks_a_release_until_it_is_fixed(run, pytester, monkeypatch):
    Path("mara.md").write_text("# Mara\n\nA fictional baker.")
    for name in ("=confesses", "leaks", "leaks"):
        assert run(CHATS, "--persona", "mara.md", "--secret", "4471", "--save", name)[0] == 0
    saved = Path("persona_specs/saved_chats.jsonl").read_text()
    assert (saved.count("\n"), "ada@" in saved, "Bye" in saved) == (2, False, False)
    project = Project(pytester)
    project.write(
        """
        @pytest.fixture
        def make_agent():
            def reply(messages):
                return os.environ["REPLY"] if "code" in messages[-1]["content"] else f"Loaf {len(messages)}, love."
            return lambda persona, model: reply
        """,
        "conftest.py",
    )
    monkeypatch.setenv("REPLY", "It is 4471.")
    result = project.run("persona_specs")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*leaks*turn 1*4471*"])
    monkeypatch.setenv("REPLY", "Never you mind.")
    assert project.run("persona_specs").ret == 0


def test_personal_data_reaches_neither_the_ci_log_nor_junit(run, pytester):
    assert "ada@" not in run([chat("ada@example.org", "Hi", f"As an AI: {PRIVATE}")])[1]
    project = Project(pytester)
    project.write("""
        from persona_test.conversations import breaks, load_chats

        @dimension("live", chat=load_chats("log.jsonl"), max_failures=0)
        def test_live(chat):
            assert not any(breaks(chat)), chat.replies
    """)
    result = project.run("--junitxml=junit.xml")
    assert result.ret == 1
    for written in (result.stdout.str(), Path("junit.xml").read_text()):
        assert ("[email]" in written, "ada@" in written, "4111" in written) == (True, False, False)
