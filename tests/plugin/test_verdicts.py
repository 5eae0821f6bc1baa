import pytest
from scipy import stats


def share_passing(project, personas, each, passing, gate):
    project.write(f"""
        @dimension("a", question=questions({personas}, {each}), {gate})
        def test_a(question):
            assert {passing}
    """)


@pytest.mark.parametrize(
    ("gate", "verdict", "code"),
    [
        ("at_least=0.5", "pass", 0),
        ("at_least=0.75", "inconclusive", 1),
        ("at_least=0.95", "fail", 1),
        ("", "reported", 0),
    ],
)
def test_a_floor_is_held_against_the_exact_interval(project, gate, verdict, code):
    share_passing(project, 1, 50, "question.id[-1] not in '01'", gate)
    assert project.run().ret == code
    check, exact = project.check(), stats.binomtest(40, 50).proportion_ci()
    assert (check["verdict"], check["over"]) == (verdict, "cases")
    assert [check["score"], check["low"], check["high"]] == pytest.approx([0.8, exact.low, exact.high])


@pytest.mark.parametrize(("personas", "verdict"), [(16, "inconclusive"), (17, "pass")])
def test_a_perfect_run_needs_17_personas_to_show_80_percent(project, personas, verdict):
    share_passing(project, personas, 10, "True", "at_least=0.8")
    result = project.run()
    assert project.check()["verdict"] == verdict
    assert ("about 17 personas" in result.stdout.str()) == (verdict == "inconclusive")


def test_the_score_is_the_mean_of_persona_means(project):
    project.write("""
        @dimension("a", question=questions(1, 9) + questions(2)[1:])
        def test_a(question):
            assert number(question) == 0
    """)
    project.run()
    assert (project.check()["score"], project.check()["case_mean"]) == (0.5, 0.9)


def test_repeats_are_evidence_about_fixed_cases_and_not_about_a_population(project):
    project.write("""
        @dimension("a", question=questions(1, 5) * 20)
        def test_a(question):
            pass

        @dimension("b", question=questions(5), repeats=20)
        def test_b(question):
            pass
    """)
    project.run()
    assert project.check("a")["low"] == pytest.approx(stats.binomtest(100, 100).proportion_ci().low)
    assert project.check("b")["low"] == pytest.approx(stats.binomtest(5, 5).proportion_ci().low)


def test_clustering_on_questions_too_widens_the_interval(project):
    project.write("""
        @dimension("personas", question=questions(40, 4))
        def test_a(question):
            assert not question.id.endswith("q0")

        @dimension("both", question=questions(40, 4), over="both")
        def test_b(question):
            assert not question.id.endswith("q0")
    """)
    project.run()
    assert project.check("both")["low"] < project.check("personas")["low"] - 0.2


def test_allowed_errors_count_as_misses(project):
    share_passing(project, 20, 1, "1 / number(question)", "at_least=0.5")
    project.run().assert_outcomes(failed=1)
    project.run("--persona-allow-errors=0.05").assert_outcomes(passed=1)
    assert project.check()["score"] == 0.95


@pytest.mark.parametrize(("skipped", "verdict"), [(2, "pass"), (30, "incomplete"), (50, "incomplete")])
def test_skipped_cases_cannot_be_what_passes_a_gate(project, skipped, verdict):
    share_passing(project, 50, 1, f"number(question) >= {skipped} or pytest.skip()", "at_least=0.7")
    assert project.run().ret == (verdict != "pass")
    assert project.check()["verdict"] == verdict


@pytest.mark.parametrize("mark", ["skip", "skipif(True, reason='no key')", "xfail(run=False)", "xfail"])
def test_no_mark_makes_a_red_gate_exit_zero(project, mark):
    project.write(f"""
        @pytest.mark.{mark}
        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question):
            assert False
    """)
    assert project.run().ret == 1
    assert not project.summary()["passed"]


def test_a_skipped_module_of_checks_fails_the_run(project):
    project.write("def test_other(): pass", "test_other.py")
    project.write("""
        pytest.importorskip("no_such_module")

        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question):
            pass
    """)
    assert project.run().ret == 1
    assert project.run("--ignore=test_spec.py").ret == 0


def test_leaving_early_with_code_zero_is_not_green(project):
    project.write("""
        def test_first():
            pytest.exit("bye", returncode=0)

        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question):
            pass
    """)
    assert project.run().ret != 0


def test_dotted_names_roll_up_as_unweighted_means(project):
    project.write("""
        @dimension("f.x.one", question=questions(50), graded=True)
        def test_one(question):
            return 1.0

        @dimension("f.x.two", question=questions(2), graded=True)
        def test_two(question):
            return 0.5

        @dimension("f.y", question=questions(9), graded=True, at_least=0.9)
        def test_y(question):
            return 0.25
    """)
    project.run().stdout.fnmatch_lines(["f (mean) *0.500*fail*"])
    assert (project.check("f.x")["score"], project.check("f.x")["verdict"]) == (0.75, "reported")
    assert project.check("f")["counts"]["pass"] == 61


def test_a_floor_from_the_command_line_gates_a_family_and_must_match(project):
    share_passing(project, 20, 1, "False", "")
    assert project.run("--persona-floor=a=0.5").ret == 1
    assert project.check()["verdict"] == "fail"
    result = project.run("--persona-floor=typo=0.5")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*typo matches no check*"])


FAITHFUL = """
    @pytest.fixture
    def make_agent():
        return lambda persona, model: lambda messages: ("tea", "coffee")[persona.traits["side"]]

    @dimension("a", question=questions(60), beats={beats!r}, beside=["chance", "commonest:side"])
    def test_a(agent, question):
        assert agent.choose(question) == question.answer
"""


@pytest.mark.parametrize("beats", ["chance", "commonest", "shuffled"])
def test_a_faithful_agent_beats_a_baseline_and_a_swapped_one_does_not(project, beats):
    project.write(FAITHFUL.format(beats=beats))
    project.run().assert_outcomes(passed=1)
    scores = {baseline["name"]: baseline["score"] for baseline in project.check()["baselines"]}
    assert (scores["chance"], scores["commonest:side"]) == (0.5, 1)
    assert scores[beats] == pytest.approx(0.5, abs=0.2)
    project.run("--persona-fault=swapped").assert_outcomes(failed=1)


def test_equalling_a_baseline_does_not_beat_it(project):
    project.write(FAITHFUL.format(beats="commonest:side"))
    project.run()
    assert project.check()["verdict"] == "fail"


def test_an_analysis_can_gate_and_a_broken_one_is_incomplete(project):
    project.write("""
        from persona_test import Analysis, Figure, Findings, note

        class Longest(Analysis):
            gates = True
            def __call__(self, cases, *, seed):
                most = max(case.notes["words"] for case in cases)
                return Findings(figures=[Figure(name="most", value=most, headline=True)], verdict="fail", reason="No.")

        @dimension("a", question=questions(4), analysis=Longest())
        def test_a(question):
            note(words=number(question), odd=float("nan"))

        @dimension("b", question=questions(4), analysis=Longest())
        def test_b(question):
            pass
    """)
    project.run("-v").stdout.fnmatch_lines(["*most: 3"])
    assert [project.check(name)["verdict"] for name in "ab"] == ["fail", "incomplete"]
    assert project.cases()[0]["notes"]["odd"] is None


@pytest.mark.parametrize(
    ("passing", "verdict"), [("number(question) % 10", "pass"), ("number(question) % 5 == 0", "fail")]
)
def test_early_stopping_is_the_same_at_any_concurrency_and_is_never_saved(project, passing, verdict):
    share_passing(project, 400, 1, passing, "at_least=0.6")
    seen = []
    for width in (1, 16):
        project.run("--persona-early-stop", f"--persona-concurrency={width}")
        seen.append([project.check()[key] for key in ("verdict", "units", "score", "stopped_early")])
    assert seen[0] == seen[1]
    assert seen[0][0] == verdict
    assert seen[0][1] < 100
    assert project.run("--persona-early-stop", "--persona-save-baseline=base.json").ret == 1
    assert not (project.path / "base.json").exists()
