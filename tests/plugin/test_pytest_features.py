import shlex
import sys
from xml.etree import ElementTree

import pytest

from tests.support.server import ScriptedServer

TWO_CHECKS = """
    @dimension("bad", question=questions(20), at_least=0.5)
    def test_bad(question):
        assert number(question) < 1

    @dimension("good", question=questions(20), at_least=0.5)
    def test_good(question):
        pass
"""


def test_selection_acts_on_gates(project):
    project.write(TWO_CHECKS)
    project.run("-k", "good").assert_outcomes(passed=1, deselected=1)
    assert project.summary()["passed"]
    project.run("-x").assert_outcomes(failed=1)
    assert not project.summary()["complete"]
    project.run("--lf").assert_outcomes(failed=1, passed=0)


def test_junit_has_one_test_per_gate_with_its_score(project):
    project.write(TWO_CHECKS)
    project.run("--junitxml=junit.xml")
    bad, good = ElementTree.parse(project.path / "junit.xml").iter("testcase")
    assert "under the threshold" in bad.find("failure").text
    assert good.find("failure") is None
    assert bad.find("properties/property[@name='score']").get("value") == "0.0500"


def test_fixtures_parametrize_and_classes_work_beside_it(project):
    project.write("""
        @pytest.fixture
        def some():
            return questions(4)

        class TestGroup:
            @pytest.mark.parametrize("limit", [1, 3])
            @dimension("a", question="some")
            def test_a(self, limit, question, tmp_path):
                assert number(question) < limit and tmp_path.is_dir()
    """)
    project.run().assert_outcomes(passed=2)
    assert [(entry["variant"], entry["score"]) for entry in project.summary()["dimensions"]] == [
        ("1", 0.25),
        ("3", 0.75),
    ]


def test_the_printed_command_reruns_one_case_as_a_plain_assert(project):
    project.write(TWO_CHECKS)
    result = project.run("--persona-seed=3")
    result.stdout.fnmatch_lines(["Worst personas: p1 0.00*", "Failures by cause:", "* cases: assert … < …*"])
    record = project.summary()
    command = next(line for line in result.outlines if "--persona-case" in line)
    assert "--persona-seed=3" in command
    rerun = project.run(*shlex.split(command)[1:])
    rerun.assert_outcomes(failed=1)
    rerun.stdout.fnmatch_lines([">*assert number(question) < 1", "E*assert 1 < 1"])
    assert project.summary() == record
    assert project.run("--persona-case=p0-*").ret == 0
    assert project.run("--persona-case=nobody").ret == 1


def test_pdb_stops_in_the_body(project):
    project.write(TWO_CHECKS)
    command = [sys.executable, "-m", "pytest", "-k", "bad", "--persona-case", "p7-q0", "--pdb"]
    project.pytester.run(*command, stdin=b"p question.id * 2\nq\n").stdout.fnmatch_lines(["*p7-q0p7-q0*"])


def test_several_models_are_shown_side_by_side(project):
    project.write("""
        @dimension("a", question=questions(40))
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)

    def faithful(messages):
        return "coffee" if int(messages[0]["content"].split("Profile ")[1].split(".")[0]) % 2 else "tea"

    with ScriptedServer(lambda messages: "tea") as first, ScriptedServer(faithful) as second:
        result = project.run("--persona-model", first.model, "--persona-model", second.model)
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["a *1.000*0.500*+0.500*"])
    (comparison,) = project.summary()["comparisons"]
    assert (comparison["model"], comparison["change"], comparison["paired"]) == (second.model, 0.5, 40)
    assert 0 < comparison["low"] < 0.5


def test_a_second_run_is_served_from_the_cache(project):
    project.write("""
        @dimension("a", question=questions(6))
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)
    with ScriptedServer(lambda messages: "tea") as server:
        project.pytester.makeini(f"[pytest]\npersona_model = {server.model}#v1\npersona_out = record")
        project.run()
        project.run().stdout.fnmatch_lines(["Calls: 0 made, 6 cached (the oldest is * old)*"])
    replayed = ["*tested nothing new*", "Calls: 0 made, 6 cached*"]
    project.run("--persona-cache=replay").stdout.fnmatch_lines(replayed)
    assert project.cases("record")[0]["transcript"][0]["reply"] == "tea"


def test_hooks_add_a_back_end_and_observe_results(project):
    project.pytester.makeconftest("""
        from persona_test.models import Backend, Reply

        class Tea(Backend):
            identity = {"name": "tea"}
            def generate(self, request):
                return Reply(text="tea")

        seen = []

        def pytest_persona_backend(name):
            return Tea() if name == "tea" else None

        def pytest_persona_case(case):
            seen.append(case["outcome"])

        def pytest_persona_check(check):
            seen.append(check["verdict"])

        def pytest_persona_summary(summary):
            print("\\nSEEN", *sorted(seen), summary["calls"]["made"])
    """)
    project.write("""
        @dimension("a", question=questions(2))
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)
    project.run("--persona-model=tea").stdout.fnmatch_lines(["SEEN fail pass reported 2"])


def test_an_unrelated_run_notices_nothing(project):
    project.pytester.makepyfile("""
        import sys

        def test_unrelated():
            heavy = {"numpy", "scipy", "torch", "litellm", "diskcache", "urllib3", "persona_test.runs"}
            assert not heavy & set(sys.modules)
    """)
    result = project.pytester.runpytest_subprocess("-q", "-p", "no:cacheprovider")
    result.assert_outcomes(passed=1)
    assert "persona" not in result.stdout.str()
    assert not [path for path in project.path.iterdir() if "persona" in path.name]


def test_any_name_prints_on_a_narrow_console_and_stays_whole(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    project.write("""
        @dimension("a", question=[Question("q", Persona("Zoë 李 🙂", "Zoë 李 🙂", ""), "?")], at_least=0.5)
        def test_a(question):
            pytest.fail("\\x1b[2Jcleared \\ud800")
    """)
    process = project.pytester.popen([sys.executable, "-m", "pytest"], stdin=None)
    output, _ = process.communicate()
    assert process.returncode == 1
    assert b"\\u674e" in output
    assert b"\x1b[2J" not in output
    assert project.cases()[0]["persona_name"] == "Zoë 李 🙂"


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan"])
def test_looking_at_the_tests_leaves_the_record_alone(project, option):
    project.write(TWO_CHECKS)
    assert project.run(option).ret == 0
    assert not (project.path / "persona-results").exists()


def test_long_work_prints_plain_lines_in_a_log(project):
    project.write("""
        import time
        from persona_test.reports import _progress
        _progress.LINE_EVERY_SECONDS = 0.05

        @dimension("slow", question=questions(2))
        def test_a(question):
            time.sleep(1)
    """)
    project.run_apart().stdout.fnmatch_lines(["slow: 0/2 cases, * s", "slow: 1.000 * reported"])


def test_the_step_summary_gets_the_table(project, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    project.write(TWO_CHECKS)
    project.run()
    assert "good" in (project.path / "step.md").read_text(encoding="utf-8")
