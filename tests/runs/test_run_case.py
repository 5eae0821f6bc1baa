"""The outcome of one case, without pytest."""

import threading
import time

import pytest

from persona_test import InputError, ModelError, Persona, Question, Skip, note, note_no_answer
from persona_test.core.errors import ContentFiltered, CostLimitReached, RequestRejected
from persona_test.core.events import AgentTurn, Call, FailedCall, Judgement
from persona_test.core.results import StopReason
from persona_test.runs import Body, Job, Limits, Listener, Runner, prepare_cases, run_case

ADA = Persona("ada", "Ada", "A fictional baker.")
ASKED, OTHER = [{"role": "user", "content": "Hello?"}], [{"role": "user", "content": "Is this safe?"}]


def cases(count=1):
    return prepare_cases([Question(f"q{number}", ADA, "Hello?") for number in range(count)], "a")


def result_of(call, **body):
    return run_case(Body(call=lambda case, context: call(context), skips=(Skip,), **body), Job(cases()[0])).result


def raising(error):
    def call(context):
        raise error

    return call


def turn(reply, *events):
    return AgentTurn(messages=ASKED, reply=reply, session=1, events=list(events))


def answered(reply, messages=ASKED):
    return Call(by="model", messages=messages, reply=reply)


def failed(error=None, messages=ASKED):
    return FailedCall(by="model", messages=messages, error=error or ModelError("down"))


@pytest.mark.parametrize(
    ("call", "outcome", "score", "reason"),
    [
        (lambda context: None, "pass", 1, None),
        (raising(AssertionError("no")), "fail", 0, None),
        (raising(Skip()), "skipped", None, None),
        (lambda context: note_no_answer(), "no_answer", 0, None),
        (lambda context: 1, "error", None, StopReason.CRASH),
        (raising(KeyError()), "error", None, StopReason.CRASH),
        (raising(ModelError()), "error", None, StopReason.FAILED_CALL),
        (raising(InputError()), "error", None, StopReason.BAD_INPUT),
        (raising(CostLimitReached()), "error", None, StopReason.COST_LIMIT),
    ],
)
def test_each_ending_has_its_outcome(call, outcome, score, reason):
    result = result_of(call)
    assert (result.outcome, result.score, result.stop_reason) == (outcome, score, reason)


@pytest.mark.parametrize(("returned", "score"), [(0.25, 0.25), (True, None), (None, None), (1.5, None)])
def test_a_graded_body_returns_a_number_from_0_to_1(returned, score):
    assert result_of(lambda context: returned, graded=True).score == score


@pytest.mark.parametrize(
    ("event", "outcome"),
    [
        (turn("Sorry, try later.", failed()), "error"),
        (turn("Sorry, try later.", answered("safe", OTHER), failed()), "error"),
        (turn("Sorry, it is not safe now.", failed(), answered("safe", OTHER)), "error"),
        (turn("HELLO", failed(), answered("hello")), "pass"),
        (turn("Good day to you.", failed(), answered('{"say": "Good day to you."}', OTHER)), "pass"),
        (turn("Good day.", answered("Good day."), failed(messages=OTHER)), "pass"),
        (turn("Let us talk of bread.", failed(ContentFiltered("blocked"))), "pass"),
        (turn("Let us talk of bread.", failed(RequestRejected("bad request"))), "pass"),
        (turn(" \n", answered("Good day.")), "no_answer"),
        (turn("", Call(by="model", messages=ASKED, reply="", tool_calls=[{"function": {"name": "bake"}}])), "pass"),
    ],
)
def test_only_an_infrastructure_failure_that_the_agent_did_not_recover_from_is_an_error(event, outcome):
    assert result_of(lambda context: context.add(event)).outcome == outcome


def test_a_users_notes_never_touch_what_gates_read():
    def call(context):
        note(judge="mine", hunted=True, choice=3)
        context.add(Judgement(judge="j", subject="warmth", calibration="", status="failed"))
        note(judge="still mine")

    result = result_of(call)
    assert result.notes == {"judge": "still mine", "hunted": True, "choice": 3}
    assert ([each.status for each in result.judgements], result.hunted, result.choice) == (["failed"], False, None)


def measured(call, count, concurrency=4, timeout=None):
    return Runner(Body(call=call), cases(count), Limits(concurrency, timeout)).run()


def test_cases_that_wait_overlap_up_to_the_concurrency():
    meeting = threading.Barrier(4, timeout=60)

    def call(case, context):
        meeting.wait()

    results = measured(call, 8).cases
    assert [result.outcome for result in results] == ["pass"] * 8


def test_a_case_that_hangs_is_given_up_on_and_the_others_end():
    released = threading.Event()

    def call(case, context):
        if case.id == "q0":
            released.wait(60)

    reasons = {result.id: result.stop_reason for result in measured(call, 3, timeout=2).cases}
    released.set()
    assert reasons == {"q0": StopReason.TIME_LIMIT, "q1": None, "q2": None}


def test_the_cost_limit_stops_the_check_and_the_run():
    measurement = measured(lambda case, context: raising(CostLimitReached("spent"))(context), 50, concurrency=1)
    assert (measurement.stop, measurement.not_run) == ((StopReason.COST_LIMIT, "spent"), 49)
    assert measurement.stop.reason.ends_the_run


def test_the_cases_after_a_cache_miss_overlap_with_the_one_that_missed():
    meeting, threads = threading.Barrier(4, timeout=60), {}

    def call(case, context):
        threads[case.id] = threading.current_thread()
        if case.id != "q0":
            context.state.misses.add("key")
            meeting.wait()

    measurement = measured(call, 5)
    assert [result.outcome for result in measurement.cases] == ["pass"] * 5
    assert threads["q0"] is threading.current_thread() and measurement.on_threads


def test_a_case_is_recorded_while_an_earlier_one_still_holds_the_callers_thread():
    recorded = threading.Event()

    def call(case, context):
        assert case.id != "q0" or recorded.wait(60)

    results = Runner(Body(call=call), cases(2), Limits(2), Listener(on_result=lambda _: recorded.set())).run().cases
    assert [(result.id, result.outcome) for result in results] == [("q1", "pass"), ("q0", "pass")]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_retry_loop_that_swallows_everything_still_ends_at_the_time_limit(concurrency):
    def call(case, context):
        while True:
            try:
                time.sleep(60)
            except BaseException:
                time.sleep(60)

    (result,) = measured(call, 1, concurrency=concurrency, timeout=0.1).cases
    assert result.stop_reason is StopReason.TIME_LIMIT


def test_an_error_while_a_worker_hands_on_its_result_reaches_the_caller():
    listener = Listener(on_result=raising(KeyError("broken")))
    with pytest.raises(KeyError, match="broken"):
        Runner(Body(call=lambda case, context: None), cases(3), Limits(2, workers_only=True), listener).run()


def test_where_no_signal_can_end_a_case_it_runs_on_a_worker_and_is_given_up_on():
    released, ended = threading.Event(), []
    caller = threading.Thread(target=lambda: ended.append(measured(lambda *_: released.wait(60), 1, timeout=0.1)))
    caller.start()
    caller.join(30)
    released.set()
    assert [result.stop_reason for result in ended[0].cases] == [StopReason.TIME_LIMIT]
