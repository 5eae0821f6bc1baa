"""A release that regresses. The agent is scripted, and RELEASE=2 adds a bug. No floor is set: the baseline gates."""

import os

import pytest

from persona_test import Persona, Question, dimension

ORDERS = {"Vegan": "Lentil soup", "Pescatarian": "Grilled trout", "Carnivore": "Beef stew"}
GUESTS = [
    Persona(f"guest-{number}", f"Guest {number}", f"{'Fictional. ' * (1 + number % 4)}{diet}.", {"diet": diet})
    for number, diet in enumerate([*ORDERS] * 10)
]
QUESTIONS = [
    Question("dinner", guest, "What will you have?", tuple(ORDERS.values()), ORDERS[guest.traits["diet"]])
    for guest in GUESTS
]


def guest_agent(persona, model):
    # Release 2 saves tokens by clipping the profile, and so loses the diet of the guests with long ones.
    profile = persona.profile[:35] if os.environ.get("RELEASE") == "2" else persona.profile
    return lambda messages: next((dish for diet, dish in ORDERS.items() if diet in profile), "Beef stew")


@pytest.fixture(scope="session")
def make_agent():
    return guest_agent


@dimension("guests.dinner", question=QUESTIONS)
def test_orders_by_diet(agent, question):
    assert agent.choose(question) == question.answer
