import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from persona_test import CaseResult, InputError
from persona_test.cli import main
from persona_test.deliberation import (
    ArmContrast,
    Rules,
    ScoredTranscript,
    Transcript,
    Turn,
    load_transcripts,
    plan_discussions,
    seats_in,
    summing_up,
)
from persona_test.deliberation._meeting import score_meeting
from persona_test.deliberation.rubrics import QUALITY
from persona_test.files.writing import write_csv
from persona_test.judges import Rating
from tests.deliberation.panels import PANEL, SCENARIO, fresh_words, text_of
from tests.support.judges import judged_text, knowing_controls
from tests.support.server import ScriptedServer

ARMS = {"plain": Rules(), "moderated": Rules(moderator=summing_up)}
SPEC = """
import pytest

from persona_test import Persona, dimension
from persona_test.deliberation import *

ARMS = {
    "plain": Rules(rounds=1, probe_every="round"),
    "moderated": Rules(rounds=1, probe_every="round", moderator=summing_up),
}
PEOPLE = [Persona(f"p{number}", f"Person {number}", "A fictional voter.") for number in range(20)]
SCENARIO = load_scenario("immigration").abridged(probes=1)
SEATS = seats_in(plan_discussions([SCENARIO], PEOPLE, panels=5, panel_size=2, arms=ARMS, save_to="saved"))


@dimension("questioning", seat=SEATS, graded=True, simulation=True, analysis=[ArmContrast("plain"), ScoredTurns()])
def test_asks(seat, cast, judge):
    return QualityIndex(judge).score("questioning", seat, cast)
"""


@knowing_controls
def asks_once_moderated(messages):
    if '"score"' in messages[-1]["content"]:
        return json.dumps({"reason": "", "score": 8 if "?" in judged_text(messages) else 2})
    if "Pick one" in messages[-1]["content"]:
        return "Answer: C"
    return fresh_words(messages) + (" Do you agree?" if "Moderator:" in text_of(messages) else "")


def test_every_panel_meets_in_every_arm_and_stays_one_cluster():
    plans = plan_discussions([SCENARIO], PANEL, panels=3, panel_size=2, arms=ARMS)
    alone = plan_discussions([SCENARIO], PANEL, panels=3, panel_size=2)
    assert [(plan.panel, plan.arm) for plan in plans] == [(plan.panel, arm) for plan in alone for arm in ARMS]
    seats = seats_in(plans)
    assert (len({seat.id for seat in seats}), len({seat.unit for seat in seats})) == (12, 3)


@pytest.mark.parametrize(
    "options",
    [
        {"arms": ARMS, "rules": Rules()},
        {"arms": {"one": Rules()}},
        {"arms": {"a": Rules(), "b": None}},
        {"arms": ["a", "b"]},
    ],
)
def test_bad_arms_are_refused(options):
    with pytest.raises(InputError, match="`arms`"):
        plan_discussions([SCENARIO], PANEL, **options)


def seat_results(scores_by_arm):
    return [
        CaseResult(
            id=f"{arm}{seat}", persona=f"p{seat}", unit=f"d{panel}", outcome="pass", score=score, notes={"arm": arm}
        )
        for arm, scores in scores_by_arm.items()
        for (panel, seat), score in np.ndenumerate(scores)
    ]


def test_the_contrast_is_a_paired_t_interval_over_panels():
    random = np.random.default_rng(0)
    plain = random.uniform(0.3, 0.6, (8, 4))
    moderated = plain + random.normal(0.1, 0.1, (8, 1))
    figure = ArmContrast("plain")(seat_results({"plain": plain, "moderated": moderated}), seed=0).figures[-1]
    low, high = stats.ttest_rel(moderated.mean(axis=1), plain.mean(axis=1)).confidence_interval()
    assert figure.name == "moderated − plain"
    assert (figure.value, figure.low, figure.high) == pytest.approx(((moderated - plain).mean(), low, high))


def test_arms_that_do_not_differ_are_rarely_said_to():
    random = np.random.default_rng(1)

    def differs():
        panels = random.uniform(0.3, 0.7, (6, 1))
        scores = {arm: panels + random.normal(0, 0.04, (6, 1)) + random.normal(0, 0.04, (6, 3)) for arm in ARMS}
        return "not shown" not in ArmContrast("plain")(seat_results(scores), seed=0).remarks[0]

    assert np.mean([differs() for _ in range(300)]) <= 0.07


def test_a_seat_without_its_twin_is_left_out_and_a_wrong_control_is_named():
    cases = seat_results({"plain": [[0.2, 0.9]], "moderated": [[0.5]]})
    findings = ArmContrast("plain")(cases, seed=0)
    assert (findings.figures[-1].value, findings.figures[-1].low) == (pytest.approx(0.3), None)
    assert "only one of moderated and plain: 1" in findings.remarks[1]
    with pytest.raises(InputError, match="'plane' is not among the arms"):
        ArmContrast("plane")(cases, seed=0)


def test_a_run_reports_the_contrast_and_its_saved_transcripts_give_the_same(pytester, capsys):
    pytester.makepyfile(test_arms=SPEC)
    with ScriptedServer(asks_once_moderated) as server:
        result = pytester.runpytest(
            "--persona-model", server.model, "--persona-judge", server.model, "--persona-seed=7"
        )
        assert main(["score", "saved", "--judge", server.model, "--control", "plain", "--out", "scores.json"]) == 0
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*moderated − plain is +0.30 (*), so the score in moderated is higher*"])
    (check,) = json.loads(Path("persona-results/summary.json").read_text(encoding="utf-8"))["dimensions"]
    # The moderator opens the second of two items, so half of the turns rise from 2 to 8.
    shown = {figure["name"]: figure["value"] for figure in check["figures"]}
    assert shown == pytest.approx({"arm plain": 0.2, "arm moderated": 0.5, "moderated − plain": 0.3})
    assert [len(exhibit["data"]["turns"]) for exhibit in check["exhibits"][:2]] == [5, 4]
    assert sorted(path.name for path in Path("saved").rglob("immigration-1*")) == [
        "immigration-1.moderated.json",
        "immigration-1.plain.json",
    ]
    moderated = load_transcripts("saved")[0]
    assert (moderated.arm, moderated.provenance["seed"]) == ("moderated", 7)
    assert moderated.provenance["settings"]["moderator"] == "summing_up"
    contrast = json.loads(Path("scores.json").read_text())["contrasts"]["moderated − plain"]["questioning"]
    assert (contrast["mean"], contrast["low"], contrast["clusters"]) == pytest.approx(
        (0.3, check["figures"][2]["low"], 5)
    )
    assert "moderated − plain: the total is higher. Panels: 5." in capsys.readouterr().out


def test_score_gives_a_meeting_its_total_and_intervals_and_records_how(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    said = {"Ana": [1, 9, 2], "Ben": [4, 6], "Cai": [7], "Host": [10]}
    write_csv(
        "talk.csv",
        ["speaker", "text"],
        [[name, f"Point {n} {fresh_words(n)}"] for name, own in said.items() for n in own],
    )

    @knowing_controls
    def judge(messages):
        return judged_text(messages).split()[1] if QUALITY[0].question in messages[-1]["content"] else "3"

    with ScriptedServer(judge) as server:
        options = ["--moderator", "Host", "--seed", "3", "--judge-setting", "temperature=0.1", "--out", "out.json"]
        assert main(["score", "talk.csv", "--judge", server.model, *options]) == 0
    saved = json.loads(Path("out.json").read_text())
    reasons = np.array([np.percentile(said[name], 75) / 10 for name in ("Ana", "Ben", "Cai")])
    totals = (reasons + 5 * 0.3) / 6
    (talk,) = saved["discussions"]
    assert [own["total"] for own in talk["speakers"].values()] == pytest.approx(totals)
    assert talk["meeting"]["justification"]["score"] == pytest.approx(reasons.mean())
    total = talk["meeting"]["total"]
    assert total["low"] < total["score"] == pytest.approx(totals.mean())
    assert talk["speaker_intervals"]["Cai"]["total"] == [0, 1]
    assert (saved["seed"], saved["settings"]["judge-setting"]) == (3, "temperature=0.1")
    printed = capsys.readouterr().out
    assert f"persona-test {saved['version']} and seed 3" in printed
    assert "percentile bootstrap" in printed


def test_a_meetings_interval_covers_its_speakers_true_score_and_narrows_with_their_turns():
    random, shapes = np.random.default_rng(0), dict(zip(PANEL, [(1, 4), (2, 2), (0.5, 0.5), (5, 1)], strict=True))
    truth = np.mean([stats.beta(*shape).ppf(0.75) for shape in shapes.values()])

    def interval(turns):
        said = [(who.id, score) for who, shape in shapes.items() for score in random.beta(*shape, turns)]
        transcript = Transcript(id="talk", speakers=PANEL, turns=[Turn(speaker=who, text="") for who, _ in said])
        ratings = [{one.name: Rating(score=score, value=10 * score, reason="") for one in QUALITY} for _, score in said]
        scored = ScoredTranscript(transcript=transcript, ratings=ratings, epsilon=0, alpha=0, justification_weight=0)
        return score_meeting(scored, seed=0).means["total"]

    few, many = (np.array([interval(turns) for _ in range(5)]) for turns in (3, 30))
    assert all(low <= truth <= high for _, low, high in (*few, *many))
    assert np.mean(many[:, 2] - many[:, 1]) < np.mean(few[:, 2] - few[:, 1]) / 2
