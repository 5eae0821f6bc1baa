import csv
from pathlib import Path

import openpyxl
import pandas
import pyreadstat
import pytest

from persona_test.core.errors import InputError
from persona_test.surveys import load_survey

CODEBOOK = Path(__file__).parents[1] / "samples" / "v1" / "codebook.yaml"
HEADER = ["id", "weight", "age", "party", "tax", "tax_again", "pet"]
ROWS = [
    ["a", 0.5, 99, 1, 3, 2, "Cat"],
    ["b", 1.5, 40, 2, 99, None, "Dog"],
    ["c", 1, 25, 99, 1, 1, None],
    ["d", 0, 30, 1, 1, 1, "Fish"],
]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([HEADER, *rows])
    return path


def write_xlsx(path, rows):
    workbook = openpyxl.Workbook()
    for row in [HEADER, *rows]:
        workbook.active.append(row)
    workbook.save(path)
    return path


def write_sav(path, rows, **settings):
    scale = {1: "No", 2: "Unsure", 3: "Yes", 99: "Refused"}
    pyreadstat.write_sav(
        pandas.DataFrame(rows, columns=HEADER).fillna({"pet": ""}),
        str(path),
        column_labels={"tax": "Should taxes rise?"},
        variable_value_labels={"tax": scale, "tax_again": scale, "party": {1: "L", 2: "R", 99: "Refused"}},
        **settings,
    )
    return path


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "people.csv", ROWS)


@pytest.mark.parametrize(("name", "write"), [("p.csv", write_csv), ("p.xlsx", write_xlsx), ("p.sav", write_sav)])
def test_every_format_gives_the_same_survey(tmp_path, name, write):
    survey = load_survey(write(tmp_path / name, ROWS), CODEBOOK)
    assert [(persona.id, persona.profile) for persona in survey.personas] == [
        ("a", "You are 99 years old. You vote Left."),
        ("b", "You are 40 years old. You vote Right."),
        ("c", "You are 25 years old."),
    ]
    assert [(q.id, q.answer, q.retest, q.weight, q.ordered, q.groups) for q in survey.questions()] == [
        ("tax-a", "Agree", "Neither", 0.5, True, {"party": "Left"}),
        ("pet-a", "Cat", None, 0.5, False, {"party": "Left"}),
        ("pet-b", "Dog", None, 1.5, False, {"party": "Right"}),
        ("tax-c", "Disagree", "Disagree", 1, True, {}),
    ]
    expected = {"Left": {"Agree": 0.5}, "Right": {None: 1.5}, None: {"Disagree": 1}}
    assert survey.counts("tax", by="party", weighted=True) == expected


@pytest.mark.parametrize(("in_codebook", "in_file"), [([99], {}), (["refused"], {}), ([], {"tax": [99]})])
def test_an_spss_file_brings_its_own_wording_and_options(tmp_path, in_codebook, in_file):
    codebook = {"missing": in_codebook, "profile": ["party"], "questions": ["tax"]}
    question = load_survey(write_sav(tmp_path / "p.sav", ROWS, missing_ranges=in_file), codebook).questions()[0]
    assert (question.text, question.options, question.answer) == ("Should taxes rise?", ("No", "Unsure", "Yes"), "Yes")
    assert (question.persona.id, question.persona.profile) == ("1", "Party: L.")


def test_cells_may_hold_floats_or_the_options_text(tmp_path):
    rows = [["a", 1, "30.0", "1.0", "3.0", " AGREE ", "cat"], ["b", 1, 30, "Right", "99.0", "", "Dog"]]
    questions = load_survey(write_csv(tmp_path / "p.csv", rows), CODEBOOK).questions()
    assert [(question.answer, question.retest) for question in questions] == [
        ("Agree", "Agree"),
        ("Cat", None),
        ("Dog", None),
    ]
    assert questions[0].persona.profile == "You are 30 years old. You vote Left."


def test_all_problems_of_a_table_are_listed_with_their_places(tmp_path):
    rows = [["a", -1, 30, 1, 7, 1, "Cta"], ["a", "", 30, 1, 7, 1, "Dog"], ["", "heavy", 30, 3, 1, 1, "Dog"]]
    with pytest.raises(InputError) as raised:
        load_survey(write_csv(tmp_path / "p.csv", rows), CODEBOOK)
    for expected in (
        "row 2, weight: give a weight above 0",
        "row 2, tax: '7' is none of '1', '2', '3'",
        "did you mean 'Cat'",
        "row 3, id: 'a' is also the id in row 2",
        "row 3, weight: give a weight",
        "row 4, id: the respondent has no id",
        "'heavy' is not a number",
        "row 4, party: '3'",
    ):
        assert expected in str(raised.value)


TAX = {"text": "Tax?", "options": {1: "No", 2: "Unsure", 3: "Yes"}, "missing": [99]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"wieght": "weight"}, "did you mean 'weight'"),
        ({"groups": ["colour"]}, "'colour' is not in `profile`"),
        ({"profile": {}}, "profile: name at least one column"),
        ({"profile": {"age": "You are old."}}, "needs {} where the value goes"),
        ({"profile": ["height"]}, "no column named 'height'"),
        ({"profile": {"view": {"column": "TAX"}}}, "would give away the answer"),
        ({"profile": ["tax_again"], "questions": {"tax": TAX | {"retest": "tax_again"}}}, "would give away the answer"),
        ({"questions": ["tax"]}, "no wording"),
        ({"questions": {"tax": "Tax?"}}, "two or more different options"),
        ({"questions": {"tax": TAX | {"options": "No or yes"}}}, "as a list of texts"),
        ({"questions": {"tax": TAX | {"positions": [1, 2]}}}, "needs 3 numbers"),
        ({"questions": {"tax": TAX | {"ordered": "maybe"}}}, "neither yes nor no"),
    ],
)
def test_a_wrong_codebook_gets_a_clear_message(table, changes, message):
    with pytest.raises(InputError) as raised:
        load_survey(table, {"profile": ["age"], "questions": {"tax": TAX}} | changes)
    assert message in str(raised.value)


def test_a_trait_is_withheld_while_it_is_asked(table):
    pet = {"text": "Pet?", "options": ["Cat", "Dog", "Fish"]}
    survey = load_survey(table, {"profile": ["age", "pet"], "groups": ["pet"], "questions": {"tax": TAX, "pet": pet}})
    assert survey.questions("tax")[0].persona.profile == "Age: 99. Pet: Cat."
    for question in survey.questions():
        assert "Pet" not in question.persona.profile
        assert "pet" not in {**question.persona.traits, **question.groups}


def test_braces_in_a_sentence_stay_text(table):
    survey = load_survey(table, {"profile": {"age": "{0.__class__} {}"}, "questions": {"tax": TAX}})
    assert survey.personas[0].profile == "{0.__class__} 99"
