"""The verdict's wording, the Markdown summary, the CSV export and `persona-test report`."""

import csv
import re
import subprocess
import sys

import pytest

from persona_test.cli import main
from persona_test.core import VERSION
from persona_test.reports import markdown_summary, summary_lines
from persona_test.reports._progress import progress_line
from persona_test.reports._verdict import blockers_of, conclusion_of
from persona_test.reports._wording import in_tree_order, short_name
from persona_test.runs._run_results import roll_up
from tests.support.sample_record import case, check, reference, release, summary, write_record

SURVEY = {"analyses": [{"class": "persona_test.surveys.AgainstPeople", "fields": {}}]}


def compared(*arguments, **fields):
    return check(*arguments, release=release(verdict="pass"), **fields)


def terminal(record, **options):
    return "\n".join(text for text, _ in summary_lines(record, **options))


@pytest.mark.parametrize(
    ("record", "headline", "detail"),
    [
        (summary(compared(), compared("b")), "Ready to ship", "compared with the baseline"),
        (summary(compared(trust="heuristic")), "Ready to ship", "Every check passed"),
        (summary(check(), check("b")), "2 gates passed", "2 checks: 2 pass. Nothing was compared with a baseline."),
        (summary(compared(), check("new")), "2 gates passed", "2 checks: 2 pass."),
        (summary(compared(definition=SURVEY)), "1 gate passed", "1 pass"),
        (summary(compared(), compared("b", "reported")), "1 gate passed", "1 pass, 1 reported without a gate"),
        (summary(compared(under=["commonest"])), "1 gate passed", "1 pass"),
        (summary(compared(), warnings=["A check was left out."]), "1 gate passed", "1 pass"),
        (summary(compared(), check("b", "reported", trust="failed")), "1 gate passed", "1 reported"),
        (summary(check(verdict="reported")), "Nothing was gated", "no gate could have failed"),
        (summary(), "Nothing was gated", "No check ran"),
        (summary(check(), check("b", "fail")), "Do not ship", "1 of 2 checks blocks"),
        (summary(check(verdict="inconclusive"), passed=True), "Do not ship", "blocks"),
        (summary(check(verdict="incomplete")), "Do not ship", "blocks"),
        (summary(check(), complete=False), "Do not ship", "did not finish"),
        (summary(check(), passed=False), "Do not ship", "something else"),
        (summary(check(), problems=["A check vanished."]), "Do not ship", "something else"),
        (summary(check(), complete=False, shard=[1, 4]), "No verdict yet", "Shard 1/4"),
        (summary(check(), fault="first-option"), "Not a release run", "No check failed"),
    ],
)
def test_only_a_finished_run_whose_gates_all_passed_is_ready(record, headline, detail):
    answer = conclusion_of(record)
    assert answer.headline == headline and detail in answer.detail


def test_rollups_stand_above_their_children_unless_they_repeat_one():
    rollups = [check(name, rollup=True) for name in ("a.x", "a", "b")]
    record = summary(check("a.x.one"), check("b.only"), check("a.y"), check("a.x.two"), *rollups)
    assert [entry["name"] for entry in in_tree_order(record)] == ["a", "a.x", "a.x.one", "a.x.two", "a.y", "b.only"]


def test_the_markdown_summary():
    cases = [case(), case(id="q2", outcome="no_answer")]
    last, baselines = release(change=-0.25, low=-0.4), [reference("chance", 0.25, gated=True)]
    entry = check(verdict="fail", cases=cases, reasons=["It dropped."], at_least=0.7, release=last, baselines=baselines)
    lines = markdown_summary(summary(entry)).splitlines()
    assert lines[0] == "## ❌ persona-test: Do not ship"
    assert lines[4:7] == ["### ❌ voice.warmth: fail", "", "It dropped."]
    assert (
        "| voice.warmth | ❌ fail | 0.500 | 0.400 to 0.600 | at least 0.7, beats chance | chance 0.250 "
        "| -0.250 (-0.400 to -0.100) | 2 (1 no answer) |"
    ) in lines
    assert "Calls: 12 made, 988 cached · Cost: unknown" in lines[-1]


def test_an_unmeasured_check_shows_no_number():
    text = markdown_summary(summary(check(verdict="incomplete", score=None, low=None, high=None)))
    assert "| voice.warmth | ⚠️ incomplete | - | 0 |" in text


@pytest.mark.parametrize(
    ("low", "high", "conclusion"), [(0.01, 0.2, "better"), (0.0, 0.2, "cannot tell"), (-0.3, -0.1, "worse")]
)
def test_two_models_get_a_conclusion_under_short_names(low, high, conclusion):
    old, new = "hf:Org/old", "new@http://127.0.0.1:8000/v1"
    row = {"name": "a", "variant": "", "model": new, "against": old, "change": 0.1, "low": low, "high": high}
    record = summary(check("a", model=old), check("a", model=new), models=[old, new], comparisons=[row | {"paired": 3}])
    assert "| a on old |" in markdown_summary(record)
    assert f"| a | new | {conclusion} | old | +0.100 (" in markdown_summary(record)
    assert re.search(rf"(?m)^a +new .* {conclusion}$", terminal(record))


@pytest.mark.parametrize(
    ("models", "names"),
    [
        (["openai/gpt-4o", "azure/gpt-4o"], ["openai/gpt-4o", "azure/gpt-4o"]),
        (["m@http://a:1/v1#v1", "m@http://a:1/v1#v2"], ["m#v1", "m#v2"]),
        (["m@http://a:1/v1", "m@http://a:2/v1", "hf:Org/x"], ["m@a:1", "m@a:2", "x"]),
    ],
)
def test_short_names_still_tell_models_apart(models, names):
    assert [short_name(summary(models=models), model) for model in models] == names


@pytest.mark.parametrize(
    ("verdicts", "verdict", "shown"),
    [
        (["pass", "reported", "reported"], "reported", "1 pass, 2 reported"),
        (["pass", "pass", "reported"], "pass", "2 pass, 1 reported"),
        (["fail", "reported", "reported"], "fail", "2 reported, 1 fail"),
    ],
)
def test_a_rollup_is_no_pass_when_most_of_its_checks_have_no_gate(verdicts, verdict, shown):
    checks = [check(f"a.{number}", each) for number, each in enumerate(verdicts)]
    (rollup,) = roll_up(checks)
    assert rollup["verdict"] == verdict
    assert f"| **a** (mean) | {shown} |" in markdown_summary(summary(*checks, rollup))


def test_the_largest_fault_comes_first():
    small, large = (check(name, "fail", release=release(change=drop)) for name, drop in (("s", -0.1), ("l", -0.6)))
    record = summary(check("unsure", "inconclusive"), small, check("under", "fail", at_least=0.8), large)
    assert [each["name"] for each in blockers_of(record)] == ["l", "under", "s", "unsure"]


def test_a_run_without_a_baseline_says_what_was_learnt():
    def beside(name, **gains):
        references = [reference(each, 0.5) | {"low": low, "high": high} for each, (low, high) in gains.items()]
        return check(name, "reported", baselines=references)

    checks = [beside("a", chance=(0.1, 0.3), human=(-0.4, -0.2)), beside("b", chance=(0.1, 0.3), party=(-0.3, -0.1))]
    checks += [beside("c", chance=(0.1, 0.3), party=(-0.1, 0.1)), beside("d")]
    for text in (terminal(summary(*checks)), markdown_summary(summary(*checks))):
        assert "beats every reference in a." in text and "worse than a reference in b (party)." in text
        assert "cannot tell the agent from a reference in c." in text
    assert "every reference" not in terminal(summary(*checks, baseline="base.json"))


@pytest.mark.parametrize(("done", "end"), [(0, "cases, 30 s"), (5, "about 10 min left"), (75, "about 10 s left")])
def test_progress_in_a_log_says_how_long_is_left(done, end):
    assert progress_line("a", done, 100, 30).endswith(end)


def test_every_reason_of_every_blocker_is_named():
    reasons = ["Regression: it dropped.", "The agent may have stopped working."]
    record = summary(check("a", "fail", reasons=["It is low."]), check("b", "fail", reasons=reasons))
    assert all(reason in text for reason in reasons for text in (terminal(record), markdown_summary(record)))


def test_warnings_headline_metrics_and_the_setup_show_without_v():
    metric = dict.fromkeys(["low", "high", "shuffled", "human"]) | {"name": "memory ends at", "value": 12}
    checks = [compared(f"c{number}", figures=[metric | {"remark": "", "headline": not number}]) for number in range(40)]
    text = terminal(summary(*checks, warnings=["Resume with --persona-resume=7."], settings=["temperature=0"], seed=5))
    for expected in ("Resume with --persona-resume=7.", "c0: memory ends at: 12", "Seed: 5", "temperature=0", VERSION):
        assert expected in text
    assert len(text.splitlines()) <= 21


def test_markdown_keeps_text_as_text():
    from markdown_it import MarkdownIt

    text = "a | b\n# *c* _d_ [e](f) ![g](h) <img src=i> `j` &amp; ~~k~~ \\"
    page = MarkdownIt("js-default", {"html": True}).render(
        markdown_summary(summary(check(text, "fail", reasons=[text]), problems=[text], warnings=[text]))
    )
    escaped = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert page.count(escaped) == 5


def test_markdown_notifies_nobody_and_fits_in_a_comment():
    checks = [check(f"check{number}", "fail", reasons=["Ask @someone."]) for number in range(2000)]
    text = markdown_summary(summary(*checks))
    assert "@someone" not in text
    assert len(text) < 65_536 and text.endswith("The rest is in report.html.\n")


def test_the_csv_is_whole_and_runs_no_formula(tmp_path):
    cases = [
        case(
            id="007", persona="zoë 李", outcome="fail", asked='a,"b"\nc', reply="=1+1", notes={"choice": "+2", "n": 1}
        ),
        case(outcome="error", message="@SUM(A1)", transcript=[]),
        case(reply="x" * 40_000),
    ]
    write_record(tmp_path, summary(check(cases=cases)), cases)
    assert main(["report", str(tmp_path), "--csv", str(tmp_path / "cases.csv")]) == 0
    with (tmp_path / "cases.csv").open(encoding="utf-8-sig", newline="") as file:
        missed, crashed, long = csv.DictReader(file)
    expected = {"id": "007", "persona": "zoë 李", "model": "scripted", "score": "0.0", "asked": 'a,"b"\nc'}
    assert missed == missed | expected | {"reply": "'=1+1", "choice": "'+2", "notes": '{"n": 1}'}
    assert (crashed["score"], crashed["message"]) == ("", "'@SUM(A1)")
    assert len(long["reply"]) < 32_767


def test_the_command_needs_only_the_record_and_imports_nothing_heavy(tmp_path):
    write_record(tmp_path, summary(check(cases=[case()])), [case()])
    script = "import sys; from persona_test.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, "report", str(tmp_path)], text=True).split()
    assert "<h1>1 gate passed</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not {"numpy", "torch"} & set(modules)


def test_markdown_on_the_command_line(tmp_path, capsys):
    assert main(["report", str(write_record(tmp_path, summary(check()))), "--markdown"]) == 0
    assert capsys.readouterr().out == markdown_summary(summary(check()))


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--csv", "out.csv"]])
@pytest.mark.parametrize("record", [None, summary(check(), format=4), summary(dimensions=[7])])
def test_a_bad_record_gets_one_message_and_keeps_the_last_report(tmp_path, monkeypatch, capsys, record, form):
    monkeypatch.chdir(tmp_path)
    if record:
        write_record(tmp_path, record, [case()])
    (tmp_path / "report.html").write_text("earlier")
    assert main(["report", str(tmp_path), *form]) == 4
    assert str(tmp_path) in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "earlier"
