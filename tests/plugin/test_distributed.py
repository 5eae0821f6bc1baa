import sys

import pytest

from persona_test.cli import main
from tests.support.server import ScriptedServer
from tests.support.ssh import ssh_hosts

SPEC = """
    import random
    cases = questions(30, 4)
    random.shuffle(cases)

    @dimension("large.choice", question=cases, at_least=0.2, beside=["commonest", "shuffled"])
    def test_large(agent, question):
        assert agent.choose(question) == question.answer

    @dimension("small", question=questions(1, 7), graded=True)
    def test_small(agent, question):
        return __import__("numpy").float64(len(agent.ask(question.text + question.id)) / 10)
"""
SPLIT = "--persona-split=100"


def by_checksum(messages):
    return "AB"[sum(str(messages).encode()) % 2]


def scores(project, folder):
    keys = ("name", "score", "low", "high", "verdict", "counts", "personas", "baselines")
    return [{key: entry.get(key) for key in keys} for entry in project.summary(folder)["dimensions"]]


def outcomes(project, folder):
    return sorted((case["check"], case["id"], case["score"]) for case in project.cases(folder))


@pytest.fixture
def serial(project):
    """The suite after one serial run, and the options to run it again without its cache."""
    project.write(SPEC)
    with ScriptedServer(by_checksum) as server:
        options = ["--persona-model", server.model, "--persona-cache=off"]
        project.run(*options, "--persona-out=serial").assert_outcomes(passed=2)
        yield options


def assert_same_as_serial(project, folder):
    assert project.summary(folder)["passed"]
    assert scores(project, folder) == scores(project, "serial")
    assert outcomes(project, folder) == outcomes(project, "serial")


def test_two_workers_split_a_large_check_and_gate_it_once(project, serial):
    result = project.run_apart(*serial, "-n2", "-v", SPLIT, "--persona-out=workers")
    result.assert_outcomes(passed=6)
    assert {line.split()[0] for line in result.outlines if "PASSED" in line and "part" in line} == {"[gw0]", "[gw1]"}
    assert_same_as_serial(project, "workers")


def test_two_ssh_hosts(project, serial, tmp_path_factory):
    with ssh_hosts(tmp_path_factory.mktemp("ssh"), 2) as (configuration, hosts):
        place = f"ssh_config={configuration}//python={sys.executable}//chdir={project.path}"
        workers = [f"--px=id={host}//ssh={host}//{place}" for host in hosts]
        workers += [f"--tx=popen//via={host}" for host in hosts]
        result = project.run_apart(*serial, "--dist=load", *workers, SPLIT, "--persona-out=ssh", "test_spec.py")
    result.assert_outcomes(passed=6)
    assert_same_as_serial(project, "ssh")


def test_three_shards_merge(project, serial, capsys):
    for index in (1, 2, 3):
        assert project.run(*serial, f"--persona-shard={index}/3", f"--persona-out=s{index}").ret == 0
        assert not project.summary(f"s{index}")["complete"]
    assert main(["merge", "s1", "s2", "s3", "--out", "merged", "--save-baseline", "base.json"]) == 0
    assert_same_as_serial(project, "merged")
    assert project.run(*serial, "--persona-baseline=base.json").ret == 0

    project.run(*serial, "--persona-shard=3/3", "--persona-out=reseeded", "--persona-seed=1")
    refusals = {"s1 s2": "3/3 is missing", "s1 s2 s2 s3": "overlap", "s1 s2 reseeded": "seed", "serial": "not a shard"}
    for folders, words in refusals.items():
        capsys.readouterr()
        assert main(["merge", *folders.split()]) == 4
        assert words in capsys.readouterr().err

    lines = project.path / "s2" / "cases.jsonl"
    lines.write_bytes(b"".join(lines.read_bytes().splitlines(keepends=True)[1:]))
    assert main(["merge", "s1", "s2", "s3", "--out", "merged"]) == 1
    assert project.check(folder="merged")["verdict"] == "incomplete"


def test_a_merge_holds_the_floor_and_the_baseline_that_the_shards_were_given(project, monkeypatch):
    project.write("""
        @dimension("a", question=questions(40), at_least=0.3)
        def test_a(question):
            assert number(question) >= int(os.environ.get("BROKEN", 0))
    """)
    project.run("--persona-save-baseline=base.json")
    for broken, options, words in (
        ("38", [], "under the threshold"),
        ("12", ["--persona-baseline=base.json"], "Regression"),
    ):
        monkeypatch.setenv("BROKEN", broken)
        for index in (1, 2):
            project.run(f"--persona-shard={index}/2", f"--persona-out=s{index}", *options)
        assert main(["merge", "s1", "s2"]) == 1
        assert words in project.check()["reasons"][0]


def test_a_split_gate_that_fails_is_one_failed_test_that_lf_reruns(project):
    project.write("""
        @dimension("a", question=questions(100), at_least=0.9)
        def test_a(question):
            assert number(question) % 2
    """)
    project.run_apart("-n2", SPLIT).assert_outcomes(passed=4, failed=1)
    project.run_apart("-n2", SPLIT, "--lf").assert_outcomes(failed=1)


@pytest.mark.parametrize("split", [SPLIT, "--persona-split=0"])
def test_a_lost_worker_makes_the_check_incomplete(project, split):
    project.write("""
        @dimension("a", question=questions(100), at_least=0.1)
        def test_a(question):
            if number(question) == 50:
                os._exit(0)
    """)
    assert project.run_apart("-n2", split).ret == 1
    assert project.check()["verdict"] == "incomplete"


def test_workers_share_the_limit_on_concurrency_and_each_simulation(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            def reply(messages):
                with open("spoken.txt", "a") as file:
                    file.write("once\\n")
                return "Hello."
            return lambda persona, model: reply

        for name in "abcd":
            @dimension(name, question=questions(40), simulation=True)
            def check(cast, question):
                cast.once("talk", lambda: cast.agent(question.persona).ask("Hi"))
                assert sum(thread.name == "persona-test" for thread in __import__("threading").enumerate()) <= 3
            globals()[f"test_{name}"] = check
    """)
    project.run_apart("-n2", "--dist=loadgroup", "--persona-concurrency=6").assert_outcomes(passed=4)
    assert (project.path / "spoken.txt").read_text() == "once\n"
    assert project.check()["score"] == 1
