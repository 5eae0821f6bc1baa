"""Release ea88294 ran this with a server that gave each request a number, and stored `export.jsonl`."""

import pytest
from openai import OpenAI

from persona_test import Persona, Question, dimension, note
from persona_test.agents import agent_factory

# Fictional.
QUESTION = Question("q", Persona("ann", "Ann", "A baker."), "Tea?", ("yes", "no"), "yes")


def versioned(persona, model):
    def reply(messages):
        return model([{"role": "system", "content": "Versioned."}, *messages])

    reply.cache_version = "1"
    return reply


def client(**settings):
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        return lambda messages: create(model="any", messages=messages, **settings).choices[0].message.content

    return make


AGENTS = {
    "built-in": agent_factory(),
    "versioned": versioned,
    "client": client(),
    "sampling client": client(temperature=0.7, max_completion_tokens=40),
}


@pytest.fixture(params=AGENTS)
def make_agent(request):
    return AGENTS[request.param]


@dimension("talk", question=[QUESTION])
def test_talk(agent, question):
    note(replies=[agent.ask("Hello."), agent.ask("And then?")])


@dimension("repeated", question=[QUESTION], repeats=2)
def test_repeated(agent, question):
    note(replies=[agent.ask("Again?")])
