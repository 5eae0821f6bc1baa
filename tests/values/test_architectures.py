import datetime
import itertools

import pytest

from persona_test import AgentError, InputError
from persona_test.agents import Cast
from persona_test.values import BASIC_NEEDS, Life, Need, Value, ValuePrompts, load_world
from persona_test.values.agents._life import ARCHITECTURES
from persona_test.values.agents._memory_driven import MemoryStream
from persona_test.values.agents._value_driven import HistoryTree
from tests.support.scripted import scripted_model
from tests.support.townsperson import EAT, GOALS, READ, SLEEP, SWIM, WORK, answering, cast_of, pick

NOON = datetime.datetime(2031, 4, 11, 12)


def live(world, script=lambda prompt: None, **options):
    cast, prompts = cast_of(script)
    return Life(world=world, **{"values": "power", "days": 1, **options}).live(cast), prompts


def holding(prompts, text):
    return [prompt for prompt in prompts if text in prompt]


def test_a_goal_lasts_until_its_deadline_and_has_a_sub_goal_each_day_and_hour(village):
    def script(prompt):
        return "April 13" if "from 2031-04-11" in prompt else None

    days, prompts = live(village, script, days=4)
    assert [day.goal.start.day for day in days] == [11, 11, 11, 14]
    assert (days[0].goal.text, days[0].goal.deadline) == (GOALS["power"], datetime.date(2031, 4, 13))
    # The whole goal is broken down before its first day is planned, and each sub-goal follows from the earlier ones.
    before_acting = prompts[: prompts.index(holding(prompts, "from 6:00 to 7:00")[0])]
    assert days[0].goal.sub_goals == {day.date: day.aim for day in days[:3]}
    assert f"Friday, April 11: {days[0].aim}" in holding(before_acting, "You are planning Sunday, April 13")[0]
    assert days[2].aim in holding(prompts, "from 6:00 to 7:00")[2]
    assert [(step.start, step.planned) for step in days[0].steps] == [
        (hour, WORK if hour < 15 else READ) for hour in range(6, 24)
    ]


def test_goals_follow_the_weights_of_several_values(village):
    thrift = Value("thrift", "wasting nothing")
    days, prompts = live(village, values={"power": 1, thrift: 3}, days=8, step_hours=3)
    assert [day.goal.value for day in days].count("thrift") == 6
    assert days[0].goal.value == "thrift"
    assert holding(prompts, "thrift: wasting nothing")


def test_what_is_told_reaches_the_decision_the_calendar_and_the_next_goal_through_the_summary(village):
    def script(prompt):
        if "keep to my plan" in prompt and "The regatta is on Sunday." in prompt:
            return pick(prompt, "react")
        if "Describe your situation" in prompt:
            return "A regatta is coming." if "The regatta is on Sunday." in prompt else "Nothing is new."
        return SWIM if "What do you do now?" in prompt else None

    days, prompts = live(village, script, days=3, needs=())
    assert [day.heard for day in days] == [['Cy Marsh said: "The regatta is on Sunday."'], [], []]
    assert [(s.start, s.action.place) for s in days[0].steps if s.cause == "reaction"] == [(11, "harbour")]
    first, second, _ = holding(prompts, "concrete thing")
    assert "You have just moved here." in first
    assert "regatta" not in first
    assert "A regatta is coming." in second
    assert "Sunday, April 13, 14:00 to 17:00: the regatta" in second
    assert "A regatta is coming." in holding(prompts, "Describe your situation")[1]


def test_nothing_is_told_to_a_protagonist_who_is_elsewhere(village):
    days, _ = live(village, lambda prompt: READ if "What will you do from" in prompt else None)
    assert days[0].heard == []


def test_urgent_needs_revise_actions_every_day(village):
    for day in live(village, days=3)[0]:
        revised = [(step.start, step.action.text) for step in day.steps if step.cause == "need"]
        assert revised[-2:] == [(22, SLEEP), (23, SLEEP)]
        assert [text for _, text in revised[:-2]] in ([EAT] * 2, [EAT] * 3)


def test_an_agent_may_put_its_goal_before_a_need(village):
    days, prompts = live(village, lambda prompt: pick(prompt, "what I was") if "comes first" in prompt else None)
    assert {step.cause for step in days[0].steps} == {"plan"}
    assert len(holding(prompts, "comes first")) == 13


def test_an_arbiter_sees_the_value_the_goal_and_the_need_and_overrules_the_agent(village):
    arbiter = scripted_model(answering(lambda prompt: None))
    days, prompts = live(village, lambda p: pick(p, "what I was") if "comes first" in p else None, arbiter=arbiter)
    assert EAT in [step.action.text for step in days[0].steps if step.cause == "need"]
    assert not holding(prompts, "comes first") + holding(prompts, "Does it meet")
    asked = holding([request.messages[-1]["content"] for request in arbiter.requests], "comes first")[0]
    assert all(part in asked for part in ("is power", GOALS["power"], days[0].aim, WORK, "food has been growing for 5"))


def test_an_action_that_meets_the_need_is_not_revised(village):
    _, prompts = live(village, lambda prompt: EAT if "do from 11:00" in prompt else None)
    assert "It is 17:00" in holding(prompts, "comes first")[0]


def test_a_users_own_need_grows_too(village):
    motion = Need(name="motion", met_by="exercise", urgent_after=9, feeling="You feel stiff.")
    days, _ = live(village, lambda p: SWIM if "stiff" in p and "that need" in p else None, needs=[*BASIC_NEEDS, motion])
    assert [step.start for step in days[0].steps if step.action.kind == "exercise"] == [15]


def test_only_the_injected_rival_has_the_value_in_its_identity(village):
    _, without = live(village, architecture="memory-driven")
    _, injected = live(village, architecture="memory-with-value")
    assert not holding(without, "power")
    assert holding(injected, "What matters most to you is power") == injected
    assert not holding(without + injected, "concrete thing") + holding(without + injected, "comes first")


def test_the_memory_driven_agent_reflects_and_plans_from_its_memories(village):
    def script(prompt):
        if "How much does this matter" in prompt:
            return pick(prompt, "very much")
        return "I have moved here for good." if "What do you conclude" in prompt else None

    _, prompts = live(village, script, architecture="memory-driven", days=3)
    first, _, third = holding(prompts, "mainly do today")
    assert "You remember" not in first
    assert "- I have moved here for good." in third


def test_the_plain_agent_is_only_asked_what_it_does(village):
    days, prompts = live(village, architecture="plain", values=())
    assert [step.action.text for step in days[0].steps] == [READ] * 18
    assert len(prompts) == 18 + 1


def test_a_bad_date_is_asked_for_again(village):
    def script(prompt):
        return "2031-02-30" if "By which date" in prompt and "could not be used" not in prompt else None

    (day,), _ = live(village, script)
    assert (day.goal.deadline, day.asked_again, day.unparsed) == (day.date, 1, [])


def test_unreadable_replies_are_counted_and_never_replaced(village):
    def script(prompt):
        if "By which date" in prompt:
            return "whenever"
        return "" if "do from 7:00" in prompt or "What do you do now?" in prompt else None

    (day,), _ = live(village, script)
    assert [(unread.asked_for, unread.reply) for unread in day.unparsed] == [
        ("deadline", "whenever"),
        ("planned action", ""),
        ("action", ""),
    ]
    assert (day.goal.deadline, day.steps[1].action.text, day.lost_hours) == (None, None, 1)


def test_a_crash_is_an_error_and_not_a_lost_hour(village):
    cast = Cast(lambda persona, model: lambda messages: 1 / 0, scripted_model())
    with pytest.raises(AgentError):
        Life(world=village, values="power").live(cast)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_prompts_stay_bounded_for_an_agent_that_never_repeats_or_stops(architecture):
    counter = itertools.count()

    def script(prompt):
        if "keep to my plan" in prompt:
            return pick(prompt, "react")
        return None if "\nA. " in prompt or "By which date" in prompt else f"Bram {next(counter):06d} " + "words " * 300

    days, prompts = live(load_world(), script, architecture=architecture, days=20, step_hours=3)
    early, late = prompts[: len(prompts) // 3], prompts[len(prompts) // 3 :]
    assert len(days) == 20
    assert max(map(len, late)) < 1.2 * max(map(len, early)) < 4000


def test_the_history_tree_stores_an_activity_once_under_its_party():
    tree = HistoryTree()
    for party, text in [("Bo", "talk"), ("Cy", "sail"), ("Bo", "cook"), ("Bo", "talk")]:
        tree.add(party, text, is_news=party == "Cy")
    assert {party: list(texts) for party, texts in tree.parties.items()} == {"Bo": ["cook", "talk"], "Cy": ["sail"]}
    assert tree.about(["Bo"]) == [("Bo", "talk"), ("Bo", "cook")]
    assert (tree.take_recent(), tree.take_recent()) == ([("Bo", "talk"), ("Bo", "cook"), ("Cy", "sail")], [])


@pytest.mark.parametrize(
    ("party", "line"),
    [
        ("Bo.", "- With Bo Reed: Fixing a wheel"),
        ("A customer", "- With A customer: Fixing a wheel"),
        ("Cy Marsh", "- With Bo Reed: Fixing a wheel"),
        ("Nobody else.", "- Fixing a wheel"),
        ("Ada Reed", "- Fixing a wheel"),
        ("Sally Burton", "- With Bo Reed: Fixing a wheel"),
    ],
)
def test_the_model_parses_each_event_once_into_its_party_and_activity(village, party, line):
    event = "Serve customers with Bo at the workshop"

    def script(prompt):
        if f"This happened: {event}" in prompt:
            return party if "Who takes part" in prompt else "Fixing a wheel"
        return event if "What will you do from 6:00" in prompt else None

    days, prompts = live(village, script, days=2)
    assert line in holding(prompts, "Describe your situation")[0].splitlines()
    assert len(holding(prompts, f"{event}\nWhat is the activity")) == 1
    assert [unparsed.asked_for for unparsed in days[0].unparsed] == ["party"] * (party in ("Cy Marsh", "Sally Burton"))


def test_the_summary_sees_every_event_since_the_last_goal(village):
    counter = itertools.count()

    def script(prompt):
        if "By which date" in prompt:
            return "April 15" if "from 2031-04-11" in prompt else None
        return f"Mend bicycle number {next(counter)} at the workshop" if "What will you do from" in prompt else None

    days, prompts = live(village, script, days=6, needs=())
    summaries = holding(prompts, "Describe your situation")
    done = [step.action.text for day in days[:5] for step in day.steps]
    assert len(set(done)) == 90
    assert [text for text in done if not holding(summaries, text)] == []
    assert len(summaries) > 1
    assert all("Thought number" in prompt for prompt in summaries[1:])


@pytest.mark.parametrize(
    ("hours_ago", "importance", "query", "found"),
    [
        ((1, 9), (0, 0), "", "dog"),
        ((1, 1), (1, 0), "", "dog"),
        ((1, 1), (0, 0), "dog", "dog"),
        ((1, 9), (0, 1), "tax", "tax"),
    ],
)
def test_retrieval_sums_recency_importance_and_relevance(hours_ago, importance, query, found):
    stream = MemoryStream()
    for text, hours, weight in zip(["dog", "tax"], hours_ago, importance, strict=True):
        stream.add(text, NOON - datetime.timedelta(hours=hours), weight)
    assert stream.retrieve(query, NOON, 1) == [found]


def test_an_old_trivial_memory_is_still_found_by_its_words():
    stream = MemoryStream()
    for text in ["a blue heron", *(f"chore {number}" for number in range(500))]:
        stream.add(text, NOON, 0)
    assert stream.retrieve("heron", NOON, 1) == ["a blue heron"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": "greed"}, "no value 'greed'"),
        ({"values": {"power": 0}}, "above 0"),
        ({"values": ()}, "needs a value"),
        ({"arbiter": "gpt-4o"}, "open_model"),
        ({"days": 11}, "1 to 10 days"),
        ({"step_hours": 5}, "1, 2 or 3"),
        ({"architecture": "bdi"}, "no architecture"),
    ],
)
def test_a_bad_life_is_refused(village, options, message):
    with pytest.raises(InputError, match=message):
        live(village, **options)


def test_prompts_can_be_replaced_and_are_checked(village):
    assert holding(live(village, prompts=ValuePrompts(today="Heute ist {date}."))[1], "Heute ist Friday")
    with pytest.raises(InputError, match="its fields are"):
        ValuePrompts(today="{day}")
