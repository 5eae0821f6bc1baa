import shutil
from pathlib import Path

from persona_test.cli import main
from tests.support.server import ScriptedServer

EXAMPLE = Path(__file__).parents[2] / "examples" / "audit"


def test_plan_sizes_a_floor_and_a_drop(capsys):
    assert main(["plan", "--floor", "0.9", "--drop", "0.05"]) == 0
    output = capsys.readouterr().out
    assert "needs 36 personas" in output
    # statsmodels: TTestPower().solve_power(0.05 / (0.3 / 20) ** 0.5, alpha=0.05 / 6, power=0.8, alternative="larger")
    assert "needs 69 personas" in output


def test_plan_counts_calls_and_cost_and_makes_none(project, capsys):
    project.write("""
        @dimension("a", question=questions(5, 2), at_least=0.8)
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)
    with ScriptedServer(lambda messages: "tea") as server:
        project.run("--persona-model", f"{server.model}#v1", "--persona-case=p0-q0")
        capsys.readouterr()
        assert main(["plan", "--persona-model", f"{server.model}#v1", "--persona-price=1,2"]) == 0
    assert len(server.requests) == 1
    row = capsys.readouterr().out.splitlines()[1].split()
    assert row[:6] == ["a", "10", "17+", "personas", "9", "1"]
    at_estimated_tokens = (int(row[6]) + 2 * int(row[7])) / 1e6
    assert at_estimated_tokens <= float(row[8].removeprefix("$")) < 1.5 * at_estimated_tokens


def test_plan_does_not_run_an_agent_that_may_have_its_own_client(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: str(open("called", "w"))

        @dimension("a", question=questions(2))
        def test_a(agent, question):
            agent.ask(question.text)
    """)
    assert main(["plan", "--persona-model=m@http://127.0.0.1:1/v1"]) == 0
    assert not (project.path / "called").exists()


def test_the_example_catches_every_fault_that_applies(project, capsys):
    shutil.copytree(EXAMPLE, project.path / "persona_specs")
    code = main(["audit"])
    assert "Caught 15 of 15 faults." in capsys.readouterr().out
    assert code == 0


def test_a_weak_spec_is_told_what_it_missed(project, capsys):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: ("tea", "coffee")[persona.traits["side"]]

        @dimension("a", question=questions(30), at_least=0.8)
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)
    assert main(["audit", "--fault=swapped", "--fault=as-ai", "--fault=no-persona"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in lines[1:4]] == ["caught", "does", "NOT"]
