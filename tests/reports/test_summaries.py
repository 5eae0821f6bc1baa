"""The verdict's wording, the Markdown summary, the CSV export and `persona-test report`."""

import csv
import subprocess
import sys

import pytest

from persona_test.cli import main
from persona_test.reports import markdown_summary
from persona_test.reports._verdict import can_ship
from persona_test.reports._wording import in_tree_order
from tests.support.sample_record import baseline, case, check, release, summary, write_record


@pytest.mark.parametrize(
    ("record", "headline", "detail"),
    [
        (summary(check(), check("b", "reported")), "1 gate passed", "2 checks: 1 gated, 1 only measured"),
        (summary(check(), check("b")), "Ready to ship", "Every check has a gate"),
        (summary(check(under=["commonest"])), "1 gate passed", "1 gated"),
        (summary(check(), check("b", "reported", trust="failed")), "1 gate passed", "1 not to be trusted"),
        (summary(check(verdict="reported")), "Nothing was gated", "No score could have blocked"),
        (summary(), "Nothing was gated", "No check ran"),
        (summary(check(), check("b", "fail")), "Do not ship", "1 of 2 checks blocks"),
        (summary(check(verdict="inconclusive"), passed=True), "Do not ship", "blocks"),
        (summary(check(verdict="incomplete")), "Do not ship", "blocks"),
        (summary(check(), complete=False), "Do not ship", "did not finish"),
        (summary(check(), passed=False), "Do not ship", "something else"),
        (summary(check(), problems=["A check vanished."]), "Do not ship", "something else"),
        (summary(check(), complete=False, shard=[1, 4]), "No verdict yet", "Shard 1/4"),
        (summary(check(), fault="first-option"), "Not a release run", "No check noticed"),
    ],
)
def test_only_a_finished_run_whose_gates_all_passed_is_ready(record, headline, detail):
    answer = can_ship(record)
    assert answer.headline == headline and detail in answer.detail


def test_rollups_stand_above_their_children_unless_they_repeat_one():
    rollups = [check(name, rollup=True) for name in ("a.x", "a", "b")]
    record = summary(check("a.x.one"), check("b.only"), check("a.y"), check("a.x.two"), *rollups)
    assert [entry["name"] for entry in in_tree_order(record)] == ["a", "a.x", "a.x.one", "a.x.two", "a.y", "b.only"]


def test_the_markdown_summary():
    cases = [case(), case(id="q2", outcome="no_answer")]
    last, baselines = release(change=-0.25, low=-0.4), [baseline("chance", 0.25, gated=True)]
    entry = check(verdict="fail", cases=cases, reasons=["It dropped."], at_least=0.7, release=last, baselines=baselines)
    lines = markdown_summary(summary(entry)).splitlines()
    assert lines[0] == "## ❌ persona-test: Do not ship"
    assert "- **voice.warmth** (fail): It dropped." in lines
    assert (
        "| voice.warmth | ❌ fail | 50.0% | 40.0 to 60.0% | at least 70.0%, beats chance | chance 25.0% "
        "| -25.0 points (-40.0 to -10.0) | 2 (1 no answer) |"
    ) in lines
    assert "Calls: 12 made, 988 cached · Cost: unknown" in lines[-1]


def test_an_unmeasured_check_shows_no_number():
    text = markdown_summary(summary(check(verdict="incomplete", score=None, low=None, high=None)))
    assert "| voice.warmth | ⚠️ incomplete | – | 0 |" in text


def test_several_models_are_told_apart_and_compared():
    row = {"name": "a", "variant": "", "model": "new", "against": "old", "change": 0.1, "low": 0.0, "high": 0.2}
    row["paired"] = 3
    text = markdown_summary(
        summary(check("a", model="old"), check("a", model="new"), models=["old", "new"], comparisons=[row])
    )
    assert "| a on old |" in text and "| a | new | old | +10.0 points (+0.0 to +20.0) |" in text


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
    assert "<h1>Ready to ship</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not {"numpy", "torch"} & set(modules)


def test_markdown_on_the_command_line(tmp_path, capsys):
    assert main(["report", str(write_record(tmp_path, summary(check()))), "--markdown"]) == 0
    assert capsys.readouterr().out == markdown_summary(summary(check()))


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--csv", "out.csv"]])
@pytest.mark.parametrize("record", [None, summary(check(), format=3), summary(dimensions=[7])])
def test_a_bad_record_gets_one_message_and_keeps_the_last_report(tmp_path, monkeypatch, capsys, record, form):
    monkeypatch.chdir(tmp_path)
    if record:
        write_record(tmp_path, record, [case()])
    (tmp_path / "report.html").write_text("earlier")
    assert main(["report", str(tmp_path), *form]) == 4
    assert str(tmp_path) in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "earlier"
