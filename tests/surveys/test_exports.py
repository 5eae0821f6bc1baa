"""Invented exports: what stays private, what is refused, and every kind of question put to an agent."""

import csv
import json
import re

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test import InputError
from persona_test.agents import Cast
from persona_test.surveys import compare_answers, load_qualtrics, load_survey
from tests.support.project import Project
from tests.support.scripted import scripted_model

HEADER = [
    ("ResponseId", "Response ID", {"ImportId": "_recordId"}),
    ("IPAddress", "IP Address", {"ImportId": "ipAddress"}),
    ("RecipientEmail", "Recipient Email", {"ImportId": "recipientEmail"}),
    ("LocationLatitude", "Location Latitude", {"ImportId": "locationLatitude"}),
    ("age", "How old are you?", {"ImportId": "QID1_TEXT"}),
    ("Q9", "Leave your e-mail for the prize draw.", {"ImportId": "QID9_TEXT"}),
    ("pets_1", "Which pets? - cat", {"ImportId": "QID2", "choiceId": "1"}),
    ("pets_2", "Which pets? - dog", {"ImportId": "QID2", "choiceId": "2"}),
    ("fruit_1", "Rank them. - apple", {"ImportId": "QID3_1"}),
    ("fruit_2", "Rank them. - pear", {"ImportId": "QID3_2"}),
    ("fruit_3", "Rank them. - plum", {"ImportId": "QID3_3"}),
    ("price", "What would you pay?", {"ImportId": "QID4_TEXT"}),
    ("why", "Why?", {"ImportId": "QID5_TEXT"}),
    ("arm", "arm", {"ImportId": "arm"}),
]


def export(path, people=60, *, separator=",", title=()):
    rows = [*title, *zip(*((name, wording, json.dumps(ids)) for name, wording, ids in HEADER), strict=True)]
    for n in range(people):
        private = [f"R_{n}", f"192.0.2.{n}", f"p{n}@example.org", "52.5219", 20 + n, f"draw{n} at example.org"]
        why = f"Too dear. Ask p{n}@example.org" if n % 2 else "Good value for me"
        rows.append([*private, 1, n % 2 or "", 2, 1, 3, 20 + n + 30 * (n % 2), why, ["plain", "gift"][n % 2]])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([*rows, [], [""] * 14])
    return path


def put(question, reply):
    cast = Cast(lambda persona, model: lambda messages: reply(messages[-1]["content"]), scripted_model())
    return question.put_to(cast.agent(question.persona))


def test_what_identifies_a_person_is_shown_only_by_name(tmp_path):
    survey = load_qualtrics(export(tmp_path / "e.csv"), profile=["AGE"])
    shown = str([(one.persona, one.text, one.context, one.answer) for one in survey.questions(earlier=True)])
    assert not any(private in shown + str(survey.respondents) for private in ("192.0", "example.org", "52.52"))
    assert survey.personas[1].profile == 'Asked "How old are you?", you said: 21.'
    assert "52.52" in load_qualtrics(tmp_path / "e.csv", profile=["LocationLatitude"]).personas[0].profile


@pytest.mark.parametrize("options", [{"separator": ";"}, {"separator": "\t"}, {"title": [["Wave 2"], []]}])
def test_an_export_that_was_saved_again_is_the_same(tmp_path, options):
    plain, saved = load_qualtrics(export(tmp_path / "a.csv")), load_survey(export(tmp_path / "b.csv", **options))
    assert (saved.items, saved.respondents) == (plain.items, plain.respondents)


def test_header_rows_are_no_respondents_under_a_codebook(tmp_path):
    codebook = {"profile": ["age"], "questions": {"arm": {"options": ["plain", "gift"]}}}
    assert load_survey(export(tmp_path / "e.csv"), codebook).counts("arm") == {"plain": 30, "gift": 30}


def test_earlier_answers_are_the_persons_own_and_never_the_later_ones(tmp_path):
    question = load_qualtrics(export(tmp_path / "e.csv")).questions("fruit", earlier=True)[1]
    assert 'Earlier you were asked "Which pets?", and said: cat; dog' in question.context
    assert "pear" not in question.context and "pay" not in question.context


def test_each_kind_has_its_measure_and_baseline(tmp_path):
    pets, fruit, price, why = load_qualtrics(export(tmp_path / "e.csv")).questions("pets", "fruit", "price", "why")[:4]
    assert put(pets, lambda asked: "Yes") == ("cat", "dog")
    assert pets.closeness(("cat", "dog")) == 1 / 2
    assert put(fruit, lambda asked: "apple" if "apple" in asked else "pear") == ("apple", "pear", "plum")
    assert (fruit.closeness(("apple", "pear", "plum")), fruit.typical) == (2 / 3, ("pear", "apple", "plum"))
    # The middle 90% of the people lie from 26 to 103.
    assert price.closeness(31.0) == pytest.approx(1 - 11 / 77)
    assert 55 < price.typical < 75
    assert why.closeness("zebra") == 0 < why.closeness("good value") < why.closeness("Good value, for me!")


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("About $1,200.", 1200),
        ("7.5", 7.5),
        ("20 or 30", None),
        ("2 thousand", None),
        ("Not 50.", None),
        ("5k", None),
        ("About 23 grand.", None),
        ("2 mil", None),
        ("3 and a half", None),
        ("40 dollars at most", 40),
        ("25, because I like it", 25),
    ],
)
def test_a_number_is_read_only_where_it_is_unmistakable(tmp_path, reply, number):
    assert put(load_qualtrics(export(tmp_path / "e.csv", 3)).questions("price")[0], lambda asked: reply) == number


@pytest.mark.parametrize(
    ("gain", "verdict", "word"), [(30, "pass", "matches"), (0, "fail", "flattened"), (-30, "fail", "reversed")]
)
def test_effects_gate_a_spec(pytester, gain, verdict, word):
    project = Project(pytester)
    export(project.path / "e.csv")
    project.write(f"""
        from persona_test.surveys import TYPICAL, SameEffects, load_qualtrics
        asked = load_qualtrics("e.csv", profile=["age"]).questions("price", condition="arm")

        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda said: str((age := int(persona.traits["age"])) + {gain} * (age % 2))

        @dimension("price", question=asked, graded=True, beside=TYPICAL, analysis=SameEffects(control="plain"))
        def test_price(agent, question):
            return question.closeness(question.put_to(agent))
    """)
    assert project.run().ret == (verdict != "pass")
    (figure,) = project.check()["figures"]
    assert (project.check()["verdict"], figure["remark"]) == (verdict, word)
    assert (figure["human"], figure["value"]) == (31, 1 + gain)


@pytest.mark.parametrize("text", ['{"SurveyElements": 3}', "[" * 100_000, "<html>", '{"SurveyElements": []}'], ids=len)
def test_a_bad_definition_is_refused_by_name(tmp_path, text):
    (tmp_path / "s.qsf").write_text(text)
    with pytest.raises(InputError, match=r"s\.qsf"):
        load_qualtrics(export(tmp_path / "e.csv"), tmp_path / "s.qsf")


CELLS = st.sampled_from(["", "1", "2", "-99", "NA", "a", "a;b", "b, a", ",", "(", "1,0", "1e999", "{}", "Agree"])


@pytest.mark.filterwarnings("ignore:The options of")
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.lists(CELLS, min_size=14, max_size=14), min_size=1, max_size=7), st.booleans())
def test_any_cells_load_or_are_refused(tmp_path_factory, rows, as_qualtrics):
    path = export(tmp_path_factory.mktemp("any") / "e.csv", 0)
    with path.open("a" if as_qualtrics else "w", newline="") as file:
        csv.writer(file).writerows([[f"q{n // 3} [{n}]" for n in range(14)]] * (not as_qualtrics) + rows)
    try:
        questions = load_survey(path).questions()
    except InputError as error:
        assert "e.csv" in str(error)
    else:
        assert all(0 <= one.closeness(one.typical) <= 1 + 1e-9 for one in questions)


@pytest.mark.parametrize(
    ("options", "cells", "expected"),
    [
        ({0: "no", 1: "yes", 2: "maybe"}, ["1,0", "2", "0"], None),
        ({0: "no", 1: "yes", 2: "maybe"}, ["1,0", "2,0"], ["yes", "maybe"]),
        (["2", "2,000"], ["2", "2,000"], ["2", "2,000"]),
        ({1: "2", 2: "3"}, ["2", "3"], ["2", "3"]),
        ({1: "2", 2: "3"}, ["1", "2"], ["2", "3"]),
        ({1: "2", 2: "3"}, ["1", "2", "3"], None),
        ({"NA": "North America", "EU": "Europe"}, ["NA", "#N/A"], ["North America"]),
    ],
)
def test_a_column_has_one_reading(tmp_path, options, cells, expected):
    (tmp_path / "p.csv").write_text("age,q\n" + "".join(f'NA,"{cell}"\n' for cell in cells))
    codebook = {"profile": ["age"], "questions": {"q": {"text": "Q?", "options": options}}}
    if expected is None:
        with pytest.raises(InputError, match="row"):
            load_survey(tmp_path / "p.csv", codebook)
    else:
        questions = load_survey(tmp_path / "p.csv", codebook).questions()
        assert [(one.answer, one.persona.profile) for one in questions] == [(answer, "") for answer in expected]


def qualtrics(folder, columns, questions=None):
    """`columns` has the cells by name. A name that starts with QID is a question, which `questions` may define."""
    ids = [json.dumps({"ImportId": name if name.startswith("QID") else name.lower()}) for name in columns]
    with (folder / "e.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [columns, [f"{name}?" for name in columns], ids, *zip(*columns.values(), strict=True)]
        )
    if questions is None:
        return load_qualtrics(folder / "e.csv")
    elements = [
        {"Element": "SQ", "Payload": {"QuestionID": key, "QuestionText": f"{key}?", "QuestionType": "MC", **own}}
        for key, own in questions.items()
    ]
    blocks = [{"ID": "B", "Type": "Default", "BlockElements": [{"QuestionID": key} for key in questions]}]
    elements += [{"Element": "BL", "Payload": blocks}, {"Element": "FL", "Payload": {"Flow": [{"ID": "B"}]}}]
    (folder / "s.qsf").write_text(json.dumps({"SurveyElements": elements}))
    return load_qualtrics(folder / "e.csv", folder / "s.qsf")


def choices(*texts, **more):
    return {"Choices": {str(code): {"Display": str(text)} for code, text in enumerate(texts, 1)}, **more}


def answers(survey, key="QID1"):
    return [one.answers[key] for one in survey.respondents]


@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        ({}, "7 8 10 5"),
        ({"Finished": ["True"] * 4}, "7 8 10 5"),
        ({"Finished": ["1"] * 4, "QID2": ["Yes"] * 4}, "7 8 10 5"),
        ({"Finished": ["1"] * 4}, "6 7 9 4"),
        ({"QID2": ["2"] * 4}, "6 7 9 4"),
    ],
)
def test_cells_that_fit_both_codes_and_labels_are_read_as_the_rest_of_the_export(tmp_path, beside, expected):
    questions = {"QID1": choices(*range(11)), "QID2": choices("Yes", "No")}
    assert answers(qualtrics(tmp_path, {"QID1": [7, 8, 10, 5], **beside}, questions)) == expected.split()


@pytest.mark.parametrize(
    "status", [["IP Address", "Imported", "Survey Preview", "Survey Test", "Spam"], [0, 16, 1, 2, 8]]
)
def test_previews_tests_and_spam_are_left_out_and_counted(tmp_path, status):
    with pytest.warns(UserWarning, match="left out 3 of 5 responses"):
        assert answers(qualtrics(tmp_path, {"Status": status, "QID1": "abaab"})) == ["a", "b"]
    assert "left out 3 of 5" in compare_answers(tmp_path / "e.csv", tmp_path / "e.csv").notes[0]


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        (["Red", "Green", "Blue"], None),
        (["1. White", "2. Black", "3. Hispanic", "4. Asian"], None),
        (["Disagree", "Neither agree nor disagree", "Agree"], (1, 2, 3)),
        (["1. Never", "2. Sometimes", "3. Often"], (1, 2, 3)),
        (["1 - Not at all", "2", "3 - Very"], (1, 2, 3)),
        (["-3 - Very cold", "0", "3 - Very warm"], (-3, 0, 3)),
        (["1. Very bad", "2. Don't know", "3. Very good"], (1, 2, 3)),
    ],
)
def test_a_layout_or_a_numbered_list_is_no_scale(tmp_path, options, positions):
    survey = qualtrics(tmp_path, {"QID1": options}, {"QID1": choices(*options, Selector="SAHR")})
    assert survey.items["QID1"].positions == positions


@pytest.mark.parametrize("defined", [False, True])
@pytest.mark.parametrize(
    "off", [["-9. Refused", "99. Haven't thought much about this"], ["-8. Weiß nicht", "98. k. A."]]
)
def test_codes_for_no_answer_are_off_the_scale(tmp_path, off, defined):
    options = ["1. Extremely liberal", "4. Moderate", "7. Extremely conservative", *off]
    survey = qualtrics(tmp_path, {"QID1": options * 2}, {"QID1": choices(*options)} if defined else None)
    assert (survey.items["QID1"].positions, survey.counts("QID1")[None]) == ((1, 4, 7), 4)
    assert survey.questions()[0].closeness("7. Extremely conservative") == 0


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,2", "1", "2,3"], [("1", "2"), ("1",), ("2", "3")]),
        (["1,5", "2", "3,5"], [1.5, 2, 3.5]),
        (["1,2", "3,1"], [1.2, 3.1]),
    ],
)
def test_ticks_saved_as_codes_are_no_decimals(tmp_path, cells, expected):
    assert answers(qualtrics(tmp_path, {"QID1": cells})) == expected


def test_an_spss_scale_with_labels_only_at_its_ends(tmp_path):
    labels = {"trust": {1: "Not at all", 5: "Fully", 99: "Refused"}, "pet": {1: "Cat", 2: "Dog", 5: "Fish"}}
    frame = pd.DataFrame({"trust": [1, 2, 4, 5, 99], "pet": [1, 2, 5, 1, 2]})
    pyreadstat.write_sav(frame, tmp_path / "s.sav", variable_value_labels=labels)
    survey = load_survey(tmp_path / "s.sav")
    assert (survey.items["trust"].positions, survey.items["pet"].positions) == ((1, 2, 3, 4, 5), None)
    assert answers(survey, "trust") == ["Not at all", "2", "4", "Fully", None]
    assert compare_answers(tmp_path / "s.sav", frame, items="trust").tables.items[0].people_mean == 3


def test_an_export_may_use_the_authors_own_labels(tmp_path):
    question = choices("By bus, every day", "On foot", VariableNaming={"1": "bus", "2": "walk"})
    assert answers(qualtrics(tmp_path, {"QID1": ["walk", "bus"]}, {"QID1": question})) == [
        "On foot",
        "By bus, every day",
    ]


def test_a_quizs_marks_are_no_questions(tmp_path):
    (tmp_path / "f.csv").write_text(
        "Total score,Tea?,Tea? [Score],Tea? [Feedback]\n1.00 / 1,Yes,1.00 / 1,\n0 / 1,No,0 / 1,"
    )
    assert list(load_survey(tmp_path / "f.csv").items) == ["Tea?"]
    (tmp_path / "f.csv").write_text("Score\n3\n4")
    assert list(load_survey(tmp_path / "f.csv").items) == ["Score"]


@pytest.mark.parametrize(
    "codebook", [None, {"id": "id", "profile": ["age"], "questions": {"q": {"text": "Q?", "options": ["a", "b"]}}}]
)
def test_an_id_saved_as_a_float_is_whole(tmp_path, codebook):
    (tmp_path / "p.csv").write_text("id,age,q\n1.0,30,a\n20.0,40,b")
    assert [one.id for one in load_survey(tmp_path / "p.csv", codebook).personas] == ["1", "20"]


def test_the_definition_shows_where_the_treatment_came(tmp_path):
    only_treated = {
        "0": {"LogicType": "EmbeddedField", "LeftOperand": "arm", "Operator": "EqualTo", "RightOperand": "ad"}
    }
    questions = {"QID1": choices("Tea", "Milk"), "QID9": {"QuestionType": "DB", "DisplayLogic": only_treated}}
    questions |= {"QID2": choices("Keen", "Bored"), "QID3": choices("Buy", "Skip")}
    columns = {"QID1": ["Tea"] * 2, "QID2": ["Keen", "Bored"], "QID3": ["Buy", "Skip"], "arm": ["ad", "none"]}
    question = qualtrics(tmp_path, columns, questions).questions("QID3", condition="arm", earlier=True)[0]
    prompts = []
    put(question, lambda asked: prompts.append(asked) or ("Bored" if ". Bored" in asked else "Skip"))
    assert re.findall(r"said: (\w+)", prompts[-1]) == ["Tea", "Bored"]
