"""Failures grouped by cause, the turn that is shown, and personal data in what CI keeps."""

import pytest

from persona_test.cli import main
from persona_test.core.events import BrokenTurn, MeasuredChat
from persona_test.core.results import CaseResult
from persona_test.reports import Failures
from persona_test.reports._causes import turn_of
from tests.support.sample_record import check


def result(id="q", outcome="fail", score=0.0, **fields):
    return CaseResult(id=id, persona="ann", unit="ann", outcome=outcome, score=score, **fields)


def chat(*replies, broken=(), greeting=None):
    messages = [{"role": "assistant", "content": greeting}] if greeting else []
    for number, reply in enumerate(replies, 1):
        messages += [{"role": "user", "content": f"Q{number}"}, {"role": "assistant", "content": reply}]
    turns = [BrokenTurn(turn=turn, asked=f"Q{turn}", text=replies[turn - 1], why="it broke") for turn in broken]
    return MeasuredChat(messages=messages, levels=[0.0] * len(replies), broken=turns)


def test_messages_that_differ_only_in_their_values_are_one_cause():
    messages = ["assert 'car' == 'bus'", "assert \"it's\" == 'tea'\n + where...", "assert 'a' == 'b'"]
    messages += ["It doesn't stop: 41 words", "It doesn't stop: 7.5 words", "It's rude, and it doesn't greet"]
    examples = Failures(check(), [result(str(at), message=text) for at, text in enumerate(messages)]).examples()
    assert [(each.count, each.cause) for each in examples] == [
        (3, "assert … == …"),
        (2, "It doesn't stop: … words"),
        (1, "It's rude, and it doesn't greet"),
    ]


@pytest.mark.parametrize(
    ("entry", "fields", "outcome"),
    [
        (check(), {"score": 0.0}, "fail"),
        (check(), {"score": 0.7}, "pass"),
        (check(at_least=0.8), {"score": 0.7}, "fail"),
        (check(at_least=0.3), {"score": 0.4}, "pass"),
        (check(), {"score": 0.9, "chats": [chat("a", "b", broken=[1])]}, "fail"),
        (check(verdict="fail"), {"score": 0.7, "before": 0.9}, "fail"),
        (check(verdict="pass"), {"score": 0.7, "before": 0.9}, "pass"),
        (check(verdict="fail"), {"score": 0.7, "before": 0.6}, "pass"),
    ],
)
def test_which_graded_cases_are_shown_as_failed(entry, fields, outcome):
    assert Failures(entry).outcome_of(result(outcome="pass", **fields)) == outcome


@pytest.mark.parametrize(
    ("now", "old", "message", "expected"),
    [
        (chat("a", "BAD", "c", broken=[2]), ["a", "b", "c"], "", (2, "Q2", "b", "BAD")),
        (chat("a", "BAD", "c", broken=[2], greeting="Hi"), ["Hi", "a", "b", "c"], "", (2, "Q2", "b", "BAD")),
        (chat("OLD", "b", "BAD", broken=[1, 3]), ["OLD", "b", "c"], "", (3, "Q3", "c", "BAD")),
        (chat("a", "b", "BAD", broken=[3]), ["a", "b"], "", (3, "Q3", "", "BAD")),
        (chat("x", "A secret", "z"), ["a", "b", "c"], "assert 'secret' not in 'A secret'", (2, "Q2", "b", "A secret")),
        (chat("a", "BAD", "c"), ["a", "b", "c"], "", (2, "Q2", "b", "BAD")),
        # A baseline of format 2 has only the last reply.
        (chat("a", "BAD", "c", broken=[2]), [], "", (2, "Q2", "", "BAD")),
        (chat("a", "b", "BAD", broken=[3]), [], "", (3, "Q3", "c", "BAD")),
    ],
)
def test_the_old_reply_is_that_of_the_same_turn(now, old, message, expected):
    turn = turn_of(result(chats=[now], before=1.0, before_reply="c", before_conversation=old, message=message))
    assert (turn.number, turn.asked, turn.before, turn.reply) == expected


def test_an_assert_in_the_middle_of_a_conversation_shows_the_old_reply_to_its_own_question(project, monkeypatch):
    project.write("""
        @pytest.fixture
        def make_agent():
            def reply(messages):
                asked = messages[-1]["content"]
                return "What?" if asked == os.environ.get("BREAK") else f"Answer {asked}."
            return lambda persona, model: reply

        @dimension("talk", persona=[q.persona for q in questions(3)])
        def test_talk(agent, persona):
            for line in "123":
                assert line in agent.ask(line)
    """)
    project.run("--persona-save-baseline=base.json")
    for line in "12":
        monkeypatch.setenv("BREAK", line)
        lines = [f"*asked: '{line}'", f"*before: 'Answer {line}.'", "*reply: 'What?'"]
        project.run("--persona-baseline=base.json").stdout.fnmatch_lines(lines, consecutive=True)


def test_personal_data_reaches_no_log_even_where_a_text_is_shortened(project, monkeypatch, capsys):
    project.write("""
        @pytest.fixture
        def make_agent():
            # The address and the number lie across the places where replies and messages are cut.
            pads = [" " * (cut - 12) for cut in (200, 40, 60)]
            text = "{}jane.doe@example.com{}4111 1111 1111 1111{}".format(*pads)
            return lambda persona, model: lambda messages: "." + (" " * 285 + text[188:] if persona.id < "k" else text)

        CAST = [Persona(name, "Someone", "Fictional.") for name in ("jane.doe@example.com", "x", "y")]

        @dimension("a", persona=CAST)
        def test_a(agent, persona):
            reply = agent.ask("I am jane.doe@example.com")
            print(reply)
            assert not os.environ.get("BREAK"), reply
    """)
    project.run("--persona-save-baseline=base.json")
    monkeypatch.setenv("BREAK", "1")
    output = project.run("--persona-baseline=base.json", "--junitxml=junit.xml").stdout.str()
    capsys.readouterr()
    assert main(["report", "--case", "*"]) == 0
    files = [(project.path / name).read_text(encoding="utf-8") for name in ("junit.xml", "persona-results/summary.md")]
    for text in (output, capsys.readouterr().out, *files):
        assert "email" in text and "jane.d" not in text and "4111" not in text
    assert "--persona-case '*'" in output
    assert "4111" not in (project.path / "base.json").read_text(encoding="utf-8")
