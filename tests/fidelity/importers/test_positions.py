from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.suites import load_suite

SAMPLE = Path(__file__).parents[2] / "samples" / "v1" / "suite"
LONG = """persona,name,party,issue,position
a,Ann,Green,Longer school days,Support
a,Ann,Green,Is the tax fair?,No.
b,Bo,Blue,Longer school days,FALSE
b,Bo,Blue,Is the tax fair?,Unknown Position"""
WIDE = "Persona;Name;Party;Longer school days;Is the tax fair?\na;Ann;Green;yes;0\nb;Bo;Blue;oppose;"


def build(tmp_path, text, *options):
    (tmp_path / "positions.csv").write_text(text)
    return main(["build", "positions", str(tmp_path / "positions.csv"), "--out", str(tmp_path / "suite"), *options])


@pytest.mark.parametrize("text", [LONG, WIDE])
def test_both_layouts_give_the_same_questions(tmp_path, capsys, text):
    assert build(tmp_path, text) == 0
    suite = load_suite(tmp_path / "suite")
    assert [(q.persona.profile, q.text, q.answer, len(q.peers)) for q in suite.questions("ideology")] == [
        ("Ann. Party: Green.", "Do you support this? Longer school days.", "Yes", 2),
        ("Ann. Party: Green.", "Is the tax fair?", "No", 1),
        ("Bo. Party: Blue.", "Do you support this? Longer school days.", "No", 2),
    ]
    assert "1 cells with no position" in capsys.readouterr().out


def test_positions_join_a_copy_of_a_suite(tmp_path):
    assert build(tmp_path, "persona,Self-checkout\ntom,yes", "--suite", str(SAMPLE)) == 0
    suite = load_suite(tmp_path / "suite")
    assert suite.questions()[:-1] == load_suite(SAMPLE).questions()
    assert suite.fictional and suite.questions("ideology")[0].persona.name == "Tom Okafor"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("persona,Tax\ntom,yes\nzoe,perhaps", "row 3: 'perhaps' on 'Tax' is neither yes nor no"),
        ("persona,Tax\ntom,yes\ntom,no", "row 3: 'tom' has both yes and no"),
        ("persona,Tax\nTom Okafor,yes", "row 2: no persona has the id 'Tom Okafor'"),
    ],
)
def test_an_unclear_position_is_refused(tmp_path, capsys, text, message):
    assert build(tmp_path, text, "--suite", str(SAMPLE)) == 4
    assert message in capsys.readouterr().err
