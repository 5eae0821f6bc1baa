"""An agent built with LangChain. `model.base_url` puts its calls through the cache, the cost limit and the record."""

import pytest
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from persona_test import Persona, Question, dimension

# Fictional.
MARA = Persona("mara", "Mara Lind", "A baker who checks her stock before she promises anything.")


@tool
def stock(item: str) -> int:
    """How many of an item the bakery has left."""
    return {"rye": 3}.get(item, 0)


def baker(persona, model):
    chat = ChatOpenAI(base_url=model.base_url, api_key="unused", model=model.name).bind_tools([stock])

    def reply(messages):
        messages = [("system", persona.profile), *messages]
        while (answer := chat.invoke(messages)).tool_calls:
            messages += [answer, *map(stock.invoke, answer.tool_calls)]
        return answer.content

    return reply


@pytest.fixture
def make_agent():
    return baker


@dimension("mara.stock", question=[Question("rye", MARA, "Is there any rye left?")], max_failures=0)
def test_looks_before_she_answers(agent, question):
    agent.ask(question)
    assert ("stock", {"item": "rye"}) in agent.tool_calls
