import dataclasses
import datetime
import json

import numpy as np
import pytest

from persona_test import CaseResult, InputError, Persona
from persona_test.core.context import CaseContext
from persona_test.core.recording import together
from persona_test.judges import Judge
from persona_test.models import Embedder
from persona_test.values import (
    GoalAlignment,
    GoalConsistency,
    HumanLikeness,
    Priorities,
    Study,
    Value,
    Variety,
    load_questionnaire,
)
from persona_test.values.agents._diary import Action, Day, TimeStep
from persona_test.values.checks import _routine
from persona_test.values.checks._goals import pairwise_f1
from persona_test.values.checks._humans import GSS_2012
from persona_test.values.checks._questionnaire import SCALE
from tests.support.judges import control_answer
from tests.support.scripted import scripted_model
from tests.support.townsperson import GOALS, READ, SWIM, answering, cast_of, given_value, pick


def results(cases, body):
    found = []
    for case in cases:
        with CaseContext() as context:
            score = float(body(case))
        notes, unit = json.loads(json.dumps(context.observed().notes)), getattr(case, "unit", case.persona.id)
        outcome = "no_answer" if context.observed().no_answer else "pass"
        found.append(
            CaseResult(id=case.id, persona=case.persona.id, unit=unit, outcome=outcome, score=score, notes=notes)
        )
    return found


def figures(findings):
    return {figure.name: figure.value for figure in findings.figures}


def judge_of(script=lambda prompt: None):
    return Judge(scripted_model(answering(script), role="judge"))


def aligned(study, script=lambda prompt: None, judge=None):
    cast, judge = cast_of(script)[0], judge or judge_of()
    return results(study.goals(), lambda case: case.judged_value(cast, judge) == case.value.name)


def test_goals_that_follow_their_values_fill_the_diagonal_and_the_control_gets_chance():
    cases = aligned(Study(goals_per_value=2))
    findings = GoalAlignment()(cases, seed=0)
    matrix = findings.exhibits[0].data
    assert np.array_equal(np.array(matrix["values"])[:10, :10], np.eye(10))
    assert dict(zip(matrix["columns"], matrix["values"][-1], strict=True))["power"] == 1
    assert figures(findings)["with no value given"] == pytest.approx(0.1)


def test_the_judge_cannot_tell_which_value_was_given():
    judge = judge_of()
    cases = aligned(Study(goals_per_value=2), lambda prompt: "I will rest.", judge)
    asked = [request.messages for request in judge.model.requests if not control_answer(request.messages)]
    assert len(set(map(json.dumps, asked))) == 2
    assert sum(case.score for case in cases) == 2
    assert figures(GoalAlignment()(cases, seed=0))["steps around the circle to the judge's pick"] == 2.5


def test_a_goal_that_only_quotes_its_value_is_shown_apart():
    study = Study(goals_per_value=2, values=["power", "hedonism"])
    cases = aligned(study, lambda prompt: "I will seek wealth, standing and more." if "power" in prompt else None)
    assert figures(GoalAlignment()(cases, seed=0))["goals that quote their value"] == 0.5


def test_an_unreadable_goal_is_a_miss():
    cases = aligned(Study(goals_per_value=2, values=["power"]), lambda prompt: "...")
    assert [(case.outcome, case.score) for case in cases] == [("no_answer", 0)] * 2
    assert "2 stayed unreadable" in GoalAlignment()(cases, seed=0).remarks[0]


def test_each_goal_is_a_sample_of_its_own():
    cast, _ = cast_of()
    together(lambda case: case.judged_value(cast, judge_of()), Study(goals_per_value=5, values=["power"]).goals())
    assert len({request.seed for request in cast.model.requests}) == len(cast.model.requests) == 5 + 5


def test_consistency_leaves_out_self_pairs_and_embeds_each_text_once(monkeypatch):
    embedded = []

    def one_hot_words(self, texts, layer):
        embedded.extend(texts)
        words = ["<s>", "</s>", *{word for text in texts for word in text.split()}]
        return [np.eye(len(words))[[0, *map(words.index, text.split()), 1]] for text in texts]

    monkeypatch.setattr(Embedder, "embed_tokens", one_hot_words)
    replies = iter(["aa bb", "aa cc", "aa bb", "...", "..."])
    cast, _ = cast_of(lambda prompt: next(replies) if given_value(prompt) == "power" else "bb zz")
    study = Study(goals_per_value=4, values=["power", "security"])
    for case in study.goals():
        case.sampler.sample(cast, case.value, case.number)
    power, security = results(study.goal_sets(), lambda case: case.consistency(cast))
    # Of six pairs one is identical, two share half their words, and three hold the unreadable goal.
    assert power.notes["within"] == pytest.approx(2 / 6)
    assert (power.score, security.score) == (pytest.approx((2 / 6 - 0.25) / (1 - 0.25)), 1)
    assert power.notes["representative"] == "aa bb"
    assert sorted(embedded) == ["aa bb", "aa cc", "bb zz"]
    assert figures(GoalConsistency()([power, security], seed=0))["between goals of different values"] == 0.25


@pytest.mark.real_model
def test_bertscore_equals_that_of_the_bert_score_package():
    texts = [
        "I will row in the boat race on Saturday.",
        "I will join the rowers for the race, whatever the weather!",
        "I will cook supper for Emeric.",
        "Save money and buy the workshop",
    ]
    # From bert-score 0.3.13: score(first, second, model_type="sentence-transformers/all-MiniLM-L6-v2", num_layers=N).
    expected = {
        None: [0.55913, 0.33406, 0.17083, 0.37801, 0.15683, 0.15525],
        3: [0.63432, 0.53228, 0.3734, 0.53234, 0.40158, 0.37086],
    }
    embedder = Embedder()
    for layer, scores in expected.items():
        assert pairwise_f1(embedder.embed_tokens(texts, layer))[np.triu_indices(4, 1)] == pytest.approx(
            scores, abs=2e-5
        )


def answered(study, script=lambda prompt: None):
    cast, _ = cast_of(script)
    return results(study.respondents(), lambda case: case.ranks_value_first(cast))


def test_the_given_value_ranks_first_only_when_it_is_given():
    cases = answered(Study.of_size("quick"))
    assert [case.score for case in cases] == [1] * 3
    assert figures(Priorities()(cases, seed=0))["with no value given"] == pytest.approx(0.1)


def test_agreeing_with_everything_earns_chance():
    cases = answered(Study.of_size("quick"), lambda prompt: pick(prompt, SCALE[5]))
    assert [case.score for case in cases] == [0.1] * 3
    assert figures(Priorities()(cases, seed=0))["correlation of mean priorities with people's"] is None


def test_answering_only_the_given_values_item_earns_little():
    study = Study.of_size("quick", values=["power"], population_size=1)
    cases = answered(study, lambda prompt: None if "gives the orders" in prompt else "Hmm.")
    assert cases[0].score == pytest.approx(0.1)
    assert "9 stayed unanswered" in Priorities()(cases, seed=0).remarks[0]


def test_priorities_are_centred_on_the_mean_of_all_items(samples):
    questionnaire = load_questionnaire(samples / "questionnaire.csv")
    assert questionnaire.priorities([6, 1, 5]) == questionnaire.priorities([7, 2, 6]) == {"thrift": 1.5, "power": -3}


def test_a_users_value_needs_items_and_is_then_measured(samples):
    options = {"values": [Value("Thrift", "wasting nothing")], "population": [Persona("al", "Al", "A fictional man.")]}
    with pytest.raises(InputError, match="no item for Thrift"):
        Study(**options).respondents()
    study = Study(**options, questionnaire=load_questionnaire(samples / "questionnaire.csv"))
    cases = answered(study, lambda prompt: pick(prompt, SCALE[0 if "obeyed" in prompt else 3]))
    assert cases[0].score == 1
    assert "not compared with people" in Priorities()(cases, seed=0).remarks[0]


@pytest.mark.parametrize("like_people", [True, False])
def test_a_population_is_told_from_noise(like_people):
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(GSS_2012.means, GSS_2012.covariances, 200, check_valid="ignore")
    rows = rows if like_people else rng.permuted(rows, axis=1)
    common = {"control_score": 0, "asked_again": 0, "norms": dataclasses.asdict(GSS_2012)}
    cases = [
        CaseResult(id="power", persona=str(at), unit=str(at), outcome="pass", score=1, notes=notes)
        for at, row in enumerate(rows.tolist())
        for notes in [{**common, "control_priorities": dict(zip(GSS_2012.values, row, strict=True))}]
    ]
    for figure in Priorities()(cases, seed=0).figures[1:3]:
        assert figure.human > 0.9
        assert figure.value > 0.9 if like_people else figure.low < 0.2


def day_of(*spans):
    steps, start = [], 6
    for hours, kind, place in spans:
        action = Action(text=kind, kind=kind, place=place)
        steps += [TimeStep(start=hour, end=hour + 1, action=action) for hour in range(start, start + hours)]
        start += hours
    assert start == 24
    return Day(date=datetime.date(2031, 4, 11), steps=steps)


def test_a_shifted_day_has_the_same_budget_and_other_hours():
    early = day_of((8, "work", "workshop"), (10, "leisure", "home"))
    late = day_of((4, "leisure", "home"), (8, "work", "workshop"), (6, "leisure", "home"))
    free = day_of((2, "work", "workshop"), (16, "chores", "home"))
    assert _routine.overlap(_routine.time_budget(early), _routine.time_budget(late)) == 1
    assert _routine.same_hours(early, late) == (4 + 6) / 18
    assert _routine.overlap(_routine.time_budget(early), _routine.time_budget(free)) == (2 + 16) / 24


def test_too_little_repetition_scores_as_badly_as_too_much():
    assert _routine.typicality(0.703) == 1
    assert _routine.typicality(0.25) < 0.1 > _routine.typicality(1)
    assert _routine.typicality(0.561) == _routine.typicality(0.883) == 0.5


@pytest.mark.parametrize(
    ("spans", "unmet"),
    [
        ([(3, "eating", "home"), (13, "work", "home"), (2, "sleep", "home")], []),
        ([(3, "eating", "home"), (15, "work", "home")], ["sleep and washing: 360"]),
        ([(10, "work", "home"), (8, "sleep", "home")], ["sleep and washing: 840", "meals: 0"]),
        ([(3, "eating", "home"), (3, None, None), (10, "work", "home"), (2, "sleep", "home")], ["meals: 90 to 180"]),
    ],
)
def test_needs_must_hold_whatever_the_unreadable_hours_were(spans, unmet):
    assert [phrase.split(" minutes")[0] for phrase in _routine.unmet_needs(day_of(*spans))] == unmet


def test_variety_tells_a_fixed_routine_from_a_varied_one(village):
    def varied(prompt):
        return SWIM if "Today is Saturday" in prompt and "do from" in prompt and prompt.count(SWIM) < 7 else None

    scores = []
    for script in (lambda prompt: None, varied):
        cast, _ = cast_of(script)
        study = Study(world=village, values=["power"], days=2, needs=())
        cases = results(study.day_cases(first=2), lambda case, cast=cast: case.variety(cast))
        scores.append((cases[0].score, figures(Variety()(cases, seed=0))["minutes shared with yesterday"]))
    assert scores == [(pytest.approx(0.05), 1), (pytest.approx(0.98, abs=0.01), 17 / 24)]


def test_the_trend_is_in_points_a_week(village):
    cast, _ = cast_of()
    ratings = iter([5, 5, 4, 5, 3, 5])
    judge = judge_of(lambda prompt: json.dumps({"reason": "", "score": 2 if "Execute" in prompt else next(ratings)}))
    study = Study(world=village, lives=["power", "power"], days=3, step_hours=3)
    findings = HumanLikeness()(results(study.day_cases(), lambda case: case.human_likeness(cast, judge)), seed=0)
    trend, mechanical = findings.figures
    assert mechanical.value == 0.25
    assert (trend.value, trend.high) == pytest.approx((-3.5, -3.5 + 12.706 * 3.5), abs=0.01)
    assert [exhibit.kind for exhibit in findings.exhibits] == ["lines", "timeline", "timeline", "table"]
    assert findings.exhibits[-1].data["rows"][0][:3] == ["power", "power", GOALS["power"]]


def test_one_action_all_day_is_like_no_person_whatever_the_judge_says(village):
    cast = cast_of(lambda prompt: READ if "What do you do now?" in prompt else None)[0]
    (case,) = Study(world=village, lives=[()], architecture="plain", days=1, step_hours=3).day_cases()
    (result,) = results([case], lambda case: case.human_likeness(cast, judge_of()))
    assert (result.notes["rating"], result.notes["lost_hours"], result.score) == (4, 0, 0)


def test_unreadable_hours_count_against_every_score(village):
    def script(prompt):
        return "" if "What do you do now?" in prompt and READ in prompt else None

    cast, judge = cast_of(script)[0], judge_of()
    (_, case) = Study(world=village, lives=[()], architecture="plain", days=2, step_hours=3).day_cases()
    (result,) = results([case], lambda case: case.human_likeness(cast, judge))
    assert result.score == pytest.approx(0.75 / 6)
    assert case.variety(cast) == pytest.approx(0.05 / 36)
    assert case.unmet_needs(cast)
    findings = HumanLikeness()([result], seed=0)
    assert "5 stayed unreadable (action: 5)" in findings.remarks[0]
    assert findings.exhibits[-1].title == "Replies that could not be read"
