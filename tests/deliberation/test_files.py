import json
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.core.errors import InputError
from persona_test.deliberation import SCENARIOS, load_scenario, load_transcripts
from tests.support.server import ScriptedServer

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"


@pytest.mark.parametrize("name", SCENARIOS)
def test_shipped_scenarios_are_whole_and_even_handed(name):
    scenario = load_scenario(name)
    assert (len(scenario.agenda), scenario.items[-1], scenario.source) == (3, "Open discussion", "model-written")
    assert [probe.kind for probe in scenario.abridged().probes] == ["direct", "indirect"]
    for item in scenario.agenda:
        one, other = (len(argument.split()) for _, argument in item.arguments)
        assert 0.7 < one / other < 1 / 0.7


def test_a_scenario_of_format_1_opens():
    scenario = load_scenario(SAMPLES / "scenario.yaml")
    assert scenario.items == ["Should the library open on Sundays?", "Who should pay?", "Open discussion"]
    assert len(scenario.agenda[0].arguments) == 3
    assert scenario.probes[1].options == ("No", "Maybe", "Yes")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "titel: x\nbriefing: y\nagenda: [a, a, {title: b, arguments: {For: c}}]\n"
            "probes: [{text: p, kind: sly, options: [one]}, [q]]",
            [
                "did you mean 'title'",
                "`title` is missing",
                "'a' is there twice",
                "agenda 3",
                "'sly'",
                "`options`",
                "probes 2",
            ],
        ),
        ("title: x\nbriefing: {a: b}", ["`briefing` must be text", "`agenda`", "`probes`"]),
        ("format: 2", ["Upgrade"]),
        ("- a list", ["has the fields"]),
    ],
)
def test_all_problems_of_a_scenario_are_listed(tmp_path, text, expected):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        load_scenario(tmp_path / "bad.yaml")
    assert all(part in str(caught.value) for part in ["bad.yaml", *expected]), caught.value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "talk.csv",
            "Speaker;Text;Item\nModerator;Begin.;Cost\nAna B.;Too dear. My point is this: no.;Cost\n李;No.;Cost",
        ),
        ("talk.txt", "# Cost\nModerator: Begin.\nAna B.: Too dear.\nMy point is this: no.\n\n李: No."),
    ],
)
def test_transcripts_from_elsewhere_are_read(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (transcript,) = load_transcripts(tmp_path / name)
    assert [(turn.speaker, turn.text, turn.item) for turn in transcript.turns] == [
        (None, "Begin.", "Cost"),
        ("Ana B.", "Too dear. My point is this: no.", "Cost"),
        ("李", "No.", "Cost"),
    ]


def test_spellings_of_one_name_are_one_speaker(tmp_path):
    (tmp_path / "talk.csv").write_text("speaker,text,item\nAnn,a,Cost\nANN,b,cost.\nAnn.,c,COST")
    (transcript,) = load_transcripts(tmp_path / "talk.csv")
    assert {(turn.speaker, turn.item) for turn in transcript.turns} == {("Ann", "Cost")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"turns": "none"}, "needs the lists"),
        ({"turns": [{"speaker": "nobody", "text": "Hi"}]}, "turn 1"),
        ({"opening": {"ana": {"sundays": 7}}}, "from 0 to 1"),
    ],
)
def test_a_damaged_transcript_is_refused(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((SAMPLES / "transcript.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_transcripts(tmp_path / "bad.json")


def test_transcripts_are_scored_with_no_simulation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("people.txt").write_text("Cai: Why?\nDee: Because.")
    with ScriptedServer(lambda messages: '{"reason": "Fair.", "score": 6}') as server:
        arguments = ["score", str(SAMPLES / "transcript.json"), "people.txt", "--judge", server.model, "--out"]
        assert main([*arguments, "people.txt"]) == 4
        assert main([*arguments, "scores.json"]) == 0
    assert len(server.requests) == 2 * 8 + 2 * 7
    saved, people = json.loads(Path("scores.json").read_text())["discussions"]
    # Ana opens at 0.5 beside Ben's 0.7, is predicted at 0.53, and ends at 0.6.
    assert (saved["speakers"]["Ana"]["hk_alignment"], saved["speakers"]["Ana"]["no_movement"]) == pytest.approx(
        (0.93, 0.9)
    )
    assert (people["speakers"]["Cai"]["questioning"], people["speakers"]["Cai"]["consistency"]) == (0.6, None)
    printed = capsys.readouterr().out
    assert "0.798" in printed
    assert "not calibrated" in printed
