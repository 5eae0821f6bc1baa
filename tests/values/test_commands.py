import re

import pytest
import yaml
from scipy import stats

from persona_test.cli import main
from persona_test.files.documents import read_document
from persona_test.files.tables import read_table
from persona_test.values import load_world
from persona_test.values.checks._comparison import MeasuredDay, _contrast
from tests.support.server import ScriptedServer, completion
from tests.support.townsperson import answering

ROUTINE = "Sure!\n- 7:00 AM | Home | waking\n- **09:00** | the workshop | mending\n- 18:00 | home | resting"


@pytest.fixture
def unscheduled(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    document = read_document(samples / "world.yaml")
    del document["residents"][1]["schedule"]
    (tmp_path / "new.yaml").write_text(yaml.safe_dump(document))


def write_schedules(reply):
    with ScriptedServer(lambda messages: reply(messages[-1]["content"])) as server:
        return main(["schedules", "new.yaml", "--out", "world.yaml", "--model", server.model])


def test_schedules_are_written_only_for_those_without_and_asked_for_again(unscheduled, village, capsys):
    assert write_schedules(lambda prompt: ROUTINE if "no place 'moon'" in prompt else "07:00 | moon | flying") == 0
    bo, cy = load_world("world.yaml").residents
    assert bo == village.residents[0]
    assert [(entry.hour, entry.place) for entry in cy.schedule["weekend"]] == [
        (7, "home"),
        (9, "workshop"),
        (18, "home"),
    ]
    assert "1 new schedules. Asked again 2 times" in capsys.readouterr().out
    assert write_schedules(lambda prompt: ROUTINE) == 4


@pytest.mark.parametrize("unusable", ["No idea.", "", completion(ROUTINE, finish_reason="length")])
def test_an_unusable_schedule_is_left_out_and_named(unscheduled, capsys, unusable):
    assert write_schedules(lambda prompt: ROUTINE if "weekdays" in prompt else unusable) == 1
    assert "Cy Marsh, weekend: no usable reply in 3 tries" in capsys.readouterr().err
    assert "schedule" not in read_document("world.yaml")["residents"][1]


def test_a_schedule_that_would_silence_a_resident_is_named(unscheduled, capsys):
    assert write_schedules(lambda prompt: ROUTINE.replace("workshop", "harbour")) == 1
    assert "Cy Marsh cannot meet the protagonist" in capsys.readouterr().err


def test_one_command_compares_architectures_across_models_and_values_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    reply = answering(lambda prompt: None)
    with ScriptedServer(reply) as server, ScriptedServer(reply) as other:
        # With a version tag no cached call is put again.
        model = f"{server.model}#v1"
        command = ["architectures", "--model", model, "--model", f"{other.model}#other", "--judge", model]
        command += ["--value", "power", "--value", "security=2,hedonism=1", "--step-hours", "3", "--out", "days.csv"]
        (tmp_path / "days.csv").write_text("day,diary\n1,Mine.")
        assert (main([*command, "--days", "1"]), server.requests) == (4, [])
        (tmp_path / "days.csv").unlink()
        assert main([*command, "--days", "1"]) == 0
        server.requests.clear()
        assert main([*command, "--days", "2"]) == 0
        assert server.requests
        assert not any("Today is Friday" in str(request) for request in server.requests)
        capsys.readouterr()
        assert main([*command, "--days", "2", "--cache", "replay"]) == 0
    output = capsys.readouterr().out
    # Only the value-driven agent has a desire module, and this script never plans to eat or sleep.
    assert re.search(r"all models \| value-driven − memory-driven \| .*is equal.*\| \+1\.00 \(\+0\.\d\d to", output)
    assert "Against memory-driven, the value-driven agent's needs score is higher." in output
    assert re.search(r"persona-test \S+ and seed 0. Settings: .*days 2; .*value power=1.0, security=2.0\+", output)
    assert "| security+hedonism | 0.75 | 0.75 | 0.75 |" in output
    assert [row["seed"] for row in read_table("days.csv").rows] == ["0"] * 2 * 2 * 3 * 2


def test_the_paired_interval_is_a_t_interval_over_lives():
    blank = dict.fromkeys(MeasuredDay.__annotations__, 0)
    first, second = [0.9, 0.2, 0.7, 0.4, 0.5], [0.5, 0.4, 0.4, 0.5, 0.3]
    days = [
        MeasuredDay(**{**blank, "architecture": name, "life": life, "day": day, "variety": score})
        for name, scores in (("first", first), ("second", second))
        for life, score in enumerate(scores)
        for day in range(3)
    ]
    low, high = stats.ttest_rel(first, second).confidence_interval()
    assert str(_contrast(days, "first", "second", "variety")) == f"+0.12 ({low:+.2f} to {high:+.2f})"


def test_a_judge_is_calibrated_on_valueeval(shared_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(answering(lambda prompt: None)) as server:
        options = ["--sample", "20", "--only", "security", "--judge", server.model]
        assert main(["calibrate", "valueeval", str(shared_data / "valueeval"), *options]) == 0
    # This judge gives every text the same rating.
    assert re.search(r"security +20 +\d+ +0\.50", capsys.readouterr().out)
