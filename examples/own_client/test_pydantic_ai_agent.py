"""An agent built with pydantic-ai. `model.base_url` puts its calls through the cache, the cost limit and the record."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from persona_test import Persona, Question, dimension

# Fictional.
MARA = Persona("mara", "Mara Lind", "A baker who checks her stock before she promises anything.")


def stock(item: str) -> int:
    """How many of an item the bakery has left."""
    return {"rye": 3}.get(item, 0)


class Baker:
    def __init__(self, persona, model):
        provider = OpenAIProvider(base_url=model.base_url, api_key="unused")
        chat = OpenAIChatModel(model.name, provider=provider)
        self.agent = Agent(chat, instructions=persona.profile, tools=[stock])
        self.messages = []

    async def ask(self, text):
        result = await self.agent.run(text, message_history=self.messages)
        self.messages = result.all_messages()
        return result.output


@pytest.fixture
def make_agent():
    return Baker


@dimension("mara.stock", question=[Question("rye", MARA, "Is there any rye left?")], max_failures=0)
def test_looks_before_she_answers(agent, question):
    agent.ask(question)
    assert ("stock", {"item": "rye"}) in agent.tool_calls
