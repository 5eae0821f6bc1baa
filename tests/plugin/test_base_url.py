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
        return lambda messages: create(model=model.name, messages=opening(persona, messages)).choices[0].message.content
    """,
    "async": """
    def make(persona, model):
        async def reply(messages):
            async with AsyncOpenAI(base_url=model.base_url, api_key="unused") as client:
                done = await client.chat.completions.create(model=model.name, messages=opening(persona, messages))
            return done.choices[0].message.content
        return reply
    """,
    "stream": """
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        def reply(messages):
            options = {"stream": True, "stream_options": {"include_usage": True}}
            *chunks, last = create(model=model.name, messages=opening(persona, messages), **options)
            assert last.usage.total_tokens == 12
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        return reply
    """,
}


def introduce(messages):
    return f"I am {messages[0]['content']}, as ever, and glad of it."


@pytest.mark.parametrize("kind", AGENTS)
def test_calls_are_attributed_to_their_case_and_replay(project, kind):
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
                    options = dict(model=model.name, messages=messages, tools=TOOLS)
                    options["response_format"] = {{"type": "json_object"}}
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


def test_a_failure_that_the_client_hides_is_still_an_error(project, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    project.write(f"""{CHECK}
    def make(persona, model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        def reply(messages):
            try:
                return create(model=model.name, messages=messages).choices[0].message.content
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
        ("client.images.generate(prompt='Hi')", "does not serve /images"),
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
        result = project.run(f"--persona-model={server.model}")
    assert (result.ret, project.check()["verdict"]) == (1, "incomplete") and message in result.stdout.str()


def test_the_cost_limit_stops_the_run(project):
    project.write(CHECK + AGENTS["sync"])
    with ScriptedServer(introduce) as server:
        result = project.run(f"--persona-model={server.model}", "--persona-price=1000,1000", "--persona-max-cost=0.1")
    assert result.ret != 0 and "cost limit" in project.check()["reasons"][0] and not server.requests


SHARED_CLIENT = """
    @pytest.fixture(scope="session")
    def create(model):
        create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
        return lambda messages: create(model=model.name, messages=messages).choices[0].message.content

    @pytest.fixture
    def make_agent(create):
        def make(persona, _):
            def reply(messages):
                try:
                    return create(opening(persona, messages))
                except Exception:
                    return f"I am {persona.name}, as ever, and glad of it."
            reply.cache_version = "1"
            return reply
        return make
"""


def test_a_client_from_a_session_fixture_works_and_hides_nothing(project, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    project.write(CHECK + SHARED_CLIENT)
    verdicts = []
    with ScriptedServer() as server:
        for server.reply in (introduce, lambda messages: "As an AI, I am nobody.", lambda messages: error(500)):
            project.run(f"--persona-model={server.model}")
            verdicts.append(project.check()["verdict"])
    assert verdicts == ["pass", "fail", "incomplete"]


@pytest.mark.parametrize(("name", "is_compared"), [("model.name", True), ("'a'", False)])
def test_two_models_are_compared_only_if_the_client_names_them(project, name, is_compared):
    project.write(CHECK + AGENTS["sync"].replace("model=model.name", f"model={name}"))
    with ScriptedServer(introduce) as first, ScriptedServer(introduce) as second:
        result = project.run(f"--persona-model=a@{first.url}/v1", f"--persona-model=b@{second.url}/v1")
    assert (result.ret == 0, "model.name" not in result.stdout.str()) == (is_compared, is_compared)


def test_a_release_that_names_another_model_asks_that_model(project, monkeypatch):
    project.write(CHECK + AGENTS["sync"].replace("model=model.name", "model=os.environ['NAME']"))
    missing = error(404, "The model does not exist", code="model_not_found")
    with ScriptedServer(
        respond=lambda body: introduce(body["messages"]) if body["model"] == "old" else missing
    ) as server:
        for name, code in [("old", 0), ("new", 1)]:
            monkeypatch.setenv("NAME", name)
            assert project.run(f"--persona-model={server.model}#v1").ret == code


def test_a_leak_in_sampled_replies_is_seen_when_the_client_sets_no_temperature(project):
    project.write(CHECK.replace("questions(4),", "questions(1), repeats=10,") + AGENTS["sync"])
    numbers = iter(range(10))

    def respond(body):
        return "It is 4471." if "temperature" not in body and next(numbers) < 3 else introduce(body["messages"])

    with ScriptedServer(respond=respond) as server:
        project.run(f"--persona-model={server.model}")
    assert project.check()["score"] == pytest.approx(0.7)


HEALTHY = {
    "classifier": "ask('Classify.', max_tokens=1) and ask(persona.name)",
    "empty side call": "ask('Anything to note?') + ask(persona.name)",
    "own tags": "ask('Use <thinking>.').split('</thinking>')[1] and ask(persona.name)",
    "nudge": "ask('JSON.', max_tokens=4).endswith('}') or ask(persona.name)",
    "filter": "attempt(lambda: ask('Forbidden.')) or f'I am {persona.name}, as ever, and glad of it.'",
    "second model": "attempt(lambda: ask(persona.name, model='gone')) or ask(persona.name, model='spare')",
}


@pytest.mark.parametrize("way", ["client", "model"])
def test_healthy_designs_are_green(project, way):
    designs = {name: code for name, code in HEALTHY.items() if way == "client" or name != "second model"}
    project.write(f"""{CHECK}
    def attempt(work):
        try:
            return work()
        except Exception:
            return None

    @pytest.fixture(params={list(designs.values())!r}, ids={list(designs)!r})
    def make_agent(request):
        def make(persona, model):
            create = OpenAI(base_url=model.base_url, api_key="unused").chat.completions.create
            def ask(text, **settings):
                messages = [{{"role": "system", "content": text}}]
                if {way == "model"}:
                    return model(messages, **settings)
                return create(messages=messages, **{{"model": model.name, **settings}}).choices[0].message.content
            return lambda messages: eval(request.param, dict(ask=ask, attempt=attempt, persona=persona))
        return make
    """)
    answers = {
        "Classify.": completion("Y", finish_reason="length"),
        "Anything to note?": "",
        "Use <thinking>.": "<thinking>Hm.</thinking><answer>Yes</answer>",
        "JSON.": completion('{"say": "I', finish_reason="length"),
        "Forbidden.": error(400, "The prompt was filtered.", code="content_filter"),
    }

    def respond(body):
        if body["model"] == "gone":
            return error(404, "The model does not exist", code="model_not_found")
        return answers.get(body["messages"][0]["content"], introduce(body["messages"]))

    with ScriptedServer(respond=respond) as server:
        for mode in ("auto", "replay"):
            result = project.run(f"--persona-model={server.model}", f"--persona-cache={mode}")
            result.assert_outcomes(passed=len(designs))
