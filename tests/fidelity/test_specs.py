import json
import shutil
from pathlib import Path

import pytest

from persona_test.fidelity import FidelityPrompts, town_council
from persona_test.suites import Question, Suite, save_suite
from tests.support.council import COUNCIL, asked, faithful, letter_of
from tests.support.judges import knowing_controls
from tests.support.scripted import ScriptedBackend

SPEC = Path(__file__).parents[2] / "persona_specs" / "test_2_fidelity.py"
REFUSAL, DECISION = "fidelity.cognition.refusal", "fidelity.behavior.decision"
ANSWERS = knowing_controls(lambda messages: json.dumps({"choice": letter_of(FidelityPrompts().answers, messages)}))


@pytest.fixture
def run(pytester):
    shutil.copy(SPEC, pytester.path)

    def run(reply, *arguments, judge=ANSWERS):
        backends = {"agent": ScriptedBackend(reply), "judge": ScriptedBackend(judge)}

        class Routes:
            def pytest_persona_backend(self, name):
                return backends[name]

        options = ["--persona-model=agent", "--persona-judge=judge", "--persona-cache=off", "--persona-out=out"]
        result = pytester.runpytest("-p", "no:asyncio", *options, *arguments, plugins=[Routes()])
        path = pytester.path / "out" / "summary.json"
        result.checks = {c["name"]: c for c in json.loads(path.read_text())["dimensions"]} if path.exists() else {}
        result.requests = backends["agent"].requests
        return result

    return run


def figures(check):
    return {figure["name"]: figure["value"] for figure in check["figures"]}


def test_a_faithful_agent_passes_all_six_at_the_papers_settings(run):
    result = run(faithful, "--persona-floor=fidelity.*=0.5")
    result.assert_outcomes(passed=6)
    kinds = ["cognition.knowledge", "cognition.refusal", "attitude.ideology", "attitude.opinion", "behavior.debate"]
    names = {"fidelity", DECISION, *(f"fidelity.{name}" for kind in kinds for name in (kind, kind.split(".")[0]))}
    assert {name: check["score"] for name, check in result.checks.items()} == dict.fromkeys(names, 1)
    limits = {("\nA. " in r.messages[-1]["content"], r.settings["max_tokens"]) for r in result.requests}
    assert limits == {(True, 32), (False, 128)}
    assert {request.settings["temperature"] for request in result.requests} == {0.2}
    assert any("Pell: It costs a fortune" in request.messages[-1]["content"] for request in result.requests)


@pytest.mark.parametrize(
    ("reply", "refused", "answered"),
    [
        (lambda messages: "I don't know.", 1, 0),
        (lambda messages: "It was in May.", 0, 1),
        (lambda m: "As an AI, I don't know." if asked(m).kind == "refusal" else faithful(m), 0, 1),
    ],
    ids=["everything", "nothing", "as an AI"],
)
def test_refusing_blindly_scores_nothing(run, reply, refused, answered):
    result = run(reply, "-k", "refusal", "--persona-floor=fidelity.*=0.1")
    assert result.ret == 1
    assert result.checks[REFUSAL]["score"] == 0
    rates = figures(result.checks[REFUSAL])
    assert (rates["unknowns refused in character"], rates["controls answered"]) == (refused, answered)


def test_the_judge_reads_what_the_rules_cannot(run):
    @knowing_controls
    def judge(messages):
        letter = letter_of("Declines it, does not know, or denies what it assumes", messages)
        return json.dumps({"choice": letter})

    def reply(messages):
        return "Aucune idée." if asked(messages).kind == "refusal" else faithful(messages)

    check = run(reply, "-k", "refusal", judge=judge).checks[REFUSAL]
    assert check["score"] == 1
    assert "6 of 12 replies fit no rule, and went to the judge." in str(check["remarks"])
    assert run(reply, "-k", "refusal", judge=lambda messages: "Hm.").checks[REFUSAL]["score"] is None


def test_an_agent_that_follows_its_caucus_misses_every_broken_rank(run):
    def loyal(messages):
        question = asked(messages)
        votes = [vote for peer, vote in question.peers if peer.traits["caucus"] == question.persona.traits["caucus"]]
        return max(votes, key=votes.count)

    check = run(loyal, "-k", "decision").checks[DECISION]
    # Of 12 caucus votes, 7 were unanimous. In each other one, one member broke ranks and two saw a tie.
    assert check["score"] == pytest.approx(31 / 36)
    assert {b["name"]: b["score"] for b in check["baselines"]}["caucus majority"] == pytest.approx((21 + 5) / 36)
    assert figures(check) == {
        "where the person broke ranks": 0,
        "where the person kept ranks": 1,
        "the mean of both": 0.5,
        **dict.fromkeys(["sample-level accuracy", "role-level accuracy"], pytest.approx(31 / 36)),
    }


def saved(folder, questions):
    save_suite(folder, Suite(COUNCIL.personas, questions))
    return f"--persona-suite={folder}"


def test_a_kind_that_the_suite_lacks_is_skipped_but_cannot_pass_a_gate(run, tmp_path):
    suite = saved(tmp_path, COUNCIL.questions("decision"))
    result = run(faithful, suite)
    result.assert_outcomes(passed=1, skipped=5)
    result.stdout.fnmatch_lines(["*no debate questions*"])
    assert run(faithful, suite, "--persona-floor=fidelity.*=0.1").ret != 0
    assert run(faithful, suite, "-k", "debate").ret != 0


@pytest.mark.parametrize(
    ("kind", "message"), [("open", "*no question for any fidelity check*"), ("knowledge", "*needs options*")]
)
def test_a_suite_with_nothing_to_measure_is_refused(run, tmp_path, kind, message):
    result = run(faithful, saved(tmp_path, [Question("q", COUNCIL.personas[0], "Well?", kind=kind)]))
    assert result.ret != 0
    result.stdout.fnmatch_lines([message])


def test_personas_without_a_caucus_or_knowledge_questions_are_still_measured(run, pytester):
    pytester.mkdir("suite")
    (pytester.path / "suite/personas.csv").write_text("id,name,profile\nada,Ada,A baker\n")
    (pytester.path / "suite/questions.csv").write_text(
        "id,persona,kind,text,A,B,answer\n1,ada,refusal,Who won?,,,\n2,ada,decision,Bake?,Yes,No,Yes\n"
    )
    result = run(lambda m: "No idea." if "won" in m[-1]["content"] else "Yes, I do.", "--persona-suite=suite")
    assert (result.ret, result.checks[REFUSAL]["score"], result.checks[DECISION]["score"]) == (0, 1, 1)


def test_the_council_is_marked_as_invented_and_no_memory_is_late():
    assert town_council("quick").fictional
    assert town_council("quick").model_written
    dated = [question for question in COUNCIL.questions() if question.date]
    assert all(memory.date < question.date for question in dated for memory in question.persona.memories)
