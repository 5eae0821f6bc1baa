import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from persona_test import models
from persona_test.cli import main
from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError
from persona_test.deliberation import RUBRICS
from persona_test.judges import open_judge
from persona_test.judges._features import dense_blocks
from persona_test.judges._fitting import PENALTIES, best_ridge, held_out_scores
from persona_test.judges._labelled import load_labelled
from tests.support.scripted import ScriptedBackend, pool_of, scripted_model

pytestmark = pytest.mark.usefixtures("word_embedder")
SAMPLE = Path(__file__).parents[1] / "samples" / "v1" / "fitted-judge.json"
PLAUSIBILITY, STORYTELLING = RUBRICS[1], RUBRICS[-1]


@pytest.mark.parametrize("columns", [5, 60])
def test_the_best_ridge_equals_refitting_without_each_text(columns):
    random = np.random.default_rng(0)
    design = random.normal(size=(20, columns))
    targets = design[:, :1] * [3, 0] + random.normal(size=(20, 2))
    predictions, weights = best_ridge(design, targets)
    for column, target in enumerate(targets.T):
        refits = {penalty: cross_val_predict(Ridge(penalty), design, target, cv=LeaveOneOut()) for penalty in PENALTIES}
        best = min(refits, key=lambda penalty: ((refits[penalty] - target) ** 2).sum())
        assert predictions[:, column] == pytest.approx(refits[best])
        assert weights[:, column] == pytest.approx(Ridge(best).fit(design, target).coef_)


def test_a_groups_own_labels_never_reach_its_scores(labelled_file):
    labelled_file()
    table = load_labelled(Path("labels.csv"), [STORYTELLING])
    dense = dense_blocks(table.texts, models.Embedder("words").embed)
    own = np.array(table.groups) == "g0"
    labels = np.array(table.labels["storytelling"])
    flipped = dataclasses.replace(table, labels={"storytelling": np.where(own, 1 - labels, labels).tolist()})
    before, after = (np.array(held_out_scores(given, dense)["storytelling"]) for given in (table, flipped))
    assert after[own] == pytest.approx(before[own])
    assert after[~own] != pytest.approx(before[~own])


def test_a_fitted_judge_learns_a_signal_and_claims_none_in_noise(labelled_file, capsys):
    labelled_file()
    assert main(["calibrate", "labels.csv", "--fit", "judge.json"]) == 0
    assert "one group left out" in capsys.readouterr().out
    stored = json.loads(Path("judge.json").read_text())["calibration"]
    assert stored["storytelling"]["auc"][0] > 0.95
    assert stored["questioning"]["auc"][1] < 0.5

    opened = []
    judge = open_judge("fitted:judge.json+other", lambda name: opened.append(name) or scripted_model(lambda _: "4"))
    with CaseContext() as context:
        plausible, story = judge.rate_all("grandmother word1 word2 word3", [PLAUSIBILITY, STORYTELLING])
    assert (opened, plausible.value) == (["other"], 4)
    assert 7 < story.value <= 8
    assert 1 <= judge.rate("word4 word1 word2 word3", STORYTELLING).value < 2
    judged = {judgement.subject: judgement for judgement in context.observed().judgements}
    assert judged["plausibility"].judge == "scripted"
    assert judged["storytelling"].judge.startswith("fitted:judge.json#")
    assert "on 90 texts of labels.csv" in judged["storytelling"].calibration
    assert judge.rate("grandmother", dataclasses.replace(STORYTELLING, question="Is it short?")).value == 4
    assert judge.pick("grandmother word1 word2", "Which?", ["questioning", "storytelling"]) == "storytelling"

    assert main(["calibrate", "labels.csv", "--judge", "fitted:judge.json"]) == 4
    assert "fitted to every text" in capsys.readouterr().err
    labelled_file("fresh.csv", count=30)
    assert main(["calibrate", "fresh.csv", "--judge", "fitted:judge.json"]) == 0
    with CaseContext() as context:
        open_judge("fitted:judge.json", lambda name: scripted_model()).rate("word1", STORYTELLING)
    assert "on 30 texts of fresh.csv" in context.observed().judgements[0].calibration


def test_a_fitted_judge_of_format_1_opens_and_replays_without_its_embedder(tmp_path, monkeypatch):
    def rate(mode):
        with pool_of(ScriptedBackend(None), cache_mode=mode, cache_dir=tmp_path) as pool:
            return open_judge(f"fitted:{SAMPLE}", pool.model).rate("grandmother word1 word2 word3", STORYTELLING)

    rating = rate("use")
    assert 7 < rating.value <= 8
    monkeypatch.setattr(models, "Embedder", None)
    assert rate("replay") == rating


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 2}, "Upgrade"), ({"terms": []}, "not a whole"), ({"rubrics": 3}, "rubrics: expected")],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    path = tmp_path / "judge.json"
    path.write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(InputError, match=message):
        open_judge(f"fitted:{path}", lambda name: scripted_model())
