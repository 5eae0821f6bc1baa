import dataclasses
import json
from pathlib import Path

import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from persona_test.cli import main
from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError
from persona_test.deliberation import RUBRICS
from persona_test.judges import Judge, JudgePrompts, open_judge
from persona_test.judges._stored import load_calibration
from persona_test.models import open_model
from persona_test.models.options import DEFAULT_MODEL
from tests.support.server import ScriptedServer

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"
STORYTELLING = RUBRICS[-1]


def rough_score(text):
    return 3 * ("grandmother" in text) + text.count("1") % 5


def rough_judge(messages):
    return str(rough_score(messages[-1]["content"].splitlines()[0]))


def said_of(judge, rubric):
    with CaseContext() as context:
        judge.note_credentials(rubric)
    return context.observed().judgements[0].calibration


def test_agreement_is_measured_stored_and_shown_with_later_scores(labelled_file, capsys):
    rows = labelled_file()
    with ScriptedServer(rough_judge) as server, open_model(server.model) as model:
        assert main(["calibrate", "labels.csv", "--judge", server.model, "--only", "storytelling"]) == 0
        (path,) = Path("persona-calibration").iterdir()
        found = load_calibration(path)["storytelling"]
        scores, stories = [rough_score(row[0]) for row in rows], [row[2] > 5 for row in rows]
        assert found.auc[0] == pytest.approx(roc_auc_score(stories, scores), abs=1e-4)
        assert found.rank_correlation[0] == pytest.approx(spearmanr(scores, stories).statistic, abs=1e-4)
        lengths = [len(row[0].split()) for row in rows]
        assert found.word_count_auc[0] == pytest.approx(roc_auc_score(stories, lengths), abs=1e-4)
        assert found.auc[1] < found.auc[0] < found.auc[2]
        assert f"{found.auc[0]:.2f}" in capsys.readouterr().out

        judge = open_judge(server.model, lambda name: model)
        assert f"AUC {found.auc[0]:.2f}" in said_of(judge, STORYTELLING)
        assert said_of(judge, RUBRICS[0]) == "not calibrated"
        assert "changed" in said_of(judge, dataclasses.replace(STORYTELLING, question="Is it a yarn?"))
        reworded = Judge(model, prompts=JudgePrompts(system="Be kind."), calibration_dir=path.parent)
        assert "changed" in said_of(reworded, STORYTELLING)

        assert main(["calibrate", "labels.csv", "--judge", server.model, "--only", "questioning"]) == 0
        assert set(load_calibration(path)) == {"storytelling", "questioning"}
        assert "no better than chance" in said_of(open_judge(server.model, lambda name: model), RUBRICS[-2])


def test_texts_that_cannot_be_judged_are_not_left_out(labelled_file, capsys):
    labelled_file(count=20)
    with ScriptedServer(lambda messages: "hmm" if "grandmother" in messages[-1]["content"] else "1") as server:
        assert main(["calibrate", "labels.csv", "--judge", server.model]) == 1
    assert "could not be judged" in capsys.readouterr().err
    assert not Path("persona-calibration").exists()


@pytest.mark.parametrize(
    ("table", "arguments", "expected"),
    [
        ("text,storytelling\na,11\n,3\nc,maybe", [], ["row 2", "row 3", "row 4"]),
        ("text,warmth\na,1", [], ["--rubrics"]),
        ("text,storytelling\na,1", ["--only", "warmth"], ["no labels for warmth"]),
        ("text,storytelling\na,1\nb,9", ["--fit", "judge.json"], ["Label more"]),
        ("text,storytelling\na,1\nb,9", ["--fit", "labels.csv"], [".json"]),
        ("text,storytelling\na,1\nb,9", ["--judge", "fitted:missing.json"], ["missing.json"]),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, capsys, table, arguments, expected):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(table)
    assert main(["calibrate", "labels.csv", *arguments]) == 4
    message = capsys.readouterr().err
    assert all(part in message for part in expected), message
    assert Path("labels.csv").read_text() == table


def test_a_calibration_of_format_1_opens_and_others_are_refused(tmp_path):
    sample = SAMPLES / "calibration.json"
    assert load_calibration(sample)["storytelling"].texts == 90
    path = tmp_path / "calibration.json"
    for change, message in (({"format": 2}, "Upgrade"), ({"rubrics": {"a": {}}}, "there is no")):
        path.write_text(json.dumps(json.loads(sample.read_text()) | change))
        with pytest.raises(InputError, match=message):
            load_calibration(path)


@pytest.mark.real_model
def test_the_shipped_calibration_is_for_todays_rubrics_and_prompts():
    with open_model(DEFAULT_MODEL, cache="off") as model:
        said = [said_of(Judge(model), rubric) for rubric in RUBRICS]
    assert said[:2] == ["not calibrated"] * 2
    assert all("texts of Europolis" in sentence for sentence in said[2:])
