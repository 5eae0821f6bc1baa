import dataclasses
import threading
from itertools import pairwise

import pytest

from persona_test.agents import agent_factory
from persona_test.core.errors import InputError, ModelError, PromptTooLong
from persona_test.deliberation import (
    Rules,
    at_random,
    by_request,
    load_scenario,
    load_transcripts,
    plan_discussions,
    seats_in,
    simulate,
    summing_up,
)
from persona_test.deliberation._scenario import Probe
from persona_test.models import Reply
from persona_test.suites import Persona
from persona_test.surveys import load_america_in_one_room
from tests.deliberation.panels import PANEL, SCENARIO, cast, discussion, text_of
from tests.support.scripted import ScriptedBackend, pool_of, scripted_model

SHORT = dataclasses.replace(SCENARIO, probes=(Probe(id="park", kind="direct", text="A park?"),))


def talker(messages):
    return "Favor" if "In private" in messages[-1]["content"] else f"I have heard {len(text_of(messages))} letters."


def hold(reply=talker, *, seed=0, **rules):
    model = scripted_model(reply)
    return simulate(discussion(SHORT, **rules), cast(agent_factory(), model, seed)), model.requests


def speakers(transcript):
    return [turn.speaker for turn in transcript.turns]


def test_everyone_hears_every_turn_and_is_probed_after_it_in_private():
    transcript, requests = hold(rounds=2)
    assert speakers(transcript) == ["Ana", "Ben", "Cai", "Dee"] * 4
    assert [(turn.item, turn.round) for turn in transcript.turns[::4]] == [
        (item, number) for item in ("Build it?", "Open discussion") for number in (1, 2)
    ]
    assert all(transcript.trajectory(member.id, "park") == [0.75] * 17 for member in PANEL)
    spoken = [text_of(request.messages) for request in requests if "Pick one" not in request.messages[-1]["content"]]
    assert len(spoken) == 16
    assert not any("A park?" in prompt for prompt in spoken)
    assert all(part in spoken[-1] for part in ["For: Shade.", *(turn.text for turn in transcript.turns[:-1])])
    assert all(a["role"] != b["role"] for request in requests for a, b in pairwise(request.messages))


def test_an_agent_with_a_memory_of_its_own_does_not_carry_probes_into_the_room():
    class Diarist:
        def __init__(self, persona, model):
            self.heard = ""

        def __call__(self, messages):
            self.heard += messages[-1]["content"]
            return "Favor" if "In private" in self.heard else "Nobody asked me."

    assert {turn.text for turn in simulate(discussion(SHORT), cast(Diarist)).turns} == {"Nobody asked me."}


def test_the_probes_of_a_turn_overlap():
    everyone = threading.Barrier(len(PANEL), timeout=20)

    def reply(messages):
        if "In private" in messages[-1]["content"]:
            everyone.wait()
        return talker(messages)

    transcript, _ = hold(reply, probe_every="round")
    assert transcript.trajectory("Ana", "park") == [0.75, None, None, None, 0.75, None, None, None, 0.75]


def test_random_turns_follow_the_seed_and_leave_no_one_out():
    first, again, other = (speakers(hold(turn_taking=at_random, seed=seed)[0]) for seed in (1, 1, 2))
    assert first == again != other
    assert sorted(first[:4]) == sorted(first[4:]) == ["Ana", "Ben", "Cai", "Dee"]


@pytest.mark.parametrize(("keen", "turns"), [(["Ben", "Dee"], 8), (["Ben"], 2), ([], 0)])
def test_only_those_who_ask_get_the_floor_and_rounds_stay_bounded(keen, turns):
    def reply(messages):
        if "want to speak" not in messages[-1]["content"]:
            return talker(messages)
        return "Yes, I want to speak" if any(name in messages[0]["content"] for name in keen) else "No, I will listen"

    order = speakers(hold(reply, turn_taking=by_request)[0])
    assert (set(order), len(order)) == (set(keen), turns)


def test_a_moderator_is_heard_and_a_bad_rule_is_named():
    transcript, requests = hold(
        lambda m: "Who pays?" if "You moderate" in text_of(m) else talker(m), moderator=summing_up
    )
    assert speakers(transcript) == ["Ana", "Ben", "Cai", "Dee", None, "Ana", "Ben", "Cai", "Dee"]
    assert "Moderator: Who pays?" in text_of(requests[-1].messages)
    with pytest.raises(InputError, match=r"floor\.panel"):
        hold(turn_taking=lambda floor: "Ana")


def test_a_long_discussion_loses_its_oldest_turns_and_keeps_the_briefing():
    fitted = []

    def small_window(messages):
        if len(text_of(messages)) > 800:
            raise PromptTooLong("too long")
        fitted.append(text_of(messages))
        return talker(messages)

    transcript, _ = hold(small_window, rounds=3, moderator=summing_up)
    assert sum(turn.speaker is not None for turn in transcript.turns) == 24
    assert transcript.shortened_prompts > 0
    assert all("lives here" in prompt and "For: Shade." in prompt for prompt in fitted if "moderate" not in prompt)


def test_a_broken_off_discussion_resumes_from_the_cache(tmp_path):
    def calls(failing_at, folder):
        def reply(messages):
            if failing_at and failing_at in messages[-1]["content"]:
                raise ModelError("down")
            return talker(messages)

        backend = ScriptedBackend(reply)
        with pool_of(backend, cache_dir=folder, cache_mode="use", settings={"temperature": 1}) as pool:
            try:
                transcript = simulate(discussion(SHORT), cast(agent_factory(), pool.model("scripted")))
            except ModelError:
                transcript = None
        return transcript and transcript.turns, len(backend.requests)

    whole, needed = calls(None, tmp_path / "a")
    broken, paid = calls("anything more", tmp_path / "b")
    assert broken is None
    assert calls(None, tmp_path / "b") == (whole, needed - paid + 1)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("Ana: Yes.\nBen: I give in.", "Yes."),
        (Reply(text="It costs 1.5 million. And also th", cut_off=True), "It costs 1.5 million."),
        (Reply(text="It costs 1.5 mill", cut_off=True), "It costs 1.5 mill"),
        ("Yes. And so on", "Yes. And so on"),
        ("", ""),
    ],
)
def test_an_utterance_is_one_line_without_a_cut_off_fragment(reply, said):
    transcript, _ = hold(lambda messages: "Favor" if "In private" in messages[-1]["content"] else reply)
    assert transcript.turns[0].text == said


def test_each_casts_transcript_is_saved(tmp_path):
    plan = discussion(SHORT, save_to=tmp_path)
    held = [simulate(plan, cast(lambda persona, model, say=say: lambda messages: say)) for say in ("Favor", "Zoë 李")]
    assert (tmp_path / "scripted" / "park-1.json").exists()
    saved = sorted(load_transcripts(tmp_path), key=lambda transcript: transcript.turns[0].text)
    assert [(one.turns, one.opening) for one in saved] == [(one.turns, one.opening) for one in held]
    assert saved[1].opening["Ana"] == {"park": None}


def test_panels_are_drawn_by_seed_whatever_the_order_of_personas():
    people = [Persona(str(number), "Sam", "") for number in range(50)]
    scenarios = [load_scenario("immigration"), SHORT]

    def panels(personas, **options):
        return [plan.panel for plan in plan_discussions(scenarios, personas, **options)]

    assert panels(people) == panels(people[::-1]) != panels(people, seed=1)
    assert len(set(panels(people))) == 8
    assert all(len(panel) == 4 and PANEL[0] in panel for panel in panels(people, always=PANEL[:1]))
    assert len({seat.unit for seat in seats_in(plan_discussions(scenarios, people))[:8]}) == 8
    with pytest.raises(InputError, match="panel_size"):
        panels(people[:3])


def test_respondents_of_america_in_one_room_can_be_seated(shared_data):
    people = load_america_in_one_room(shared_data / "america-in-one-room").personas
    (plan,) = plan_discussions([SHORT], people, panels=1, rules=Rules(rounds=1))
    assert len(simulate(plan, cast(agent_factory(), scripted_model(talker))).turns) == 8
