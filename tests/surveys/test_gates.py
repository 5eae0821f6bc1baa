"""Survey checks in real pytest runs: weights, experiments, scales, new questions and earlier answers."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

from persona_test import InputError
from persona_test.cli import main
from persona_test.files.tables import read_table
from persona_test.surveys import anes_1996, compare_answers, compare_run
from tests.support.project import Project
from tests.support.server import ScriptedServer

LOAD = """
    from persona_test.surveys import *

    @pytest.fixture
    def make_agent():
        class Own:
            def __init__(self, persona, model):
                self.traits = persona.traits

            def choose(self, question):
                return answer(self.traits, question)

            def __call__(self, messages):
                return ""

        return Own
"""


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.mark.parametrize(("wrong", "score", "verdict"), [("heavy", 0.1, "fail"), ("light", 0.9, "pass")])
def test_weights_decide_the_gate(project, wrong, score, verdict):
    people = pd.DataFrame({"kind": ["light"] * 900 + ["heavy"] * 100, "w": [1 / 9] * 900 + [9] * 100, "q": "yes"})
    people.to_csv(project.path / "people.csv")
    project.write(f"""{LOAD}
    codebook = {{"weight": "w", "profile": ["kind"], "questions": {{"q": {{"text": "Q?", "options": ["yes", "no"]}}}}}}

    def answer(traits, question):
        return "no" if traits["kind"] == "{wrong}" else "yes"

    @dimension("q", question=load_survey("people.csv", codebook).questions(), at_least=0.8)
    def test_q(agent, question):
        assert agent.choose(question) == question.answer
    """)
    assert project.run().ret == (verdict == "fail")
    assert (project.check()["score"], project.check()["verdict"]) == (pytest.approx(score), verdict)


def scale_survey(project, agent, analysis):
    """Two items of one trait. The personas hold their person's answers, and another person's."""
    random = np.random.default_rng(0)
    trait = random.normal(size=240)
    people = pd.DataFrame(
        {key: (2 + trait + random.normal(0, 0.4, 240)).round().clip(0, 4).astype(int) for key in "ab"}
    )
    people = people.assign(
        own_a=people.a, own_b=people.b, other_b=random.permutation(people.b), side=np.arange(240) % 4
    )
    people.to_csv(project.path / "people.csv")
    project.write(f"""{LOAD}
    items = {{key: {{"text": key, "options": list("01234"), "ordered": True}} for key in "ab"}}
    codebook = {{"profile": ["own_a", "own_b", "other_b", "side"], "groups": ["side"], "questions": items}}

    def answer(traits, question):
        return {agent}

    @dimension("s", question=load_survey("people.csv", codebook).questions(), analysis={analysis})
    def test_s(agent, question):
        agent.choose(question)
    """)
    project.run()
    return people


@pytest.mark.parametrize(
    ("agent", "verdict", "reason"),
    [
        ('traits["own_" + question.text]', "pass", "on 2 of 2 items"),
        ('traits["own_a" if question.text == "a" else "other_b"]', "fail", "a and b correlate at"),
        (
            'str(min(4, int(traits["own_" + question.text]) + (traits["side"] == "1")))',
            "fail",
            "where side = 1: too high",
        ),
    ],
    ids=["faithful", "independent across items", "biased in one group"],
)
def test_similarity_sees_correlations_and_groups(project, agent, verdict, reason):
    scale_survey(project, agent, "SimilarToPeople()")
    assert project.check()["verdict"] == verdict
    assert reason in project.check()["reasons"][0]


def test_a_run_and_its_answers_in_tables_give_one_study(project):
    agent = 'traits["own_a" if question.text == "a" else "other_b"]'
    people = scale_survey(project, agent, 'SimilarToPeople(scales={"trait": ["a", "b"]})').reset_index()
    assert "The scale trait: alpha too low" in project.check()["reasons"][0]
    design = {"id": "index", "items": ["a", "b"], "groups": "side"}
    run, tables = compare_run("persona-results"), compare_answers(people, people.assign(b=people.other_b), **design)
    assert [one.text for one in run.tables.findings] == [one.text for one in tables.tables.findings] != []
    columns = ["accuracy", "accuracy_low", "correlation_high", "distance"]
    assert np.allclose(run.to_dataframe()[columns], tables.to_dataframe()[columns])
    assert main(["survey", "persona-results", "--scale=trait=a,b", "--out=study"]) == 0
    assert read_table("study/scales.csv").rows[0]["verdict"] == "fail"


@pytest.mark.parametrize(("declared", "last"), [("", "no"), (', treated_from="first"', "mid")])
def test_an_agent_cannot_read_the_effect_from_the_persons_later_answers(project, declared, last):
    after = np.resize(["no", "yes"], 80)
    people = pd.DataFrame({"arm": np.resize(["control", "ad"], 80), "before": "mid", "first": after, "second": after})
    people.assign(age=30).to_csv(project.path / "people.csv")
    project.write(f"""{LOAD}
    scale = {{"options": ["no", "mid", "yes"], "ordered": True}}
    items = {{key: {{"text": key, **scale}} for key in ("before", "first", "second")}}
    survey = load_survey("people.csv", {{"profile": {{"age": {{}}, "arm": {{"text": ""}}}}, "questions": items}})

    def answer(traits, question):
        return question.context.rpartition("said: ")[2] or "no"

    asked = survey.questions("first", "second", condition="arm", earlier=True{declared})

    @dimension("e", question=asked, analysis=SameEffects())
    def test_e(agent, question):
        assert question.put_to(agent) == "{last}"
    """)
    output = project.run().stdout.str()
    assert (project.check()["score"], [one["remark"] for one in project.check()["figures"]]) == (1, ["flattened"] * 2)
    assert ("treated_from=" in output) == (not declared)


def test_a_new_question_is_corrected_by_a_few_real_answers(project):
    project.write(f"""{LOAD}
    survey = anes_1996().sample(300, seed=0)
    real = {{one.id: "For" if "Dole" in one.answers["vote"] else "Against" for one in survey.respondents[:100]}}
    survey = survey.with_question("tax", "Cut taxes?", ["Against", "For"], answers=real)
    survey = survey.with_question("new", "New?", ["a", "b"])

    def answer(traits, question):
        shown = question.context.rpartition("said: ")[2]
        return {{"For": "b", "Against": "a"}}[shown] if shown else "Against" if "Democrat" in traits["party"] else "For"

    @dimension("tax", question=survey.questions("tax", "new", earlier="own"), analysis=AgainstPeople())
    def test_tax(agent, question):
        assert question.put_to(agent) is not None
    """)
    assert project.run().ret == 0
    study = compare_run("persona-results")
    new, tax = (row for row in study.tables.estimates if "where" not in row.item)
    truth = np.mean(["Dole" in one.answers["vote"] for one in anes_1996().sample(300, seed=0).respondents])
    assert (tax.item, tax.n, tax.n_agents) == ("tax: For", 100, 300)
    assert tax.people_high - tax.people_low > tax.corrected_high - tax.corrected_low
    assert tax.corrected_low < truth < tax.corrected_high
    assert (new.corrected, new.uncorrected) == (None, tax.uncorrected)
    assert any("No person answered new" in remark for remark in project.check()["remarks"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"key": "vote"}, "another name"),
        ({"options": ["Yes"]}, "two or more"),
        ({"answers": {"1": "Maybe"}}, "is not among"),
        ({"answers": {"nobody": "Yes"}}, "not in the survey"),
        ({"options": (), "range": (0, 10), "answers": {1: 11}}, "from 0 to 10"),
    ],
)
def test_a_bad_new_question_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        anes_1996().with_question(**{"key": "tax", "text": "Cut taxes?", "options": ["Yes", "No"], **arguments})


def test_a_sampling_agent_sees_the_very_answer_that_was_scored(project):
    project.write("""
    from persona_test.surveys import anes_1996

    @dimension("own", question=anes_1996().sample(6, seed=0).questions("clinton", "dole", earlier="own"))
    def test_own(agent, question):
        assert question.put_to(agent)
    """)
    letters = itertools.cycle("ABCDEFG")
    with ScriptedServer(lambda messages: f"Answer: {next(letters)}") as server:
        project.run("--persona-model", server.model, "--persona-setting", "temperature=1")
    cases = {(case["persona"], case["id"].partition("-")[0]): case for case in project.cases()}
    assert len(server.requests) == len(cases) == 12
    for person in {person for person, _ in cases}:
        prompt = cases[person, "dole"]["transcript"][-1]["messages"][-1]["content"]
        assert re.findall("said: (.+)", prompt) == [cases[person, "clinton"]["choice"]]
