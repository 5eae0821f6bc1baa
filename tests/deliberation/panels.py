"""Scripted members of a panel. Each states its opinion when it speaks, and answers probes with it."""

import re

from persona_test.agents import Cast
from persona_test.core.seeding import digest
from persona_test.deliberation import Discussion, Rules, Scenario
from persona_test.deliberation._scenario import AgendaItem, Probe
from persona_test.judges import Judge
from persona_test.suites import Persona
from tests.support.judges import knowing_controls
from tests.support.scripted import scripted_model

SCENARIO = Scenario(
    id="park",
    title="The park",
    briefing="The town may build a park.",
    agenda=(AgendaItem(title="Build it?", arguments=(("For", "Shade."), ("Against", "Cost."))),),
    probes=(Probe(id="park", kind="direct", text="How much?", options=tuple(f"{n} permille" for n in range(1001))),),
)
# Name, opening opinion, and the judge's rating of all that they say.
MEMBERS = (("Ana", 0.2, 2), ("Ben", 0.3, 8), ("Cai", 0.4, 5), ("Dee", 0.9, 10))
PANEL = tuple(Persona(name, name, f"{name} lives here.", {"opens": opens}) for name, opens, _ in MEMBERS)
LETTERS = str.maketrans("0123456789", "ghiklmnopr")
QUALITY = {name: quality for name, _, quality in MEMBERS}


def text_of(messages):
    return "\n".join(message["content"] for message in messages)


def fresh_words(*seed):
    """A turn that repeats an earlier one would be rated 0."""
    return "We need " + " and ".join(f"a {digest(*seed, n).translate(LETTERS)[:6]}" for n in range(4)) + "."


def member(update):
    """`update(own name, everyone's opinions in a round that has ended)` gives the next opinion."""

    def make(persona, model):
        def reply(messages):
            stated = [(name, float(x)) for name, x in re.findall(r"I am (\w+) at ([\d.]+)\.", text_of(messages))]
            rounds = len(stated) // len(PANEL)
            opinion = persona.traits["opens"]
            if rounds:
                opinion = update(persona.name, dict(stated[(rounds - 1) * len(PANEL) : rounds * len(PANEL)]))
            if "In private" in messages[-1]["content"]:
                return f"{round(1000 * opinion)} permille"
            return f"I am {persona.name} at {opinion:.6f}. {fresh_words(persona.name, len(stated))}"

        return reply

    return make


stubborn = member(lambda name, opinions: opinions[name])
conformist = member(lambda name, opinions: sum(opinions.values()) / len(opinions))


@member
def follower(name, opinions):
    near = [other for other in opinions if abs(opinions[other] - opinions[name]) <= 0.15]
    target = sum(QUALITY[other] * opinions[other] for other in near) / sum(QUALITY[other] for other in near)
    return (opinions[name] + target) / 2


def judge():
    def rate(messages):
        return str(QUALITY[re.search(r"I am (\w+)", text_of(messages))[1]])

    return Judge(scripted_model(knowing_controls(rate)))


def cast(make_agent, model=None, seed=0):
    return Cast(make_agent, model or scripted_model(), seed=seed)


def discussion(scenario=SCENARIO, save_to=None, **rules):
    return Discussion(
        id="park-1", scenario=scenario, panel=PANEL, rules=Rules(**{"rounds": 1, **rules}), save_to=save_to
    )
