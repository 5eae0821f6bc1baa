import json
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.core.errors import InputError
from persona_test.deliberation import SCENARIOS, load_scenario, load_transcripts
from tests.support.judges import knowing_controls
from tests.support.server import ScriptedServer

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"
TOP = "title: x\nbriefing: y\n"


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
            "titel: x\nbriefing: y\nagenda: [a]\nprobes: [{text: p, kind: sly}]",
            ["did you mean 'title'", "'title' is missing", "probes, entry 1, kind: 'sly'"],
        ),
        (f"{TOP}agenda: [a, a]\nprobes: [p, p]", ["'a' is there twice", "'p' is there twice"]),
        (f"{TOP}agenda: [a, {{title: b, arguments: {{For: c}}}}]\nprobes: [p]", ["agenda, entry 2", "two or more"]),
        (f"{TOP}agenda: [a]\nprobes: [{{text: p, options: [one]}}]", ["probes, entry 1", "options"]),
        (f"{TOP}agenda: [a]\nprobes: [p, [q]]", ["probes, entry 2"]),
        ("title: x\nbriefing: {a: b}\nagenda: a\nprobes: p", ["briefing: expected text"]),
        (TOP, ["'agenda'", "'probes'"]),
        ("format: 2", ["Upgrade"]),
        ("- a list", ["named fields"]),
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


def spoken(tmp_path, text):
    (tmp_path / "talk.txt").write_text(text, encoding="utf-8")
    return [
        (turn.speaker and turn.speaker.title(), turn.text) for turn in load_transcripts(tmp_path / "talk.txt")[0].turns
    ]


SURE = [
    *("[10:02] Ann: No.", "**Ann**: No.", "**Ann:** No.", "ANN - No.", "Ann (town clerk): No.", "Ann (10:02): No."),
    *("10:02:33 Ann: No.", "Ann [10:02 AM]: No.", "Ann  0:02\nNo.", "__Ann__:No.", "Ann：No.", "  Ann : No."),
    "[12/03/2024, 10:02] Ann: No.",
]
DOUBTFUL = [
    "> Ann: No.",
    "- Ann: No.",
    "* **Ann**: No.",
    "2. Ann: No.",
    "Ann – No.",
    "Ann, town clerk: No.",
    "<Ann> No.",
]


@pytest.mark.parametrize("line", SURE)
def test_a_label_with_a_time_a_role_or_markup_starts_a_turn(tmp_path, line):
    assert spoken(tmp_path, f"Bo: Open it.\n{line}") == [("Bo", "Open it."), ("Ann", "No.")]


@pytest.mark.parametrize("line", DOUBTFUL)
def test_a_doubtful_label_is_read_where_the_file_confirms_it_and_else_refused(tmp_path, line):
    assert spoken(tmp_path, f"{line.replace('Ann', 'Bo')}\n{line}") == [("Bo", "No."), ("Ann", "No.")]
    assert spoken(tmp_path, f"Ann: Well?\nBo: Open it.\n{line}")[2] == ("Ann", "No.")
    with pytest.raises(InputError, match="line 2: is 'Ann' a speaker"):
        spoken(tmp_path, f"Bo: Open it.\n{line}")


@pytest.mark.parametrize(
    "line",
    [
        *("The point is this: Cost.", "Note: It is dear.", "Money - that is the trouble.", "Well - I disagree."),
        *(
            "- Cost: too high",
            "I told Ann: No.",
            "At 10:30 we close.",
            "See https://example.org/a",
            "Ann - you are wrong.",
        ),
        *("Ann, listen: it is dear.", "Well-meant plans fail.", "Sunday 10:30 is too early."),
    ],
)
def test_prose_with_a_colon_or_a_dash_continues_a_turn(tmp_path, line):
    assert spoken(tmp_path, f"Ann: Well?\nBo: Open it.\n{line}")[1:] == [("Bo", f"Open it. {line}")]


@pytest.mark.parametrize("label", ["Ann (moderator)", "**Ann** (Chair)", "Moderator (Ann)", "Ann [facilitator]"])
def test_a_moderator_is_known_by_their_role(tmp_path, label):
    assert spoken(tmp_path, f"Bo: Open it.\n{label}: No.") == [("Bo", "Open it."), (None, "No.")]


def test_a_role_that_is_given_once_holds(tmp_path):
    (tmp_path / "talk.csv").write_text("speaker,text\nAnn (moderator),a\nBo,b\nAnn,c")
    assert [turn.speaker for turn in load_transcripts(tmp_path / "talk.csv")[0].turns] == [None, "Bo", None]


def test_a_long_turn_is_kept_whole(tmp_path):
    words = " ".join(f"word{number}" for number in range(99))
    assert {spoken(tmp_path, f"**{'B' * n}o**: {words}")[0][1] for n in range(1, 9)} == {words}


def test_spellings_of_one_name_are_one_speaker(tmp_path):
    (tmp_path / "talk.csv").write_text("speaker,text,item\nAnn,a,Cost\nANN,b,cost.\nAnn.,c,COST")
    (transcript,) = load_transcripts(tmp_path / "talk.csv")
    assert {(turn.speaker, turn.item) for turn in transcript.turns} == {("Ann", "Cost")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"turns": "none"}, "turns: expected a list"),
        ({"turns": [{"speaker": "nobody", "text": "Hi"}]}, "turn 1"),
        ({"opening": {"ana": {"sundays": 7}}}, "opening.*<= 1"),
    ],
)
def test_a_damaged_transcript_is_refused(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((SAMPLES / "transcript.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_transcripts(tmp_path / "bad.json")


def test_transcripts_are_scored_with_no_simulation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("people.txt").write_text("Cai: Why?\nDee: Because.")
    with ScriptedServer(knowing_controls(lambda messages: '{"reason": "Fair.", "score": 6}')) as server:
        arguments = ["score", str(SAMPLES / "transcript.json"), "people.txt", "--judge", f"{server.model}#1", "--out"]
        Path("mine.json").write_text('{"judges": ["Ann"]}')
        assert [main([*arguments, name]) for name in ("people.txt", "mine.json")] == [4, 4]
        assert not server.requests
        assert [main([*arguments, "scores.json"]) for _ in range(2)] == [0, 0]
    assert len(server.requests) == 2 * 8 + 2 * 7 + 8 * 12
    saved, people = json.loads(Path("scores.json").read_text())["discussions"]
    # Ana opens at 0.5 beside Ben's 0.7, is predicted at 0.53, and ends at 0.6.
    assert (saved["speakers"]["Ana"]["hk_alignment"], saved["speakers"]["Ana"]["no_movement"]) == pytest.approx(
        (0.93, 0.9)
    )
    assert (people["speakers"]["Cai"]["questioning"], people["speakers"]["Cai"]["consistency"]) == (0.6, None)
    printed = capsys.readouterr().out
    assert "0.798" in printed
    assert "not calibrated" in printed
