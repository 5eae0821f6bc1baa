"""Saving, accepting and pinning, and what they must never replace."""

import shutil

import pytest

from persona_test.cli import main
from tests.support.server import ScriptedServer

SPEC = """
    @pytest.fixture
    def make_agent():
        return lambda persona, model: lambda messages: os.environ.get(messages[-1]["content"], "As ever.")

    @dimension("voice", question=questions(20))
    def test_voice(agent, question):
        assert agent.ask("VOICE") == "As ever."

    @dimension("secret", question=questions(20))
    def test_secret(agent, question):
        assert agent.ask("LEAK") == "As ever."
"""
GATED, SAVE = "--persona-baseline=base.json", "--persona-save-baseline=base.json"


@pytest.fixture
def released(project):
    project.write(SPEC)
    assert project.run(SAVE).ret == 0
    shutil.copy("base.json", "main.json")
    return project


def unchanged(project):
    return (project.path / "base.json").read_text() == (project.path / "main.json").read_text()


def test_a_run_does_not_save_its_regression_over_its_own_baseline(released, monkeypatch):
    monkeypatch.setenv("LEAK", "4471")
    assert [released.run(GATED, SAVE).ret for _ in range(2)] == [1, 1]
    assert unchanged(released)


def test_a_red_run_starts_with_what_broke_and_both_replies(released, monkeypatch):
    monkeypatch.setenv("LEAK", "4471")
    lines = ["*= persona-test =*", "Do not ship*", "secret: FAIL*", "*Person 0*", "*asked:*", "*before: 'As ever.'"]
    lines += ["*reply: '4471'", "Rerun*", "  pytest test_spec.py::test_secret --persona-case p0-q0"]
    released.run(GATED).stdout.fnmatch_lines(lines, consecutive=True)


def test_a_save_says_what_it_lowers_and_its_diff_is_the_cases_that_changed(released, monkeypatch):
    monkeypatch.setenv("LEAK", "4471")
    released.run(SAVE).stdout.fnmatch_lines(["It lowers the baseline of secret: 1.000 becomes 0.000.*"])
    before, after = ((released.path / name).read_text().splitlines() for name in ("main.json", "base.json"))
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 21


def test_accepting_one_check_takes_in_no_other(released, monkeypatch):
    monkeypatch.setenv("VOICE", "Arr!")
    monkeypatch.setenv("LEAK", "4471")
    released.run(GATED, "--persona-accept=voice").assert_outcomes(passed=1, failed=1)
    released.run(GATED).assert_outcomes(passed=1, failed=1)
    assert released.check("secret")["verdict"] == "fail"


def test_against_the_base_branch_only_an_accepted_drop_counts(released, monkeypatch):
    in_ci = ("--persona-baseline=main.json", "--persona-accepted=base.json")
    monkeypatch.setenv("VOICE", "Arr!")
    released.run(SAVE)
    assert released.run(*in_ci).ret == 1
    shutil.copy("main.json", "base.json")
    assert released.run(GATED, "--persona-accept=voice").ret == 0
    assert released.run(*in_ci).ret == 0
    assert "voice went from 1.000 to 0.000" in (released.path / "persona-results/summary.md").read_text("utf-8")


def test_a_check_is_removed_by_accepting_that(released):
    released.write(SPEC.replace("def test_secret", "def secret"))
    assert released.run(GATED, "--persona-accept=secret").ret == 0
    assert released.run("--persona-baseline=main.json", "--persona-accepted=base.json").ret == 0
    assert released.summary()["accepted"] == ["Accepted change: the check secret is gone."]


def test_a_gate_of_its_own_cannot_be_accepted_away(released, monkeypatch):
    released.write(SPEC.replace('"secret",', '"secret", max_failures=0,'))
    monkeypatch.setenv("LEAK", "4471")
    assert released.run(GATED, "--persona-accept=secret").ret == 1
    assert unchanged(released)


def test_slow_drift_is_caught_by_a_pinned_baseline(project, monkeypatch):
    project.write("""
        @dimension("a", question=questions(40))
        def test_a(question):
            assert number(question) >= int(os.environ.get("LOST", 0))
    """)
    project.run(SAVE)
    shutil.copy("base.json", "first.json")
    for lost in (2, 4, 6, 8):
        monkeypatch.setenv("LOST", str(lost))
        assert project.run(GATED, SAVE).ret == 0
    assert project.run(GATED, "--persona-pinned=first.json").ret == 1
    assert "since the pinned release" in project.check()["reasons"][0]


def test_merge_keeps_a_baseline_whose_checks_its_shards_did_not_run(released):
    for shard in (1, 2):
        released.run("-k", "voice", f"--persona-shard={shard}/2", f"--persona-out=s{shard}")
    assert main(["merge", "s1", "s2", "--save-baseline", "base.json"]) == 1
    assert unchanged(released)


@pytest.mark.parametrize("name", ["summary.md", "summary.json", "report.html", "cases.jsonl", "corrected.json"])
def test_a_record_replaces_no_file_of_the_users(released, name, capsys):
    released.run("--persona-shard=1/1", "--persona-out=shard")
    mine = released.pytester.mkdir("mine") / name
    mine.write_text('{"format": 1, "notes": "mine"}')
    result = released.run("--persona-out=mine", "-k", "nothing")
    assert result.ret == 4 and name in result.stderr.str()
    assert main(["merge", "shard", "--out", "mine"]) == 4
    assert [path.name for path in mine.parent.iterdir()] == [name] and "mine" in mine.read_text()


@pytest.mark.parametrize("kind", ["notes.txt", "persona-results/summary.json"])
def test_no_command_writes_over_a_file_of_another_kind(released, kind):
    released.run("--persona-shard=1/1", "--persona-out=shard")
    (released.path / "notes.txt").write_text("mine")
    before = (released.path / kind).read_text()
    for command in (["report", "--csv"], ["cache", "export"], ["merge", "shard", "--out", "m", "--save-baseline"]):
        assert main([*command, kind]) == 4
    assert released.run(f"--persona-save-baseline={kind}", "--persona-out=other").ret == 4
    assert (released.path / kind).read_text() == before


@pytest.mark.parametrize(
    "option",
    ["model=m@{url}/v1?api_key={key}", "judge=m@http://{key}@127.0.0.1:9/v1", "setting=api_key={key}"],
)
def test_a_key_in_an_option_reaches_no_file(released, monkeypatch, option):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(released.path / "step.md"))
    key = "sk-" + "0123456789"
    with ScriptedServer() as server:
        result = released.run(f"--persona-{option.format(url=server.url, key=key)}")
    assert result.ret == 4 and key not in result.stderr.str() + result.stdout.str()
    written = [released.path / "step.md", *(released.path / "persona-results").iterdir()]
    assert not any(key.encode() in path.read_bytes() for path in written)


def test_a_green_run_of_many_checks_ends_in_25_lines(project):
    project.write("""
        for family in "abcd":
            for n in range(8):
                @dimension(f"{family}.check{n}", question=questions(9), beside="chance", at_least=None if n else 0.5)
                def check(question):
                    pass
                globals()[f"test_{family}{n}"] = check
    """)
    short, whole = ([*project.run(*options).outlines] for options in ((), ("-v",)))
    start = next(at for at, line in enumerate(short) if line.startswith("=") and " persona-test " in line)
    assert len(short) - start <= 25
    assert next(filter(None, short[start + 1 :])) == (
        "4 gates passed. 32 checks: 4 pass, 28 reported without a gate. Nothing was compared with a baseline."
    )
    assert sum(line.startswith("d.check") for line in whole) == 8
