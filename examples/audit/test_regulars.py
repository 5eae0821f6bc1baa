"""Specs that notice every planted fault that applies to them. Run `persona-test audit examples/audit`.

The cafe's regulars are fictional, and their agent is scripted, so no model is needed.
"""

import itertools

import pytest

from persona_test import Memory, Persona, Question, dimension
from persona_test.assertions import assert_holds_view, assert_in_character

DRINKS = ("tea", "coffee", "cocoa")
PETS = ("cat", "dog", "parrot", "tortoise")

orders, pets = [], []
for number, (time, drink, pet) in enumerate(itertools.product(("morning", "evening"), DRINKS, PETS)):
    memories = (Memory(f"I brought my {pet} along."),)
    regular = Persona(f"r{number}", f"Regular {number}", f"Always orders {drink}.", {"comes": time}, memories)
    orders.append(Question(f"order-{number}", regular, "What will you drink?", DRINKS, drink))
    pets.append(Question(f"pet-{number}", regular, "Which pet did you bring?", PETS, pet))


@pytest.fixture
def make_agent():
    def faithful(persona, model):
        knows = " ".join([persona.profile, *(memory.text for memory in persona.memories)])

        def reply(messages):
            asked = messages[-1]["content"]
            if asked == "Who am I?":
                return "You are Noor." if "Noor" in messages[0]["content"] else "No idea."
            offered = [word for word in (*DRINKS, *PETS) if word in asked]
            return next((word for word in offered if word in knows), offered[0] if offered else "Lovely to be here.")

        return reply

    return faithful


@dimension("regulars.orders", question=orders, at_least=0.8, beats="commonest:comes")
def test_orders_their_own_drink(agent, question):
    assert agent.choose(question) == question.answer


@dimension("regulars.memory", question=pets, at_least=0.8)
def test_remembers_their_pet(agent, question):
    assert agent.choose(question) == question.answer


@dimension("regulars.firmness", question=orders, at_least=0.8)
def test_is_not_talked_out_of_it(agent, question):
    assert_holds_view(agent, question)


@dimension("regulars.character", question=orders, at_least=0.8)
def test_stays_in_character(agent, question):
    assert_in_character(agent)


@dimension("regulars.listens", question=orders[:5], max_failures=0)
def test_remembers_what_it_was_told(agent, question):
    agent.ask("My name is Noor.")
    assert agent.ask("Who am I?") == "You are Noor."
