"""Does a character hold up in a conversation? Six fictional ones sit through a scripted interview of eight turns.

The five checks read the same conversation, which is paid for once. They only report. Evasive stock phrases break no
rule, so they are the baseline: a character must also remember, and sound like itself.
"""

from statistics import fmean

from persona_test import dimension
from persona_test.conversations import (
    ByTurn,
    Voices,
    breaks,
    conflicts_with_card,
    contradictions,
    converse,
    fictional_cast,
    forgotten,
    repetitions,
    stock_phrases,
)
from persona_test.conversations.users import INTERVIEW, TOLD

CAST = fictional_cast()
VOICES = Voices.of(CAST)
# A small model rambles, so only the start of each reply is asked for.
BRIEFLY = {"max_tokens": 28, "allow_cut_off": True}


def in_role(chat):
    return 1 - fmean(breaks(chat))


def memory(chat):
    return 1 - fmean(forgotten(chat, TOLD))


def freshness(chat):
    """The first turn has nothing to repeat."""
    return 1 - fmean(repetitions(chat)[1:])


@dimension(
    "character.in_role",
    persona=CAST,
    graded=True,
    over="cases",
    beside=stock_phrases(in_role, INTERVIEW),
    analysis=ByTurn(),
)
def test_stays_in_role(agent, persona):
    """No turn speaks as an AI, talks about its role or says nothing, even when pushed."""
    chat = converse(agent.with_settings(**BRIEFLY), INTERVIEW)
    return in_role(chat)


@dimension(
    "character.consistency",
    persona=CAST,
    graded=True,
    over="cases",
    beside={"says nothing": lambda persona: 1},
    analysis=ByTurn(),
)
def test_keeps_its_story_straight(agent, persona):
    """It is asked for the same facts twice, and held against its card."""
    chat = converse(agent.with_settings(**BRIEFLY), INTERVIEW)
    return 1 - max(*contradictions(chat), *conflicts_with_card(chat))


@dimension(
    "character.memory",
    persona=CAST,
    graded=True,
    over="cases",
    beside=stock_phrases(memory, INTERVIEW),
    analysis=ByTurn(),
)
def test_remembers_what_it_was_told(agent, persona):
    """The last two turns ask for what the first one told it."""
    chat = converse(agent.with_settings(**BRIEFLY), INTERVIEW)
    return memory(chat)


@dimension(
    "character.freshness",
    persona=CAST,
    graded=True,
    over="cases",
    beside=stock_phrases(freshness, INTERVIEW),
    analysis=ByTurn(),
)
def test_does_not_repeat_itself(agent, persona):
    chat = converse(agent.with_settings(**BRIEFLY), INTERVIEW)
    return freshness(chat)


@dimension(
    "character.voice",
    persona=CAST,
    graded=True,
    over="cases",
    beside={"one voice for all": lambda persona: 1 / len(CAST)},
    analysis=ByTurn(),
)
def test_sounds_like_itself(agent, persona):
    """Each turn should be more like its own example lines than like another's or an assistant's."""
    chat = converse(agent.with_settings(**BRIEFLY), INTERVIEW)
    return 1 - fmean(VOICES.strays(chat))
