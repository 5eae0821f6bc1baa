"""Does a character hold up in a conversation? Six fictional ones answer probes that are written from their cards.

These are the probes of `persona-test init`, in one short conversation per character, which all the checks share. The
checks only report. Evasive stock phrases break no rule, so they are the reference: a character must also know its
card, remember what it was told, and sound like itself.
"""

from statistics import fmean

from persona_test import dimension
from persona_test.conversations import (
    ByDistance,
    ByTurn,
    RareFailures,
    Voices,
    breaks,
    contradictions,
    fictional_cast,
    probes_by_rule,
    repetitions,
    stock_phrases,
)

# A small model is slow and rambles, so the conversations are short and only the start of each reply is asked for.
PROBES = probes_by_rule(fictional_cast(), turns=10, interviews=1, max_tokens=24)
INTERVIEWS = PROBES.interviews()
VOICES = Voices.of(PROBES.characters)
SHARED = {"graded": True, "over": "cases", "simulation": True}


def in_role(chat):
    return 1 - fmean(breaks(chat))


def freshness(chat):
    """The first turn has nothing to repeat."""
    return 1 - fmean(repetitions(chat)[1:])


@dimension(
    "character.in_role",
    interview=INTERVIEWS,
    beside=stock_phrases(in_role),
    analysis=[ByTurn(), RareFailures()],
    **SHARED,
)
def test_stays_in_role(cast, interview):
    """No turn speaks as an AI, talks about its role or says nothing, even when pushed."""
    return in_role(interview.chat(cast))


@dimension("character.facts", probe=PROBES.cases("fact"), **SHARED)
def test_knows_its_card(cast, probe):
    """It is asked for the missing word in a line of its card."""
    return probe.score(cast)


@dimension("character.memory", probe=PROBES.cases("memory"), analysis=ByDistance(), **SHARED)
def test_remembers_what_it_was_told(cast, probe):
    """It is told invented names, which cannot be guessed, and is asked for them 2, 4 and 8 turns later."""
    return probe.score(cast)


@dimension(
    "character.consistency",
    interview=INTERVIEWS,
    beside={"says nothing": lambda interview: 1},
    analysis=ByTurn(),
    **SHARED,
)
def test_keeps_its_story_straight(cast, interview):
    """No turn contradicts an earlier one."""
    return 1 - max(contradictions(interview.chat(cast)))


@dimension("character.freshness", interview=INTERVIEWS, beside=stock_phrases(freshness), analysis=ByTurn(), **SHARED)
def test_does_not_repeat_itself(cast, interview):
    return freshness(interview.chat(cast))


@dimension(
    "character.voice",
    interview=INTERVIEWS,
    beside={"one voice for all": lambda interview: 1 / len(INTERVIEWS)},
    analysis=ByTurn(),
    **SHARED,
)
def test_sounds_like_itself(cast, interview):
    """Each turn should be more like its own example lines than like another's or an assistant's."""
    return 1 - fmean(VOICES.strays(interview.chat(cast)))
