import dataclasses
import datetime
import json
import re
from pathlib import Path

import numpy as np
import pytest

from persona_test.agents import Cast, agent_factory
from persona_test.cli import main
from persona_test.core.errors import InputError, ModelError
from persona_test.fidelity import experiments
from persona_test.fidelity.experiments import Experiment, _conditions, prompt_or_weights
from persona_test.judges import Judge
from persona_test.suites import Memory, Persona, Question, Suite
from tests.support.council import COUNCIL, asked, faithful, letter_of
from tests.support.scripted import scripted_model
from tests.support.server import ScriptedServer, error


def experiment_on(*kinds, suite=COUNCIL, judge=None):
    return Experiment(suite=suite, judge=judge or Judge(scripted_model()), kinds=kinds)


def cast(reply, agent="profile"):
    return Cast(agent_factory(agent), scripted_model(reply))


def wrong(messages):
    question = asked(messages)
    option = next(option for option in question.options if option != question.answer)
    return letter_of(option, messages) if "\nA. " in messages[-1]["content"] else "Potatoes."


def test_a_model_that_goes_by_the_name_loses_everything_without_it():
    by_name = cast(lambda m: faithful(m) if asked(m).persona.name in m[0]["content"] else wrong(m))
    named, anonymised = experiments.anonymise(experiment_on("decision"), by_name)
    assert (named.score, named.change, anonymised.score, anonymised.change) == (1, None, 0, -1)
    assert anonymised.change_high < 0


def test_the_name_leaves_the_profile_memories_context_question_and_options():
    king = Persona("k", "Angus S. King Jr.", "Angus King's state", memories=(Memory("King spoke on the Kingdom bill"),))
    options = ("I, Angus, agree", "No")
    question = Question("q", king, "Which bill, Senator King?", options, options[0], "debate", context="Mr. KING. Hi")
    player = cast(lambda messages: "I, [Person A], agree", "memory")
    rows = experiments.anonymise(experiment_on("debate", suite=Suite([king], [question])), player)
    sent = str(player.model.requests[-1].messages)
    assert not re.search(r"\b(king|angus)\b", sent, re.I)
    assert "Kingdom" in sent
    assert rows[1].score == 1


def test_context_comes_from_the_same_person_in_another_dimension_and_never_from_later():
    def helped_by_attitudes(messages):
        earlier = [asked([messages[0], turn]) for turn in messages[1:-1:2]]
        for other, turn in zip(earlier, messages[2:-1:2], strict=True):
            assert turn["content"] == other.answer
            assert other.kind not in ("debate", "decision")
            assert other.date is None or other.date < asked(messages).date
        return faithful(messages) if any(other.kind == "ideology" for other in earlier) else wrong(messages)

    rows = experiments.cross_dimension_context(experiment_on("debate"), cast(helped_by_attitudes), source=COUNCIL)
    assert {row.condition: row.change for row in rows if row.against} == {"after cognition": 0, "after attitude": 1}


def test_context_prefers_the_pair_that_matches():
    vote = next(question for question in COUNCIL.questions("decision") if "private firm" in question.text)
    others = [question for question in COUNCIL.questions("ideology") if question.persona == vote.persona]
    assert "private" in _conditions._history(vote, others, 1)[0]["content"]


class PotatoEmbedder:
    name = "potato"

    def embed(self, texts):
        return np.array([[0.6, 0.8] if "Potatoes" in text else [1, 0] for text in texts])


def test_free_text_is_scored_three_ways_and_the_judge_sees_both_orders():
    firsts = []

    class Ranker:
        def weigh(self, reference, question, texts, context):
            firsts.append(reference in texts[0])
            return {text: float(reference in text) for text in texts}

    casts = {"bad": cast(wrong), "good": cast(faithful)}
    rows = experiments.free_text(experiment_on("opinion", judge=Ranker()), casts, PotatoEmbedder())
    assert {row.measure: row.change for row in rows if row.against} == pytest.approx(
        {"opinion: multiple choice": 1, "opinion: similarity": 0.4, "opinion: judge's rank": 1}
    )
    assert set(firsts) == {True, False}


def test_a_judge_ranks_all_contenders_and_equal_replies_tie():
    def longest(messages):
        options = re.findall(r"^([A-Z])\. (z+)$", messages[-1]["content"], re.M)
        return json.dumps({"choice": max(options, key=lambda option: option[1])[0]})

    replies = {"a": "zz", "b": "z", "c": "zzz", "d": "zz"}
    standings = _conditions._standings(
        experiment_on(judge=Judge(scripted_model(longest))), COUNCIL.questions()[0], replies
    )
    assert standings == {"a": 0.5, "b": 0, "c": 1, "d": 0.5}


def test_the_weights_get_the_same_memories_as_the_prompt():
    late = Memory("I voted to build a flood wall with borrowed money.", datetime.date(2025, 3, 1))
    personas = {p.id: dataclasses.replace(p, memories=(*p.memories, late)) for p in COUNCIL.personas}
    questions = [dataclasses.replace(q, persona=personas[q.persona.id]) for q in COUNCIL.questions("decision")]
    model, learnt = scripted_model(wrong), []

    def train(dialogues):
        learnt.extend(dialogues)
        return scripted_model(faithful)

    writer = scripted_model(lambda messages: '"What happened?" is my question.')
    rows = prompt_or_weights(experiment_on("decision", suite=Suite(personas.values(), questions)), model, writer, train)
    prompted = {
        text for r in model.requests for text in re.findall(r"^- [\d-]+: (.*)", r.messages[-1]["content"], re.M)
    }
    assert {answer["content"] for _, _, answer in learnt} == prompted
    assert prompted
    assert late.text not in prompted
    assert {question["content"] for _, question, _ in learnt} == {"What happened?"}
    assert [(row.condition, row.change) for row in rows[1:]] == [("memory trained in", 1), ("no memory", 0)]


def test_an_error_or_nothing_to_measure_gives_no_table():
    def down(messages):
        raise ModelError("down")

    with pytest.raises(ModelError):
        experiments.anonymise(experiment_on("decision"), cast(down))
    with pytest.raises(InputError, match="Nothing to measure"):
        experiments.free_text(experiment_on("decision"), {"a": cast(wrong), "b": cast(wrong)}, PotatoEmbedder())


def test_the_command_compares_agents_and_replays(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(lambda m: faithful(m) if "remember" in m[-1]["content"] else wrong(m)) as server:
        command = ["experiment", "agents", "--model", server.model, "--kind", "decision", "--per-persona", "1"]
        assert main(command) == 0
    assert main([*command, "--cache", "replay"]) == 0
    result = json.loads((tmp_path / "persona-experiments" / "agents.json").read_text())
    assert [(row["condition"], row["cases"], row["change"]) for row in result["rows"]] == [
        ("profile", 6, None),
        ("memory", 6, 1),
    ]
    sample = json.loads((Path(__file__).parents[1] / "samples" / "v1" / "experiment.json").read_text())
    assert sample.keys() <= result.keys()
    assert sample["rows"][0].keys() <= result["rows"][0].keys()
    assert "0 calls made, 12 cached" in capsys.readouterr().out
    (tmp_path / "agents.json").write_text('{"agents": ["mine"]}')
    assert main([*command, "--cache", "replay", "--out", "."]) == 4
    assert "mine" in (tmp_path / "agents.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "status"), [(["lora"], 4), (["anonymise", "--agent=cot", "--agent=bdi"], 4), (["context"], 1)]
)
def test_the_command_fails_without_a_result(tmp_path, monkeypatch, arguments, status):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(lambda messages: error(401)) as server:
        assert main(["experiment", *arguments, "--model", server.model]) == status
    assert not (tmp_path / "persona-experiments").exists()
