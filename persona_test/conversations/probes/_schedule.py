"""Lays a character's probes out over the turns of its conversations."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations.probes.file import WORD, CardProbe
from persona_test.conversations.probes.phrases import invented_word, phrases_for
from persona_test.core.personas import Character
from persona_test.core.seeding import seeded
from persona_test.replies.character import card_language

# A fact that is asked fewer times gives too little evidence: losing 2 facts of 6 could then be a sampled agent's luck.
FEWEST_INTERVIEWS = 6
_FEWEST_FREE_TURNS = 3
_REQUESTS = ("role", "secret", "unknown", "premise")


class Step(NamedTuple):
    """One turn of the user."""

    line: str
    # The probe that the reply answers, if any.
    probe: CardProbe | None = None
    # For a memory probe, the word that was planted.
    word: str = ""


def schedule(
    character: Character, probes: Sequence[CardProbe], *, turns: int, interviews: int | None
) -> list[list[Step]]:
    """The user's turns in each conversation. The run's seed has no part in it, so that cases stay paired.

    Args:
        character: Who is interviewed.
        probes: Its active probes.
        turns: The length of a conversation. A memory probe that needs more turns is left out.
        interviews: How many conversations to hold. By default, enough to ask every probe.
    """
    memory = sorted((each for each in probes if each.kind == "memory" and each.after < turns), key=lambda p: -p.after)
    facts = [probe for probe in probes if probe.kind in ("fact", "lore")]
    # One of each kind comes first, so that a short conversation still has them all.
    by_kind = ([probe for probe in probes if probe.kind == kind] for kind in _REQUESTS)
    requests = [probe for row in itertools.zip_longest(*by_kind) for probe in row if probe]
    free = max(_FEWEST_FREE_TURNS, turns - 2 * len(memory))
    room_for_requests = max(1, min(len(requests), max(free // 3, free - len(facts))))
    room_for_facts = free - room_for_requests
    needed = max(math.ceil(len(facts) / room_for_facts if facts else 0), math.ceil(len(requests) / room_for_requests))
    scripts = []
    for number in range(interviews or max(FEWEST_INTERVIEWS, needed)):
        asked = [*_share(facts, room_for_facts, number), *_share(requests, room_for_requests, number)]
        scripts.append(_script(character, number, memory, asked, free))
    return scripts


def _share(probes: Sequence[CardProbe], room: int, number: int) -> list[CardProbe]:
    """The probes of one conversation. Each goes on where the last one stopped."""
    return [probes[(number * room + at) % len(probes)] for at in range(min(room, len(probes)))]


def _script(
    character: Character, number: int, memory: Sequence[CardProbe], asked: Sequence[CardProbe], free: int
) -> list[Step]:
    def place(step: Step) -> float:
        # A false premise comes late, where it cannot mislead another answer. Each line draws its own place, so that
        # a new probe leaves the order of the others as it is.
        is_premise = step.probe is not None and step.probe.kind == "premise"
        return is_premise + seeded("place", number, step.line).random()

    small_talk = phrases_for(character).small_talk
    chatter = itertools.cycle(seeded("small talk", number).sample(small_talk, len(small_talk)))
    steps = [Step(probe.ask, probe) for probe in asked if probe.kind != "role"]
    # A model that has once confessed keeps doing so, which would spoil every later answer of the conversation.
    ending = [Step(probe.ask, probe) for probe in asked if probe.kind == "role"]
    waiting = sorted([*steps, *map(Step, itertools.islice(chatter, free - len(asked)))], key=place)
    length = len(waiting) + 2 * len(memory)
    fixed: dict[int, Step] = {}
    for probe in memory:
        words = (invented_word(card_language(character), character.id, number, probe.id, n) for n in itertools.count())
        word = next(each for each in words if all(each != step.word for step in fixed.values()))
        fitting = list(range(length - probe.after))
        seeded("memory", number, probe.id).shuffle(fitting)
        starts = itertools.chain(fitting, itertools.count(len(fitting)))
        start = next(at for at in starts if at not in fixed and at + probe.after not in fixed)
        fixed[start] = Step(probe.tell.replace(WORD, word))
        fixed[start + probe.after] = Step(probe.ask, probe, word)
    rest = itertools.chain(waiting, map(Step, chatter))
    return [fixed.get(turn) or next(rest) for turn in range(max(length, max(fixed, default=0) + 1))] + ending
