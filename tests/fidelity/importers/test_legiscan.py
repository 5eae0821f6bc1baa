import re

import pytest

from persona_test.cli import main
from persona_test.fidelity.importers.lint import lint
from persona_test.suites import Persona, Question, Suite, load_suite

EXPORT = {
    "people": """people_id,name,first_name,last_name,party_id,party,role_id,role,district
        1,Ann Alder,Ann,Alder,1,D,2,Sen,SD-004
        2,Ed Elm,Ed,Elm,2,R,2,Sen,SD-009
        3,Di Dunn,Di,Dunn,3,I,2,Sen,SD-011
        4,Rules Committee,,,0,,2,Sen,""",
    "bills": """bill_id,bill_number,status_desc,title,description,last_action
        10,SB1,Passed,Hedges,Pays farmers to plant hedges.,Signed by the Governor
        11,SB2,Failed,Kites,Kites may fly on Sundays.,Died""",
    "rollcalls": """bill_id,roll_call_id,date,chamber,description,yea,nay
        10,100,2023-05-01,Senate,Third Reading,1,2
        11,101,2024-02-01,Senate,Third Reading Failed (1-2),1,2
        11,102,2024-02-02,Senate,"Motion to recommit adopted, Yeas: 2 Nays: 0",2,0
        11,103,2024-02-03,Senate,Amendment 4,1,0""",
    "votes": """roll_call_id,people_id,vote,vote_desc
        100,1,1,Yea
        100,2,2,Nay
        100,3,2,Nay
        101,1,1,Yea
        101,2,2,Nay
        101,3,2,Nay
        102,1,4,Absent
        102,2,1,Yea
        103,1,1,Yea""",
}


@pytest.fixture
def export(tmp_path):
    (folder := tmp_path / "ZZ" / "2023-2024_Regular_Session" / "csv").mkdir(parents=True)
    for name, text in EXPORT.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def build(folder, *options):
    return main(["build", "legiscan", str(folder), "--cutoff", "2024-01-01", "--out", str(folder / "suite"), *options])


def test_votes_become_memories_and_questions_without_their_results(tmp_path, export, capsys):
    assert build(tmp_path) == 0
    suite = load_suite(tmp_path / "suite")
    ann, _, di = suite.personas
    assert ann.profile == "Ann Alder is a senator for district SD-004. Alder is a Democrat."
    assert di.traits == {"party": "Independent", "caucus": "Republican"}
    assert [memory.text for memory in ann.memories] == [
        "I voted Yea on passing this measure: Hedges. Pays farmers to plant hedges."
    ]
    assert [(q.persona.id, q.answer) for q in suite.questions()] == [
        ("1", "Yea"),
        ("2", "Nay"),
        ("3", "Nay"),
        ("2", "Yea"),
    ]
    assert [question.text.partition(":")[0] for question in suite.questions()[2:]] == [
        "The roll is called on passing this measure",
        "The roll is called on setting this measure aside, where a Yea holds it up",
    ]
    assert "1 on a motion that the data does not describe" in capsys.readouterr().out


UNSURE = [
    *("Passed by indefinitely in Finance (9-Y 6-N)", "Subcommittee recommends passing by indefinitely"),
    *("Passed by for the day", "Subcommittee recommends laying on the table", "Stricken from docket by Courts"),
    *("Postponed Indefinitely", "Accept Majority Ought Not To Pass Report", "Inexpedient to Legislate", "Do Not Pass"),
    *("Continued to 2025 in Committee", "Held in committee", "Re-referred to Committee on Rules", "Veto sustained"),
]
SURE = {
    "Passed House (60-Y 38-N)": "passing this measure",
    "Third Reading: Ought to Pass": "passing this measure",
    "Do pass and re-refer to Appropriations": "sending this measure on from your committee",
    "Reported and referred to Finance": "sending this measure on from your committee",
}


@pytest.mark.parametrize("description", [*UNSURE, *SURE])
def test_a_motion_is_asked_only_where_it_is_sure_what_a_yea_does(tmp_path, export, description):
    (export / "rollcalls.csv").write_text(EXPORT["rollcalls"].replace("Amendment 4", description))
    assert build(tmp_path) == 0
    asked = [q.text.partition(":")[0] for q in load_suite(tmp_path / "suite").questions() if q.id == "vote-103"]
    assert asked == ([f"The roll is called on {SURE[description]}"] if description in SURE else [])


def test_positions_join_the_votes(tmp_path, export):
    (tmp_path / "positions.csv").write_text("persona,Do you support longer school days?\n1,Yes\n2,No\n77,No")
    assert build(tmp_path, "--positions", str(tmp_path / "positions.csv")) == 0
    questions = load_suite(tmp_path / "suite").questions("ideology")
    assert [(q.answer, str(q.date)) for q in questions] == [("Yes", "2024-01-01"), ("No", "2024-01-01")]


def test_bad_votes_are_all_listed(tmp_path, export, capsys):
    (export / "votes.csv").write_text("roll_call_id,people_id,vote\n101,1,7\n101,9,1\n999,1,1")
    assert build(tmp_path) == 4
    error = capsys.readouterr().err
    assert all(part in error for part in ("row 2: the vote '7'", "row 3: person '9'", "row 4: roll call '999'"))


def test_no_question_on_a_real_session_gives_its_outcome_away(shared_data, tmp_path):
    assert main(["build", "legiscan", str(shared_data / "legiscan"), "--cutoff=2024-01-01", f"--out={tmp_path}"]) == 0
    suite = load_suite(tmp_path)
    assert {question.text.partition(":")[0] for question in suite.questions()} == {
        "The roll is called on passing this measure",
        "The roll is called on sending this measure on from your committee",
    }
    texts = {each.text for persona in suite.personas for each in (*persona.memories, *suite.questions()[::50])}
    assert not re.search("passed|defeated|immediate effect|favorably|adverse roll", " ".join(texts), re.I)
    assert lint(suite) == []


@pytest.mark.parametrize(
    ("words", "leaks"),
    [
        ("House Third Reading: Given Immediate Effect", True),
        ("Reported Favorably Without Amendment", True),
        ("Senate Third Reading: Passed Roll Call", True),
        ("the motion, which lost. Yeas 3, Nays 9", True),
        ("a bill on failed banks, and on adopted children", False),
    ],
)
def test_lint_finds_a_question_that_tells_the_outcome(words, leaks):
    ann = Persona("a", "Ann", "A senator.")
    question = Question("q", ann, f"How do you vote on {words}?", ("Yea", "Nay"), "Yea", "decision")
    assert [finding.check for finding in lint(Suite([ann], [question]))] == ["giveaway"] * leaks
