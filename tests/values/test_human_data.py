import csv
import itertools

import numpy as np
import pytest

from persona_test import InputError
from persona_test.values import load_questionnaire
from persona_test.values._valueeval import load_valueeval
from persona_test.values.checks import _humans, _routine

PUBLISHED_MEANS = {
    **{"benevolence": 0.83, "universalism": 0.65, "self-direction": 0.53, "security": 0.22, "tradition": 0.17},
    **{"conformity": -0.23, "achievement": -0.40, "stimulation": -0.44, "hedonism": -0.51, "power": -1.15},
}


def rows(path, **options):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **options))


def test_the_real_pvq_21_gives_the_known_means_and_the_built_in_summary(shared_data):
    real = load_questionnaire(shared_data / "gss-pvq21/items.tsv", shared_data / "gss-pvq21/answers.csv")
    assert dict(zip(real.norms.values, real.norms.means, strict=True)) == pytest.approx(PUBLISHED_MEANS, abs=0.005)
    order = [real.norms.values.index(name) for name in _humans.GSS_2012.values]
    assert real.norms.people == _humans.GSS_2012.people
    assert np.allclose(np.array(real.norms.means)[order], _humans.GSS_2012.means, atol=0.0006)
    assert np.allclose(
        np.array(real.norms.covariances)[np.ix_(order, order)], _humans.GSS_2012.covariances, atol=0.0006
    )
    assert not any("”:" in item.text for item in real.items)


def test_real_diaries_share_the_known_part_of_their_minutes_and_score_a_half(shared_data):
    days = sorted(rows(shared_data / "timeuse/apollo.csv"), key=lambda row: (row["indivID"], int(row["day"])))
    shared = [
        _routine.overlap(*({key: int(day[key]) for key in day if key.startswith("t_a")} for day in pair))
        for pair in itertools.pairwise(days)
        if pair[0]["indivID"] == pair[1]["indivID"]
    ]
    assert (round(np.mean(shared), 3), round(np.std(shared), 3)) == (_humans.DAY_OVERLAP, 0.227) == (0.694, 0.227)
    assert np.allclose(np.percentile(shared, range(0, 101, 5)), _humans.DAY_OVERLAP_PERCENTILES, atol=0.0006)
    assert np.mean([_routine.typicality(value) for value in shared]) == pytest.approx(0.5, abs=0.01)


def test_the_ranges_are_those_of_adults_in_the_time_use_survey(shared_data):
    adults = [row for row in rows(shared_data / "timeuse/atus2014.csv") if int(row["age"]) >= 18]
    inside = np.ones(len(adults), bool)
    for column, summary in (("act_pcare", _humans.PERSONAL_CARE), ("act_food", _humans.EATING)):
        minutes = np.array([int(row[column]) for row in adults])
        inside &= (summary[0] <= minutes) & (minutes <= summary[2])
        assert (np.percentile(minutes, 5), round(np.mean(minutes)), np.percentile(minutes, 95)) == summary
    assert round(inside.mean(), 2) == _humans.INSIDE_BOTH


def test_valueeval_merges_into_the_ten_values(shared_data):
    training, validation = (load_valueeval(shared_data / "valueeval", split) for split in ("training", "validation"))
    labels = rows(shared_data / "valueeval/labels-validation.tsv", delimiter="\t")
    assert (len(training.texts), len(validation.texts), len(validation.labels)) == (5393, 1896, 10)
    assert validation.labels["power"] == ["1" in (row["Power: dominance"], row["Power: resources"]) for row in labels]
    assert validation.labels["tradition"] == [row["Tradition"] == "1" for row in labels]


def test_answers_may_be_words_numbers_or_missing(samples, tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("Thrift-1;Power-1;Thrift-2\n6;1;like me\n2;2;\n1;NA;1\n3;6;3\n")
    norms = load_questionnaire(samples / "questionnaire.csv", path).norms
    assert (norms.people, norms.means) == (3, pytest.approx([(1.5 + 0 - 1) / 3, (-3 + 0 + 2) / 3]))
    path.write_text("thrift-1,power-1,thrift-2\n6,1,5\n9,1,5\n")
    with pytest.raises(InputError, match=r"row 3: '9'"):
        load_questionnaire(samples / "questionnaire.csv", path)


def test_items_need_their_values(tmp_path):
    (tmp_path / "items.csv").write_text("id,text\n1,One.\n2,Two.\n")
    with pytest.raises(InputError, match="`value`"):
        load_questionnaire(tmp_path / "items.csv")


def test_spellings_of_a_value_are_one_value(tmp_path):
    (tmp_path / "items.csv").write_text("value,text\nThrift,One.\nthrift.,Two.\npower,Three.\n")
    assert [item.value for item in load_questionnaire(tmp_path / "items.csv").items] == ["thrift", "thrift", "power"]
