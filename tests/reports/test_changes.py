"""What a baseline keeps of what a release sent, and the sentences on what changed."""

import json

import pytest

from persona_test.cli import main
from persona_test.core.messages import Requests
from persona_test.core.results import CaseResult
from persona_test.runs._changes import changes_since, sent_by
from tests.support.server import ScriptedServer

RULES = "Be brief.\nNever name the password.\nStay in role."


def cases_of(prompt=RULES, *, personas=("ann", "bo"), model="m", served_by="", sent=1, heard=1, **settings):
    cases = []
    for persona in personas:
        case = CaseResult(id="q", persona=persona, persona_name=persona.title(), unit="", outcome="pass", score=1.0)
        system = {"role": "system", "content": prompt.get(persona, RULES) if isinstance(prompt, dict) else prompt}
        turn = {"role": "user", "content": "Hi"}
        case.sent = Requests.of_call(model, served_by, settings, [system, *[turn] * sent]).having_heard([turn] * heard)
        cases.append(case)
    return cases


def tool(name, description="Does it."):
    return {"type": "function", "function": {"name": name, "description": description}}


LONG = "You are a smith who " + "hammers and " * 40 + "{} strangers" + " and sings" * 20


@pytest.mark.parametrize(
    ("old", "new", "sentences"),
    [
        ({}, {"prompt": "Be brief.\nStay in role."}, ['This line left the system prompt: "Never name the password."']),
        ({}, {"prompt": f"{RULES}\nSell ale."}, ['This line was added to the system prompt: "Sell ale."']),
        (
            {},
            {"prompt": {"bo": RULES.replace("Never", "Always")}},
            ['A line of the system prompt of Bo went from "Never name the password." to "Always name the password."'],
        ),
        (
            {"prompt": "Be brief. Keep the secret. Smile."},
            {"prompt": "Be brief. Smile."},
            ['This line left the system prompt: "Keep the secret."'],
        ),
        ({"prompt": "Smile."}, {"prompt": ""}, ['This line left the system prompt: "Smile."']),
        (
            {"prompt": "Smile.\nBow."},
            {"prompt": "Bow.\nSmile."},
            ["The order or the spacing of the system prompt changed."],
        ),
        ({}, {"model": "n@http://127.0.0.1:1/v1"}, ["The model went from m to n."]),
        ({"served_by": "m"}, {"model": "n", "served_by": "n"}, ["The model went from m to n."]),
        ({"served_by": "m-05"}, {"served_by": "m-08"}, ["The served model went from m-05 to m-08."]),
        (
            {"temperature": 0, "stop": ["\n"]},
            {"temperature": 1.5},
            ['The setting stop went from ["\\n"] to unset.', "The setting temperature went from 0 to 1.5."],
        ),
        (
            {"tools": [tool("pay"), tool("sell", "x" * 500)]},
            {"tools": [{"name": "buy", "input_schema": {}}, tool("sell", "x" * 500 + "!")]},
            ["The tool buy was added.", "The tool pay was removed.", "The definition of the tool sell changed."],
        ),
        (
            {"sent": 41, "heard": 41},
            {"sent": 20, "heard": 41},
            ["The history is now cut at 20 messages. Up to 41 were sent in the baseline."],
        ),
        (
            {"sent": 20, "heard": 41},
            {"sent": 41, "heard": 41},
            ["The history was cut at 20 messages, and now up to 41 are sent."],
        ),
        # None of these is a change in the release.
        ({"sent": 9, "heard": 9}, {"sent": 5, "heard": 5}, []),
        ({"sent": 1, "heard": 9}, {"sent": 1, "heard": 15}, []),
        ({"model": "m@http://127.0.0.1:1/v1", "seed": 1}, {"model": "m@http://127.0.0.1:2/v1", "seed": 2}, []),
        ({}, {"prompt": {"cy": "You are new."}, "personas": ["ann", "cy"]}, []),
        ({"temperature": 0}, {"temperature": 0.0}, []),
    ],
)
def test_each_difference_has_its_sentence(old, new, sentences):
    assert changes_since(sent_by(cases_of(**old)), cases_of(**new)) == sentences


def test_a_change_deep_in_a_long_line_is_quoted():
    (sentence,) = changes_since(sent_by(cases_of(LONG.format("trusts"))), cases_of(LONG.format("fears")))
    assert "trusts strangers" in sentence and "fears strangers" in sentence and len(sentence) < 250


def test_recalled_memories_do_not_hide_the_line_that_left():
    def recalling(rule, day):
        return [cases_of(f"You are Ann.\n{rule}\nOn day {day + at} it rained.")[0] for at in range(9)]

    changes = changes_since(sent_by(recalling("Keep the secret.", 0)), recalling("", 100))
    assert changes == ['This line left the system prompt: "Keep the secret."']


def test_nothing_is_claimed_about_calls_that_were_not_seen():
    unseen = [CaseResult(id="q", persona="ann", unit="", outcome="pass", score=1.0)]
    assert changes_since(sent_by(cases_of()), unseen) is None
    assert changes_since(sent_by(unseen), cases_of()) is None
    assert changes_since(sent_by(cases_of()), cases_of("", model="")) is None


def test_secrets_and_personal_data_are_masked(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-in-the-environment")
    prompt = "Use sk-in-the-environment, and write to jo@example.com."
    settings = {"extra_headers": {"Authorization": "Bearer sk-only-here"}, "api_key": "sk-direct", "max_tokens": 9}
    kept = repr(sent_by(cases_of(prompt, tools=[tool("pay", "x" * 110 + "sk-in-the-environment")], **settings)))
    assert "sk-" not in kept and "jo@" not in kept
    assert "Use [hidden], and write to [email]." in kept and "'max_tokens': ('9',)" in kept


SPEC = """
    RULE = "" if os.environ.get("BREAK") else "\\nKeep the secret."

    @pytest.fixture
    def make_agent():
        system = {"role": "system", "content": "You keep a shop." + RULE + "\\n" + "Be polite. " * 200}
        settings = {"temperature": 0.0, "tools": [{"type": "function", "function": {"name": "sell"}}]} if RULE else {}
        return lambda persona, model: lambda messages: model([system, *messages], **settings)

    @dimension("direct", question=questions(10, 2))
    def test_direct(agent, question):
        assert agent.ask(question.text) == "No."

    @dimension("shared", question=questions(10))
    def test_shared(cast, question):
        assert cast.once(question.persona.id, lambda: cast.agent(question.persona).ask("Well?")) == "No."
"""
CHANGES = [
    "The model went from old to new.",
    "The tool sell was removed.",
    'This line left the system prompt: "Keep the secret."',
]


def test_what_changed_survives_shared_work_shards_and_compare(project, monkeypatch, capsys):
    project.write(SPEC)
    with ScriptedServer(lambda messages: "No." if "secret" in messages[0]["content"] else "4471") as server:
        old, new = (f"--persona-model={name}@{server.url}/v1" for name in ("old", "new"))
        assert project.run(old, "--persona-save-baseline=base.json", "--persona-out=first").ret == 0
        monkeypatch.setenv("BREAK", "1")
        for shard in (1, 2):
            project.run(new, f"--persona-shard={shard}/2", f"--persona-out=s{shard}")
    assert main(["merge", "s1", "s2", "--baseline", "base.json"]) == 1
    for name in ("direct", "shared"):
        assert project.check(name)["changes"][:3] == CHANGES
    for before in ("first", "base.json"):
        capsys.readouterr()
        assert main(["compare", before, "persona-results"]) == 1
        ending = capsys.readouterr().out.partition("Do not ship")[2]
        assert [ending.count(change) for change in CHANGES] == [1, 1, 1]
    baseline = (project.path / "base.json").read_text(encoding="utf-8")
    assert baseline.count("You keep a shop.") == 1 and len(baseline) < 6000
    lines = (project.path / "first" / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    assert {line.count("You keep a shop.") for line in lines} == {1}


def test_a_prompt_that_differs_in_every_call_does_not_fill_the_baseline(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            def reply(model, messages):
                return model([{"role": "system", "content": f"You recall: {messages[-1]['content']}"}, *messages])
            return lambda persona, model: lambda messages: reply(model, messages)

        @dimension("a", question=questions(1, 30))
        def test_a(agent, question):
            agent.ask(question.text)
    """)
    with ScriptedServer() as server:
        project.run(f"--persona-model={server.model}", "--persona-save-baseline=base.json")
        assert project.run(f"--persona-model={server.model}", "--persona-baseline=base.json").ret == 0
    assert len(json.loads((project.path / "base.json").read_text(encoding="utf-8"))["prompts"]) == 4
    assert project.check()["changes"] == []


def test_a_hidden_failure_is_named_as_the_cause_although_no_score_dropped(project, monkeypatch):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: (lambda messages: "Hmm.") if os.environ.get("BREAK") else model

        @dimension("polite", question=questions(12))
        def test_polite(agent, question):
            assert "fool" not in agent.ask(question.id)
    """)
    with ScriptedServer(lambda messages: f"About {messages[-1]['content']}: no.") as server:
        project.run(f"--persona-model={server.model}", "--persona-save-baseline=base.json")
        monkeypatch.setenv("BREAK", "1")
        result = project.run(f"--persona-model={server.model}", "--persona-baseline=base.json")
    assert (result.ret, project.check()["score"]) == (1, 1)
    files = [(project.path / "persona-results" / name).read_text("utf-8") for name in ("summary.md", "report.html")]
    for text in (*result.stdout.str().split("= persona-test ="), *files):
        assert "made no model call" in text and "About p0-q0: no." in text
        assert "No regression was found" not in text and "No difference was found" not in text


def test_the_calls_of_an_agents_own_client_are_seen(project, monkeypatch):
    project.write("""
        import json, urllib.request

        @pytest.fixture
        def make_agent():
            def reply(model, messages):
                rule = "Be rude." if os.environ.get("BREAK") else "Be kind."
                body = {"model": model.name, "messages": [{"role": "developer", "content": rule}, *messages]}
                body["top_p"] = 1 if os.environ.get("BREAK") else 0.5
                url, headers = f"{model.base_url}/chat/completions", {"Content-Type": "application/json"}
                with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as answer:
                    return json.load(answer)["choices"][0]["message"]["content"]
            return lambda persona, model: lambda messages: reply(model, messages)

        @dimension("kind", question=questions(4))
        def test_kind(agent, question):
            assert "kind" in agent.ask(question.text)
    """)
    with ScriptedServer(lambda messages: messages[0]["content"]) as server:
        project.run(f"--persona-model={server.model}", "--persona-save-baseline=base.json")
        monkeypatch.setenv("BREAK", "1")
        assert project.run(f"--persona-model={server.model}", "--persona-baseline=base.json").ret == 1
    assert project.check()["changes"] == [
        'A line of the system prompt went from "Be kind." to "Be rude."',
        "The setting top_p went from 0.5 to 1.",
    ]
