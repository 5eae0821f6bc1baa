"""Real SDKs with their defaults, through `model.base_url`, on every route."""

import asyncio

import agents
import anthropic
import openai
import pydantic_ai
import pytest
from langchain_openai import ChatOpenAI

from persona_test.core.context import CaseContext
from persona_test.core.events import Call
from persona_test.models import ModelPool, Reply
from tests.support.scripted import ScriptedBackend, pool_of
from tests.support.server import ScriptedServer, completion, error

TEXT = "Good day to you."
HI = [{"role": "user", "content": "Hi"}]
# The Agents SDK would upload its traces to OpenAI.
agents.set_tracing_disabled(True)


def openai_agent(model, **options):
    client = openai.AsyncOpenAI(base_url=model.base_url, api_key="unused")
    return agents.Agent("Ann", instructions="Be Ann.", model=agents.OpenAIResponsesModel(model.name, client), **options)


def agents_sdk(model):
    return asyncio.run(agents.Runner.run(openai_agent(model), "Hi")).final_output


def agents_sdk_stream(model):
    async def run():
        result = agents.Runner.run_streamed(openai_agent(model), "Hi")
        events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
        assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == TEXT
        return result.final_output

    return asyncio.run(run())


def pydantic(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", model.base_url)
        patch.setenv("OPENAI_API_KEY", "unused")
        agent = pydantic_ai.Agent(f"openai:{model.name}", instructions="Be Ann.")
    return asyncio.run(agent.run("Hi")).output


def langchain(model):
    return ChatOpenAI(model=model.name, base_url=model.base_url, api_key="unused").invoke("Hi").text


def langchain_stream(model):
    chat = ChatOpenAI(model=model.name, base_url=model.base_url, api_key="unused")
    return "".join(piece.text for piece in chat.stream("Hi"))


def anthropic_sdk(model):
    client = anthropic.Anthropic(base_url=model.base_url, api_key="unused")
    return client.messages.create(model=model.name, max_tokens=64, system="Be Ann.", messages=HI).content[0].text


def anthropic_sdk_stream(model):
    client = anthropic.Anthropic(base_url=model.base_url, api_key="unused")
    with client.messages.stream(model=model.name, max_tokens=64, messages=HI) as stream:
        return stream.get_final_text()


SDKS = [agents_sdk, agents_sdk_stream, pydantic, langchain, langchain_stream, anthropic_sdk, anthropic_sdk_stream]


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer(lambda messages: TEXT) as server:
        for provider, address in [("OPENAI", f"{server.url}/v1"), ("ANTHROPIC", server.url), ("DEEPSEEK", server.url)]:
            for variable in ("BASE_URL", "API_BASE"):
                monkeypatch.setenv(f"{provider}_{variable}", address)
            monkeypatch.setenv(f"{provider}_API_KEY", "sk-loopback-0123456789")
        for variable in ("ANTHROPIC_AUTH_TOKEN", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
            monkeypatch.delenv(variable, raising=False)
        yield server


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("route", ["server", "plugin", "openai/gpt-5-mini", "anthropic/claude-haiku-4-5"])
def test_an_sdk_is_answered_recorded_and_replayed(server, tmp_path, sdk, route):
    backend = ScriptedBackend(lambda messages: TEXT)
    for mode in ("auto", "replay"):
        options = {"cache_dir": tmp_path, "cache_mode": mode}
        with pool_of(backend, **options) if route == "plugin" else ModelPool(**options) as pool:
            model = pool.model(server.model if route == "server" else route).bound_to(CaseContext())
            assert sdk(model) == TEXT
            assert [(type(event), event.reply) for event in model.case.events] == [(Call, TEXT)]
            assert pool.has_asked(model.name)
            assert bool(pool.usage()["cost"]) == ("/" in route and mode == "auto")
    assert len(server.requests) + len(backend.requests) == 1
    assert not any("temperature" in request for request in server.requests)


def test_a_translated_tool_loop_runs_and_replays(tmp_path):
    @agents.function_tool
    def price(item: str) -> str:
        """The price of an item."""
        return f"{item}: 3 coins"

    def reply(messages):
        call = {"id": "c1", "type": "function", "function": {"name": "price", "arguments": '{"item": "rye"}'}}
        return messages[-1]["content"] if messages[-1]["role"] == "tool" else Reply(text="", tool_calls=(call,))

    for mode in ("auto", "replay"):
        with pool_of(ScriptedBackend(reply), cache_dir=tmp_path, cache_mode=mode) as pool:
            agent = openai_agent(pool.model("m"), tools=[price])
            assert asyncio.run(agents.Runner.run(agent, "Rye?")).final_output == "rye: 3 coins"


@pytest.mark.parametrize("name", ["openai/gpt-4o-mini", "deepseek/deepseek-chat"])
def test_a_provider_gets_the_request_unchanged_with_any_of_its_models(server, name):
    history = [*HI, {"role": "assistant", "content": "", "reasoning_content": "Hm."}, *HI]
    server.reply = lambda messages: completion("Yes", reasoning_content="Well.")
    with ModelPool(cache_mode="off") as pool:
        create = openai.OpenAI(base_url=pool.model(name).base_url, api_key="unused").chat.completions.create
        replies = [create(model=each, messages=history).choices[0].message for each in (name, "spare")]
    assert [reply.reasoning_content for reply in replies] == ["Well.", "Well."]
    assert server.requests == [{"model": each, "messages": history} for each in (name.partition("/")[2], "spare")]


def test_a_providers_rejection_reaches_a_client_of_another_api(server):
    server.reply = lambda messages: error(400, "Odd prompt")
    with ModelPool(cache_mode="off") as pool, pytest.raises(openai.BadRequestError, match="Odd prompt"):
        langchain(pool.model("anthropic/claude-haiku-4-5"))


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_local_model_serves_each_api(tmp_path, api):
    from tests.support.tiny_models import Reference, save_model

    expected = Reference(save_model(tmp_path)).write(HI, 16)
    with ModelPool(cache_mode="off") as pool:
        model = pool.model(f"hf:{tmp_path},device=cpu")
        client, options = openai.OpenAI(base_url=model.base_url, api_key="unused"), {"model": model.name}
        if api == "chat":
            done = client.chat.completions.create(**options, messages=HI, max_tokens=16, temperature=0)
            text = done.choices[0].message.content
        elif api == "responses":
            text = client.responses.create(**options, input="Hi", max_output_tokens=16, temperature=0).output_text
        else:
            messages = anthropic.Anthropic(base_url=model.base_url, api_key="unused").messages
            text = messages.create(**options, messages=HI, max_tokens=16, extra_body={"temperature": 0}).content[0].text
    assert text == expected
