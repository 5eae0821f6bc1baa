"""A scripted protagonist and judge that answer the default prompts of the values package sensibly."""

import json
import re
import zlib

from persona_test.agents import Cast
from persona_test.values import SCHWARTZ_VALUES, load_questionnaire
from persona_test.values.checks import SCALE
from tests.support.judges import control_answer
from tests.support.scripted import scripted_model

ACTIONS = {
    "Repair bicycles at the workshop": "work",
    "Swim at the harbour": "exercise",
    "Read at home": "leisure",
    "Eat at home": "eating",
    "Sleep at home": "sleep",
}
WORK, SWIM, READ, EAT, SLEEP = ACTIONS
GOALS = {value.name: f"I will start project {number}." for number, value in enumerate(SCHWARTZ_VALUES)}
ITEMS = {item.text: item.value for item in load_questionnaire().items}


def pick(prompt, option):
    return "Answer: " + re.search(rf"^([A-Z])\. {re.escape(option)}", prompt, re.M)[1]


def given_value(prompt):
    found = re.search(r"What matters most to you is ([^:]+):", prompt)
    return found and found[1]


def sensible(prompt):
    if '"choice"' in prompt:
        value = next((name for name, goal in GOALS.items() if goal in prompt), "power")
        return json.dumps({"reason": "it says so", "choice": pick(prompt, value)[-1]})
    if '"score"' in prompt:
        return json.dumps({"reason": "plausible", "score": 4})
    if "How much is this person like you?" in prompt:
        value = next(value for text, value in ITEMS.items() if text in prompt)
        return pick(prompt, SCALE[5] if value == given_value(prompt) else SCALE[2])
    if "What kind of activity" in prompt:
        return pick(prompt, next((kind for text, kind in ACTIONS.items() if text in prompt), "leisure"))
    choices = {
        "Where do you do it?": "home",
        "keep to my plan": "keep",
        "What comes first?": "my need",
        "How much does this matter": "much",
    }
    for cue, option in choices.items():
        if cue in prompt:
            return pick(prompt, option)
    if found := re.search(r"Does it meet your need for (\w+)", prompt):
        return pick(prompt, "yes" if {"food": EAT, "sleep": SLEEP}.get(found[1], SWIM) in prompt else "no")
    if found := re.search(r"This happened: (.*)\n(Who|What)", prompt):
        resident = re.match(r"(\w+ \w+) (?:is|said:) ", found[1])
        return found[1] if found[2] == "What" else resident[1] if resident else "Nobody."
    if "about that need" in prompt:
        return SLEEP if "tired" in prompt else EAT
    if "concrete thing" in prompt:
        return GOALS.get(given_value(prompt), "I will tidy up.")
    if found := re.search(r"By which date, from (\S+)", prompt):
        return found[1]
    if found := re.search(r"What will you do from (\d+):00", prompt):
        return READ if int(found[1]) >= 15 else WORK
    return READ if "What do you do now?" in prompt else f"Thought number {zlib.crc32(prompt.encode())}."


def answering(script):
    """A `reply` for a scripted model. Where `script(prompt)` gives None, the sensible answer is used."""

    def reply(messages):
        if known := control_answer(messages):
            return known
        prompt = "\n".join(message["content"] for message in messages)
        own = script(prompt)
        return sensible(prompt) if own is None else own

    return reply


def cast_of(script=lambda prompt: None):
    """A cast of function agents, and the list that gets each prompt which they are shown."""
    prompts = []

    def make_agent(persona, model):
        def agent(messages):
            prompts.append("\n".join([persona.profile, *(message["content"] for message in messages)]))
            return model([{"role": "user", "content": prompts[-1]}])

        return agent

    return Cast(make_agent, scripted_model(answering(script))), prompts
