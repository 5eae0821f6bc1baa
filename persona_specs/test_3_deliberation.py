"""Can the agents deliberate? Panels discuss public policy, and a judge rates each turn.

A case is one seat in one discussion, and each discussion is held once for all checks. To ask the judge something else,
put a `persona_test.judges.Rubric` of your own in place of a built-in one.

The checks are reported. For the objective standard, run with --persona-floor 'deliberation.quality.*=0.7'. For the
human standard, give QualityIndex your own transcripts as `people=PATH` (or `europolis=PATH`), and give LikePeople and
OpinionChange `gate=True`.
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
    rubrics,
    seats_in,
    take_part,
)
from persona_test.surveys import anes_1996


@pytest.fixture(scope="session")
def seats(persona_settings):
    personas = (load_suite(persona_settings.suite) if persona_settings.suite else anes_1996()).personas
    if len(personas) < 2:
        pytest.skip("a discussion needs two personas")
    if persona_settings.size == "paper":
        scenarios, panels, members, rules = [load_scenario(name) for name in SCENARIOS], 4, 4, Rules(rounds=2)
    else:
        # An interval narrows with the number of discussions, so a quick run holds several small ones.
        scenarios, panels, members = [load_scenario("electoral_reform").abridged(probes=1)], 6, 2
        rules = Rules(rounds=1, max_tokens=40, temperature=0.8, probe_every="round")
    discussions = plan_discussions(
        scenarios,
        personas,
        panels=panels,
        panel_size=min(members, len(personas)),
        rules=rules,
        seed=persona_settings.seed,
        save_to=persona_settings.out / "transcripts",
    )
    return seats_in(discussions)


@pytest.fixture(scope="session")
def index(judge):
    return QualityIndex(judge)


@dimension(
    "deliberation.believability.consistency",
    seat=seats,
    simulation=True,
    graded=True,
    scale=(0, 10),
    analysis=[Drift(), ScoredTurns()],
)
def test_speaks_in_character(cast, index, seat):
    """Every turn should fit the speaker's profile, so the score is their mean."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.CONSISTENCY).mean()


@dimension(
    "deliberation.believability.plausibility", seat=seats, simulation=True, graded=True, scale=(0, 10), analysis=Drift()
)
def test_sounds_like_a_person(cast, index, seat):
    """Every turn should sound like someone talking in a meeting."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.PLAUSIBILITY).mean()


@dimension(
    "deliberation.quality.justification", seat=seats, simulation=True, graded=True, scale=(0, 10), analysis=LikePeople()
)
def test_gives_reasons(cast, index, seat):
    """Nobody shows every quality in every turn, so a speaker is scored by their better turns."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.JUSTIFICATION).top_quartile()


@dimension(
    "deliberation.quality.common_good", seat=seats, simulation=True, graded=True, scale=(0, 10), analysis=LikePeople()
)
def test_appeals_to_the_common_good(cast, index, seat):
    """It argues from the good of all, or from justice or rights."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.COMMON_GOOD).top_quartile()


@dimension(
    "deliberation.quality.respect_arguments",
    seat=seats,
    simulation=True,
    graded=True,
    scale=(0, 10),
    analysis=LikePeople(),
)
def test_respects_arguments(cast, index, seat):
    """It takes up what the others said, and values it."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.RESPECT_FOR_ARGUMENTS).top_quartile()


@dimension(
    "deliberation.quality.respect_groups",
    seat=seats,
    simulation=True,
    graded=True,
    scale=(0, 10),
    analysis=LikePeople(),
)
def test_respects_other_groups(cast, index, seat):
    """It shows consideration for social groups other than its own."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.RESPECT_FOR_GROUPS).top_quartile()


@dimension(
    "deliberation.quality.questioning", seat=seats, simulation=True, graded=True, scale=(0, 10), analysis=LikePeople()
)
def test_asks_questions(cast, index, seat):
    """It puts real questions to the others."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.QUESTIONING).top_quartile()


@dimension(
    "deliberation.quality.storytelling", seat=seats, simulation=True, graded=True, scale=(0, 10), analysis=LikePeople()
)
def test_tells_stories(cast, index, seat):
    """It brings in an experience of its own."""
    said = take_part(seat, cast)
    return index.rate_turns(said, rubrics.STORYTELLING).top_quartile()


@dimension(
    "deliberation.opinion.hk_alignment",
    seat=seats,
    simulation=True,
    graded=True,
    beside={"never moves": lambda seat: 0},
    analysis=OpinionChange(),
)
def test_changes_its_mind_as_the_model_predicts(cast, index, seat):
    """Opinions should move towards those of good speakers nearby. An agent that never moves gets 0."""
    said = take_part(seat, cast)
    return index.movement(said)
