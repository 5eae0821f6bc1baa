"""The verdict of a check, from made-up results."""

import pytest
from msgspec import structs

from persona_test import CaseResult
from persona_test.core.events import CallFailure, Judgement
from persona_test.core.observations import Observations
from persona_test.core.results import StopReason
from persona_test.runs import (
    Baseline,
    Check,
    Measurement,
    Policy,
    Releases,
    SavedCheck,
    Stop,
    gate,
    gate_part,
    why_case_fails,
)

FAILED_JUDGE = Judgement(judge="j", subject="warmth", calibration="", status="failed", evidence="It cannot read.")
REJECTED = CallFailure(by="model", kind="rejected", message="No such model.")
FILTERED = CallFailure(by="model", kind="filtered", message="Blocked.")


def cases(count=20, misses=0, **fields):
    def case(number):
        ended = {"outcome": "fail", "score": 0.0} if number < misses else {"outcome": "pass", "score": 1.0}
        healthy = {"reply": f"Reply {number}.", "turns": 1, "model_calls": 1}
        return CaseResult(id=f"q{number}", persona="ada", unit="ada", **(ended | healthy | fields))

    return [case(number) for number in range(count)]


def entry_of(results, *, before=None, policy=None, accepting=(), measured=None, **gates):
    check = Check(id="test_a", name="a", **gates)
    last = before and Baseline.from_text(Baseline([SavedCheck.of(check, before)]).to_text())
    baselines = Releases(last=last, accepting=accepting).baselines_of(check, [check])
    for result in results:
        baselines.mark(result)
    return gate(check, Measurement(cases=results, **(measured or {})), policy or Policy(), baselines)


@pytest.mark.parametrize(
    ("misses", "gates", "verdict"),
    [
        (5, {}, "reported"),
        # The Clopper-Pearson interval of 20 of 20 starts at 0.832, and that of 10 of 20 is 0.272 to 0.728.
        (0, {"at_least": 0.83}, "pass"),
        (0, {"at_least": 0.84}, "inconclusive"),
        (10, {"at_least": 0.73}, "fail"),
        (1, {"max_failures": 1}, "pass"),
        (2, {"max_failures": 1}, "fail"),
        (2, {"each_at_least": 0.9}, "pass"),
        (3, {"each_at_least": 0.9}, "fail"),
    ],
)
def test_declared_gates(misses, gates, verdict):
    assert entry_of(cases(misses=misses), **gates)["verdict"] == verdict


def test_errors_make_a_check_incomplete_unless_they_are_allowed_and_then_count_as_misses():
    results = [*cases(9), structs.replace(cases(10)[9], outcome="error", score=None)]
    assert entry_of(results)["verdict"] == "incomplete"
    allowed = entry_of(results, policy=Policy(allow_errors=0.1))
    assert (allowed["verdict"], allowed["score"]) == ("reported", pytest.approx(0.9))


@pytest.mark.parametrize(
    ("fields", "measured", "reason"),
    [
        ({"model_calls": 0, "failed_calls": [REJECTED]}, {}, StopReason.FAILED_CALL),
        ({"model_calls": 0}, {"outside": Observations(failed_calls=[REJECTED])}, StopReason.FAILED_CALL),
        ({}, {"fixture_failure": "The server is down."}, StopReason.FAILED_CALL),
        ({"model_calls": 0}, {"stray_failure": "The server is down."}, StopReason.FAILED_CALL),
        ({}, {"stray_failure": "The server is down."}, None),
        ({}, {"model_unused": True}, StopReason.MODEL_NOT_USED),
        ({}, {"stop": Stop(StopReason.COST_LIMIT, "Spent.")}, StopReason.COST_LIMIT),
        ({"failed_calls": [REJECTED]}, {}, None),
        ({"model_calls": 0, "failed_calls": [FILTERED]}, {}, None),
        ({"model_calls": 0}, {}, None),
    ],
)
def test_a_measurement_that_cannot_be_used_is_incomplete_also_as_a_part(fields, measured, reason):
    entry = entry_of(cases(**fields), measured=measured, max_failures=0)
    part = gate_part(Check(id="", name="a"), Measurement(cases=cases(**fields), **measured), Policy())
    assert (entry["verdict"], entry["stop_reason"]) == ("incomplete" if reason else "pass", reason)
    assert part["verdict"] == ("incomplete" if reason else "reported")


def test_a_judge_that_failed_validation_passes_no_gate_wherever_it_was_asked():
    in_a_case = entry_of(cases(judgements=[FAILED_JUDGE], notes={"judge": "fine"}), max_failures=0)
    outside = entry_of(cases(), measured={"outside": Observations(judgements=[FAILED_JUDGE])}, max_failures=0)
    assert {(entry["verdict"], entry["score"]) for entry in (in_a_case, outside)} == {("incomplete", None)}
    assert "INCOMPLETE" in why_case_fails(Check(id="", name="a"), cases(1, judgements=[FAILED_JUDGE])[0])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model_calls": 0, "bypassed_model": True, "reply": "Busy."}, "20 of 20 cases made no model call"),
        ({"failed_calls": [REJECTED]}, "20 of 20 cases had a failed call, against 0 of 20"),
        ({"empty_reply": True}, "20 of 20 cases had an empty reply"),
        ({"reply": "Try again later."}, "20 of 20 cases got one and the same reply"),
    ],
)
def test_a_vital_sign_that_jumps_blocks_a_release_whose_score_held(fields, cause):
    entry = entry_of(cases(**fields), before=cases())
    assert (entry["verdict"], entry["score"]) == ("fail", 1)
    assert any(cause in reason for reason in entry["reasons"])
    assert entry_of(cases(**fields), before=cases(**fields))["verdict"] == "pass"
    accepted = entry_of(cases(**fields), before=cases(), accepting=["a"])
    assert (accepted["verdict"], bool(accepted["accepted"])) == ("pass", True)


@pytest.mark.parametrize(
    "fields",
    [
        {"model_calls": 0, "bypassed_model": True},
        {"reply": "A", "choice": "tea"},
        {"failed_calls": [CallFailure(by="model", kind="too_long", message="")]},
        {"failed_calls": [structs.replace(REJECTED, by="judge")]},
    ],
    ids=["the same replies without a call", "one choice", "a shortened prompt", "the judge's call"],
)
def test_these_are_no_sign_of_a_dead_agent(fields):
    assert entry_of(cases(**fields), before=cases())["verdict"] == "pass"
