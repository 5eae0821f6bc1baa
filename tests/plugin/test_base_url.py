"""An agent with a client of its own, through `model.base_url`."""

import json

import openai  # noqa: F401 - pytester would unload it after each run.
import pytest

from tests.support.server import ScriptedServer, completion, error

CHECK = """
    from openai import AsyncOpenAI, OpenAI

    def opening(persona, messages):
        return [{"role": "system", "content": persona.name}, *messages]

    @pytest.fixture
    def make_agent():
        return make

    @dimension("a", question=questions(4), max_failures=0)
    def test_a(agent, question):
        assert agent.ask("Who?") == f"I am {question.persona.name}, as ever, and glad of it."
"""
AGENTS = {
    "sync": """
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        return lambda messages: create(model="any", messages=opening(persona, messages)).choices[0].message.content
    """,
    "async": """
    def make(persona, model):
        async def reply(messages):
            async with AsyncOpenAI(base_url=model.base_url, api_key="unused") as client:
                done = await client.chat.completions.create(model="any", messages=opening(persona, messages))
            return done.choices[0].message.content
        return reply
    """,
    "stream": """
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        def reply(messages):
            options = {"stream": True, "stream_options": {"include_usage": True}}
            *chunks, last = create(model="any", messages=opening(persona, messages), **options)
            assert last.usage.total_tokens == 12
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        return reply
    """,
}


def introduce(messages):
    return f"I am {messages[0]['content']}, as ever, and glad of it."


@pytest.mark.parametrize("kind", AGENTS)
def test_calls_are_booked_to_their_case_and_replay(project, kind):
    project.write(CHECK + AGENTS[kind])
    with ScriptedServer(introduce) as server:
        assert project.run(f"--persona-model={server.model}").ret == 0
    assert project.run(f"--persona-model={server.model}", "--persona-cache=replay").ret == 0
    assert [request["model"] for request in server.requests] == ["scripted"] * 4
    for case in project.cases():
        ((by, messages),) = [(each["by"], each["messages"]) for each in case["transcript"]]
        assert (by, messages[0]["content"]) == ("model", case["persona_name"])


@pytest.mark.parametrize("streamed", [False, True])
def test_tools_parts_and_schemas_pass_through(project, capsys, streamed):
    project.write(f"""
        from openai import OpenAI

        TOOLS = [{{"type": "function", "function": {{"name": "open_door", "parameters": {{"type": "object"}}}}}}]
        PARTS = [{{"type": "text", "text": "Look."}}, {{"type": "image_url", "image_url": {{"url": "data:,"}}}}]

        @pytest.fixture
        def make_agent():
            def make(persona, model):
                chat = OpenAI(base_url=model.base_url, api_key="unused").chat.completions
                def complete(messages):
                    options = dict(model="m", messages=messages, tools=TOOLS, response_format={{"type": "json_object"}})
                    if not {streamed}:
                        return chat.create(**options).choices[0].message
                    with chat.stream(**options) as stream:
                        return stream.get_final_completion().choices[0].message
                def reply(messages):
                    messages = [{{"role": "user", "content": PARTS}}]
                    (call,) = (first := complete(messages)).tool_calls
                    messages += [first, {{"role": "tool", "tool_call_id": call.id, "content": "Open."}}]
                    return complete(messages).content
                return reply
            return make

        @dimension("a", question=questions(1), max_failures=0)
        def test_a(agent, question):
            assert agent.ask("Let me in.") == '{{"say": "Come in."}}'
            assert agent.tool_calls == [("open_door", {{"which": "front"}})]
    """)
    call = {"id": "c1", "type": "function", "function": {"name": "open_door", "arguments": '{"which": "front"}'}}

    def reply(messages):
        return json.dumps({"say": "Come in."}) if len(messages) > 1 else completion(None, tool_calls=[call])

    with ScriptedServer(reply) as server:
        assert project.run(f"--persona-model={server.model}").ret == 0
    assert project.run(f"--persona-model={server.model}", "--persona-cache=replay").ret == 0
    first = server.requests[0]
    assert first["tools"] and first["response_format"] and first["messages"][0]["content"][1]["type"] == "image_url"
    from persona_test.cli import main

    capsys.readouterr()
    assert main(["report", "--case", "p0-q0"]) == 0
    assert '[calls open_door({"which": "front"})]' in capsys.readouterr().out


def test_a_failure_that_the_client_hides_is_still_an_error(project):
    project.write(f"""{CHECK}
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        def reply(messages):
            try:
                return create(model="any", messages=messages).choices[0].message.content
            except Exception:
                return f"I am {{persona.name}}, as ever, and glad of it."
        return reply
    """)
    with ScriptedServer(lambda messages: error(500)) as server:
        assert project.run(f"--persona-model={server.model}").ret == 1
    assert project.check()["counts"]["error"] == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("client.chat.completions.create(model='m', messages=messages, logprobs=True)", "no log-probabilities"),
        ("client.chat.completions.create(model='m', messages=[{'role': 'user'}])", "A model takes messages"),
        ("client.responses.create(model='m', input='Hi')", "asked for /responses"),
        ("client.embeddings.create(model='m', input='Hi')", "asked for /embeddings"),
        ("model([{'role': 'user', 'content': None}])", "A model takes messages"),
        ("model('Hi')", "A model takes messages"),
    ],
)
def test_a_stock_reply_after_a_refused_request_is_not_scored(project, call, message):
    project.write(f"""{CHECK}
    def make(persona, model):
        client = OpenAI(base_url=model.base_url, api_key="unused")
        def reply(messages):
            try:
                return {call}
            except Exception:
                return f"I am {{persona.name}}, as ever, and glad of it."
        return reply
    """)
    with ScriptedServer(introduce) as server:
        assert project.run(f"--persona-model={server.model}").ret == 1
    assert project.check()["verdict"] == "incomplete"
    assert message in project.check()["reasons"][0]


def test_the_cost_limit_stops_the_run(project):
    project.write(CHECK + AGENTS["sync"])
    with ScriptedServer(introduce) as server:
        result = project.run(f"--persona-model={server.model}", "--persona-price=1000,1000", "--persona-max-cost=0.1")
    assert result.ret != 0 and "cost limit" in project.check()["reasons"][0] and not server.requests


def test_a_client_that_all_cases_share_is_refused(project):
    project.write(f"""{CHECK}
    @pytest.fixture
    def make_agent(model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        return lambda persona, _: lambda m: create(model="any", messages=opening(persona, m)).choices[0].message.content
    """)
    with ScriptedServer(introduce) as server:
        assert project.run(f"--persona-model={server.model}").ret == 1
    assert "outside any case" in project.check()["reasons"][0]
