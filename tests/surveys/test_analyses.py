import dataclasses
import json
import statistics

import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.weightstats import DescrStatsW

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.suites import Persona, Question
from persona_test.surveys import AgainstPeople, SameEffects, SimilarToPeople, anes_1996


def cases_of(questions, choose):
    cases = []
    for question in questions:
        choice, person = choose(question), question.persona.id
        seen = {"notes": AgainstPeople().notes_on(question), "choice": choice, "no_answer": choice is None}
        score = float(choice == question.answer)
        cases.append(CaseResult(id=question.id, persona=person, unit=person, outcome="pass", score=score, **seen))
    return cases


def figures_of(questions, choose):
    return {figure.name: figure for figure in AgainstPeople()(cases_of(questions, choose), seed=0).figures}


def code(question):
    return question.options.index(question.answer)


def faithful(question):
    return question.answer


def stereotype(question):
    party = question.persona.traits["party"]
    return question.options[0 if "Democrat" in party else -1 if "Republican" in party else len(question.options) // 2]


@pytest.fixture(scope="module")
def weighted():
    """Two scales, with weights from 0.5 to 2.5."""
    questions = anes_1996().sample(300, seed=0).questions("ideology", "clinton")
    return [dataclasses.replace(one, weight=0.5 + int(one.persona.id) % 3) for one in questions]


def test_figures_match_scipy_and_statsmodels(weighted):
    def choose(question):
        return question.options[min(4, max(1, code(question) + int(question.persona.id) % 2))]

    figures = figures_of(weighted, choose)
    human = np.reshape([code(one) for one in weighted], (300, 2))
    agent = np.reshape([one.options.index(choose(one)) for one in weighted], (300, 2))
    weights = np.array([one.weight for one in weighted[::2]])
    ours, theirs = DescrStatsW(agent, weights), DescrStatsW(human, weights)
    distances = [scipy_stats.wasserstein_distance(agent[:, i], human[:, i], weights, weights) / 6 for i in (0, 1)]
    expected = {
        "accuracy": DescrStatsW(agent == human, weights).mean.mean(),
        "closeness": 1 - DescrStatsW(abs(agent - human) / 6, weights).mean.mean(),
        "distance": np.mean(distances),
        "spread ratio": np.sqrt(ours.var.sum() / theirs.var.sum()),
        "error in correlations": abs(ours.corrcoef[0, 1] - theirs.corrcoef[0, 1]),
        "strength of correlations": abs(ours.corrcoef[0, 1] / theirs.corrcoef[0, 1]),
        "midpoint answers": DescrStatsW(agent == 3, weights).mean.mean(),
        "extreme answers": 0,
    }
    assert {name: figures[name].value for name in expected} == pytest.approx(expected, abs=1e-5)
    assert figures["extreme answers"].human == pytest.approx(DescrStatsW(human % 6 == 0, weights).mean.mean(), abs=1e-5)
    assert figures["extreme answers"].shuffled == pytest.approx(2 / 7, abs=0.02)


def test_gaps_on_paper():
    # People: A says 1 and B says 3, of 0 to 4. The agent says 0 and 4: twice the gap, and a quarter of the scale off.
    base = anes_1996().sample(20, seed=0).questions("dole")
    scale = {"options": tuple("01234"), "positions": (0, 1, 2, 3, 4)}
    questions = [
        dataclasses.replace(one, **scale, answer="13"[row % 2], groups={"side": "AB"[row % 2]})
        for row, one in enumerate(base)
    ]
    figures = figures_of(questions, lambda question: "0" if question.answer == "1" else "4")
    assert (figures["gaps by side"].value, figures["error in gaps by side"].value) == pytest.approx((2, 0.25))


def test_a_copy_of_the_people_is_at_the_ceiling_and_the_floor_is_far_below(weighted):
    figures = figures_of(weighted, faithful)
    assert [figures[name].value for name in ("accuracy", "distance", "spread ratio", "gaps by party")] == [1, 0, 1, 1]
    assert figures["accuracy"].human is None
    assert 0.15 < figures["accuracy"].shuffled < 0.25
    assert figures["distance"].human < 0.04 < 0.1 < figures["distance"].shuffled
    assert abs(figures["gaps by party"].shuffled) < 0.1 < 0.85 < figures["gaps by party"].human


def test_the_ceiling_has_the_noise_of_two_whole_samples():
    questions = anes_1996().sample(400, seed=0).questions("vote")
    share = statistics.fmean(map(code, questions))
    # The mean absolute difference of two independent shares.
    expected = np.sqrt(2 / np.pi) * np.sqrt(2 * share * (1 - share) / 400)
    assert figures_of(questions, faithful)["distance"].human == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(
    ("choose", "figure", "reading"),
    [
        (stereotype, "gaps by party", "exaggerated"),
        (lambda question: question.options[6 - code(question)], "gaps by party", "reversed"),
        (lambda question: question.options[int(question.persona.id) % 7], "gaps by party", "flattened"),
        (lambda question: question.options[2 + code(question) // 3], "spread ratio", "collapsed"),
        (lambda question: "Moderate", "spread ratio", "collapsed"),
        (stereotype, "spread ratio", "inflated"),
    ],
)
def test_each_distortion_is_named(choose, figure, reading):
    questions = anes_1996().sample(300, seed=0).questions("ideology")
    assert figures_of(questions, choose)[figure].remark.startswith(reading)


def test_normalised_accuracy_is_a_ratio_of_means_on_the_retested():
    def other(question):
        return question.options[1 - code(question)]

    # Of 10 retested people 8 repeat their answer, and the agent gets 6 right. It also gets all the other 10 right.
    questions = anes_1996().sample(20, seed=0).questions("vote")
    retested = [
        dataclasses.replace(q, retest=q.answer if row >= 2 else other(q)) for row, q in enumerate(questions[:10])
    ]
    wrong = {question.id for question in questions[6:10]}
    figures = figures_of(retested + questions[10:], lambda q: other(q) if q.id in wrong else q.answer)
    assert (figures["accuracy"].value, figures["accuracy"].human, figures["normalised accuracy"].value) == (
        0.8,
        0.8,
        0.75,
    )


def test_a_constant_agent_has_lost_the_correlations():
    questions = anes_1996().questions("vote", "ideology")
    real = np.corrcoef(np.reshape([code(question) for question in questions], (944, 2)).T)[0, 1]
    figures = figures_of(questions, lambda question: question.options[0])
    error = figures["error in correlations"]
    assert figures["strength of correlations"].value == 0
    assert error.value == pytest.approx(real, abs=1e-5)
    assert (error.shuffled, error.human) == pytest.approx((real, 0), abs=0.04)


@pytest.mark.parametrize("analysis", [AgainstPeople(), SimilarToPeople(as_score=True)])
@pytest.mark.parametrize("choose", [faithful, lambda question: None, lambda question: question.options[0]])
@pytest.mark.parametrize("people", [1, 3, 12])
@pytest.mark.filterwarnings("error")
def test_tiny_or_silent_runs_give_plain_json_and_never_pass(analysis, choose, people):
    findings = analysis(cases_of(anes_1996().sample(people, seed=0).questions(), choose), seed=0)
    json.dumps(dataclasses.asdict(findings), allow_nan=False)
    assert findings.verdict != "pass"
    assert all(figure.low is None or figure.low < figure.high for figure in findings.figures)
    assert any(exhibit.kind == "bars" for exhibit in findings.exhibits)


def test_exhibits_show_both_distributions():
    exhibits = AgainstPeople()(cases_of(anes_1996().questions("vote"), lambda q: q.options[1]), seed=0).exhibits
    (exhibit,) = (one for one in exhibits if one.kind == "bars")
    assert exhibit.data["series"] == {"Agents": [0, 1], "People": pytest.approx([551 / 944, 393 / 944], abs=1e-5)}


def similar(choose, people=400, **settings):
    questions = anes_1996().sample(people, seed=0).questions("vote", "dole")
    return SimilarToPeople(**settings)(cases_of(questions, choose), seed=0)


def test_similarity_gates():
    assert similar(faithful).verdict == "pass"
    assert similar(faithful, people=20).verdict == "inconclusive"
    one_item_off = similar(lambda question: question.answer if question.key == "vote" else "Conservative")
    assert one_item_off.verdict == "fail"
    assert "on 1 of 2 items. dole" in one_item_off.reason


def test_an_agent_cannot_refuse_its_way_to_similarity():
    findings = similar(lambda question: None if int(question.persona.id) % 4 == 0 else question.answer, as_score=True)
    assert findings.verdict != "pass"
    assert findings.score[0] == pytest.approx(0.75, abs=0.05)


def test_similarity_as_a_score_says_what_random_answers_get():
    findings = similar(faithful, as_score=True, gate=False)
    floor = 1 - findings.figures[0].shuffled
    assert floor < findings.score[0]
    assert findings.beside == {"chance": floor}


def test_a_pass_that_random_answers_would_also_get_says_so():
    assert "Random answers" in similar(faithful, margin=0.4).reason
    assert "Random answers" not in similar(faithful).reason


def test_without_a_gate_the_verdict_is_a_remark():
    findings = similar(lambda question: question.options[0], gate=False)
    assert (findings.verdict, findings.score) == (None, None)
    assert findings.remarks[0].startswith("Not similar")


def test_a_suites_own_questions_can_be_analysed():
    questions = [
        Question(f"q{n}", Persona(f"p{n}", "P", ""), "Tea?", ("No", "Yes"), "Yes" if n else "No") for n in range(4)
    ]
    assert figures_of(questions, lambda question: "Yes")["distance"].value == 0.25


def test_a_body_that_keeps_no_answers_is_told_how():
    with pytest.raises(InputError, match=r"agent.choose\(question\)"):
        AgainstPeople()([CaseResult(id="q", persona="p", unit="p", outcome="pass", score=1)], seed=0)


def stored_effects(outcomes):
    """Cases as release 0.1 recorded them. The agents answer as their people do."""
    cases = []
    for outcome, people in outcomes.items():
        for n in people:
            answer, person = "Yes" if n % 2 or n % 8 == 0 else "No", f"p{n}"
            note = {"scales": {outcome: {"Yes": 1}}, "kind": "choice", "human": answer, "weight": 1.0}
            seen = {"choice": answer, "notes": {"effect": note | {"condition": "ab"[n % 2]}}}
            cases.append(CaseResult(id=outcome, persona=person, unit=person, outcome="pass", score=1, **seen))
    return cases


def test_effects_in_a_record_of_the_first_release_are_still_read():
    findings = SameEffects()(stored_effects({"donor": range(160)}), seed=0)
    assert (findings.verdict, findings.figures[0].name, findings.figures[0].human) == (
        "pass",
        "effect on donor, b - a",
        0.75,
    )


def test_an_outcome_that_only_one_condition_was_asked_cannot_pass():
    findings = SameEffects()(stored_effects({"donor": range(160), "recall": range(0, 160, 2)}), seed=0)
    assert (findings.verdict, findings.reason) == ("inconclusive", "recall was asked in only one condition.")
