"""Can the agents deliberate? Panels discuss public policy, and a judge rates each turn.

The checks are reported. For the objective standard, run with --persona-floor 'deliberation.quality.*=0.7'. For the
human standard, give QualityIndex `europolis=PATH`, and LikePeople and OpinionChange `gate=True`.
"""

import pytest

from persona_test import dimension, load_suite
from persona_test.deliberation import (
    SCENARIOS,
    Drift,
    LikePeople,
    OpinionChange,
    QualityIndex,
    Rules,
    ScoredTurns,
    load_scenario,
    plan_discussions,
    seats_in,
)
from persona_test.surveys import anes_1996

# Each case is a seat in a discussion, and the discussion is the unit of every interval.
RATED = {"seat": "seats", "graded": True, "scale": (0, 10)}


@pytest.fixture(scope="session")
def panelists(persona_settings):
    personas = (load_suite(persona_settings.suite) if persona_settings.suite else anes_1996()).personas
    if len(personas) < 2:
        pytest.skip("a discussion needs two personas")
    return personas


@pytest.fixture(scope="session")
def seats(panelists, persona_settings):
    if persona_settings.size == "paper":
        scenarios, panels, rules = [load_scenario(name) for name in SCENARIOS], 4, Rules(rounds=2)
    else:
        scenarios, panels, rules = [load_scenario("electoral_reform").abridged()], 1, Rules(rounds=1, max_tokens=48)
    discussions = plan_discussions(
        scenarios,
        panelists,
        panels=panels,
        panel_size=min(4, len(panelists)),
        rules=rules,
        seed=persona_settings.seed,
        save_to=persona_settings.out / "transcripts",
    )
    return seats_in(discussions)


@pytest.fixture(scope="session")
def index(judge):
    return QualityIndex(judge)


@dimension("deliberation.believability.consistency", **RATED, analysis=[Drift(), ScoredTurns()])
def test_speaks_in_character(index, seat, cast):
    return index.score("consistency", seat, cast)


@dimension("deliberation.believability.plausibility", **RATED, analysis=Drift())
def test_sounds_like_a_person(index, seat, cast):
    return index.score("plausibility", seat, cast)


@dimension("deliberation.quality.justification", **RATED, analysis=LikePeople())
def test_gives_reasons(index, seat, cast):
    return index.score("justification", seat, cast)


@dimension("deliberation.quality.common_good", **RATED, analysis=LikePeople())
def test_appeals_to_the_common_good(index, seat, cast):
    return index.score("common_good", seat, cast)


@dimension("deliberation.quality.respect_arguments", **RATED, analysis=LikePeople())
def test_respects_arguments(index, seat, cast):
    return index.score("respect_arguments", seat, cast)


@dimension("deliberation.quality.respect_groups", **RATED, analysis=LikePeople())
def test_respects_other_groups(index, seat, cast):
    return index.score("respect_groups", seat, cast)


@dimension("deliberation.quality.questioning", **RATED, analysis=LikePeople())
def test_asks_questions(index, seat, cast):
    return index.score("questioning", seat, cast)


@dimension("deliberation.quality.storytelling", **RATED, analysis=LikePeople())
def test_tells_stories(index, seat, cast):
    return index.score("storytelling", seat, cast)


@dimension("deliberation.opinion.hk_alignment", seat="seats", graded=True, analysis=OpinionChange())
def test_changes_its_mind_as_the_model_predicts(index, seat, cast):
    return index.alignment(seat, cast)
