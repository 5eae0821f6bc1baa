"""`compare_answers` on DataFrames: its figures against pandas and statsmodels, and its verdicts on planted faults."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import wasserstein_distance
from statsmodels.stats.weightstats import DescrStatsW

from persona_test import InputError
from persona_test.surveys import compare_answers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def people_of(count, seed=0):
    """Three items of one trait, which differs between four age groups."""
    random = np.random.default_rng(seed)
    age = np.resize(["18-29", "30-44", "45-64", "65+"], count)
    trait = random.normal(size=count) + 0.4 * (age == "65+")
    items = {name: (4 + trait + random.normal(0, 0.7, count)).round().clip(1, 7) for name in ("a", "b", "c")}
    return pd.DataFrame({"id": range(count), "age": age, **items})


def texts(study):
    return [finding.text for finding in study.tables.findings]


def test_weights_enter_every_figure():
    people = people_of(300).assign(w=lambda frame: 0.2 + frame.a**2 / 10)
    agents = people.assign(a=(people.a + people.b - people.c).clip(1, 7)).drop(columns="w")
    row = compare_answers(people, agents, id="id", weight="w", items="a").to_dataframe().iloc[0]
    both = DescrStatsW(np.column_stack([people.a, agents.a]), people.w)
    expected = {
        "people_mean": both.mean[0],
        "agent_sd": both.std[1] * np.sqrt(300 / 299),
        "correlation": both.corrcoef[0, 1],
        "accuracy": 1 - np.average(abs(people.a - agents.a), weights=people.w) / 6,
        "exact": np.average(people.a == agents.a, weights=people.w),
        "distance": wasserstein_distance(people.a, agents.a, people.w, people.w) / 6,
    }
    assert dict(row[list(expected)]) == pytest.approx(expected, abs=1e-6)


def test_an_agent_that_is_wrong_for_a_heavy_minority_fails():
    people = pd.DataFrame({"id": range(1000), "vote": np.resize([0, 0, 0, 1], 1000), "w": [1 / 9] * 900 + [9] * 100})
    agents = people.assign(vote=np.where(people.w > 1, 1 - people.vote, people.vote))
    (weighted,), (plain,) = (
        compare_answers(people, agents, id="id", items="vote", weight=weight).tables.items for weight in ("w", None)
    )
    assert (weighted.accuracy, weighted.similar, plain.accuracy, plain.failures) == pytest.approx(
        (0.1, "fail", 0.9, "")
    )


@pytest.mark.parametrize("id", ["id", ()])
def test_one_brand_for_everyone_fails(id):
    people = pd.DataFrame({"id": range(200), "brand": np.resize(["A", "A", "B", "C", "D"], 200)})
    study = compare_answers(people, people.assign(brand="A"), id=id)
    (row,) = study.tables.items
    assert (row.distance, row.similar) == (pytest.approx(0.6), "fail")
    assert "A too often" in row.failures and "too alike" in row.failures
    assert compare_answers(people, people, id=id).tables.items[0].failures == ""


def test_an_agent_that_ignores_a_small_clear_effect_is_flattened():
    # Bertrand and Mullainathan: 235 and 157 of 2,435 applications got a call.
    calls = np.concatenate([np.arange(2435) < 235, np.arange(2435) < 157]).astype(int)
    people = pd.DataFrame({"id": range(4870), "name": ["white"] * 2435 + ["black"] * 2435, "call": calls})
    (blind,), (faithful,) = (
        compare_answers(people, agents, id="id", condition="name").tables.effects
        for agents in (people.assign(call=0), people)
    )
    assert (blind.people, blind.verdict, faithful.verdict) == (pytest.approx(78 / 2435), "flattened", "matches")


def test_effects_have_weights_and_clusters():
    random = np.random.default_rng(0)
    person = np.repeat(range(200), 5)
    frame = pd.DataFrame({"person": person, "arm": person % 2, "w": random.uniform(0.5, 2, 200)[person]})
    frame["y"] = (frame.arm + random.normal(size=200)[person] + random.normal(size=1000)).round()
    (row,) = compare_answers(frame, frame, weight="w", cluster="person", condition="arm").tables.effects
    fit = smf.wls("y ~ arm", frame, weights=frame.w).fit(cov_type="cluster", cov_kwds={"groups": frame.person})
    assert (row.people, row.people_se) == (pytest.approx(fit.params["arm"]), pytest.approx(fit.bse["arm"], rel=0.01))


def test_independent_samples_compare_distributions_and_no_individuals():
    study = compare_answers(people_of(800), people_of(1000, seed=1), groups="age", scales={"trait": ["a", "b", "c"]})
    assert texts(study) == []
    assert [(row.item, row.n, row.n_agents, row.accuracy, row.similar) for row in study.tables.items] == [
        (name, 800, 1000, None, "pass") for name in "abc"
    ]
    assert study.tables.scales[0].verdict == "pass"


def test_independent_agents_cannot_refuse_their_way_to_a_match():
    agents = people_of(600, seed=1).assign(a=lambda frame: frame.a.where(frame.id % 3 > 0))
    refused, answered = compare_answers(people_of(600), agents, items=["a", "b"]).tables.items
    assert (refused.failures, refused.similar, answered.failures) == ("no answer", "fail", "")


@pytest.mark.parametrize("scales", [None, {"trait": ["a", "b", "c"]}])
def test_items_drawn_independently_fail_with_or_without_a_scale(scales):
    agents = people_of(600, seed=1).assign(b=people_of(600, seed=2).b, c=people_of(600, seed=3).c)
    study = compare_answers(people_of(600), agents, items=list("abc"), scales=scales)
    assert [row.failures for row in study.tables.items] == [""] * 3
    assert {one.about for one in study.tables.findings} == {"correlations", *(["scales"] if scales else [])}


def test_the_largest_fault_leads_with_its_size_and_a_shared_one_is_said_once():
    people = people_of(1200)
    agents = people.assign(a=people.a + 1.6 * (people.age == "30-44"), b=people.b + 0.4)
    study = compare_answers(people, agents, id="id", groups="age")
    assert texts(study)[0].startswith("a, where age = 30-44: too high (by 1.6:")
    assert study.tables.findings[0].size == pytest.approx(1.6 / people.a.std(), abs=0.01)
    assert [text.partition(" (")[0] for text in texts(study) if text.startswith("b")] == ["b: too high"]
    assert all("too high" in row.failures for row in study.tables.groups if row.item == "b")
    assert [(row.similar, row.failures) for row in study.tables.items[::2]] == [
        ("fail", "too high; differs where age = 30-44"),
        ("pass", ""),
    ]
    assert study.charts["groups"].title == "a by age"


def test_many_healthy_groups_give_no_finding():
    people, agents = (people_of(1500, seed).assign(town=lambda frame: frame.id % 50) for seed in (0, 1))
    assert texts(compare_answers(people, agents, groups="town")) == []


def test_groups_that_do_not_differ_among_people_get_no_slope():
    people = people_of(400).assign(coin=lambda frame: frame.id // 4 % 2, side=lambda frame: frame.a > 4)
    overall = compare_answers(people, people.assign(a=people.b), id="id", groups=["coin", "side"]).tables.overall
    assert {row.name for row in overall if "gaps" in row.name} == {
        "error in gaps by coin",
        "gaps by side",
        "error in gaps by side",
    }


@pytest.fixture(scope="module")
def population():
    """Agents that follow their people, with a bias of 1."""
    people = people_of(2348).assign(arm=lambda frame: frame.id // 4 % 2, w=lambda frame: 1 + frame.id % 3)
    people["pick"] = np.select([people.a < 4, people.a == 4], ["tea", "juice"], "coffee")
    return people, people.assign(a=people.a + 1 + (people.b > people.c))


def test_agents_without_a_person_correct_the_estimates(population):
    people, agents = population
    few = people.sample(200, random_state=0)
    study = compare_answers(few, agents, id="id", items=["a", "pick"], groups="age", condition="arm")
    rows = study.to_dataframe("estimates").set_index("item")
    own = agents.a[few.index]
    slope = np.cov(few.a, own)[0, 1] / own.var()
    assert rows.corrected["a"] == pytest.approx(few.a.mean() + slope * (agents.a.mean() - own.mean()))
    assert (rows.people_low["a"], rows.people_high["a"]) == pytest.approx(DescrStatsW(few.a).tconfint_mean())
    truths = {
        "a": people.a.mean(),
        "a, where age = 65+": people.a[people.age == "65+"].mean(),
        "a, 1 - 0": people.groupby("arm").a.mean().diff().iloc[1],
        "pick: tea": (people.pick == "tea").mean(),
    }
    for name, truth in truths.items():
        assert rows.corrected_low[name] < truth < rows.corrected_high[name]
        assert rows.agents_worth[name] > rows.n[name]
    assert (study.tables.items[0].n, rows.n_agents["a"], study.notes) == (200, 2348, [])


@pytest.mark.parametrize("dropped", [[], ["w"]])
def test_corrected_estimates_are_weighted(population, dropped):
    people, agents = (side.assign(w=np.where(population[0].a > 4, 3, 1)) for side in population)
    few = people.sample(300, random_state=0)
    (row,) = compare_answers(few, agents.drop(columns=dropped), id="id", items="a", weight="w").tables.estimates
    assert people.a.mean() < row.corrected_low < np.average(people.a, weights=people.w) < row.corrected_high


def test_people_who_are_no_random_sample_are_pointed_out(population):
    people, agents = population
    study = compare_answers(people[people.b > 4].head(200), agents, id="id", items="a")
    assert "do not look like a random sample" in study.notes[0]


def test_parquet_and_dataframes_give_what_csv_gives(tmp_path):
    people = people_of(60).assign(
        b=lambda frame: frame.b.astype("Int64").mask(frame.id == 3), yes=lambda frame: frame.c > 4
    )
    agents = people.assign(a=people.c).sample(frac=1, random_state=0)
    for name, frame in (("people", people), ("agents", agents)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        frame.to_parquet(tmp_path / f"{name}.parquet")
    csv, parquet = (
        compare_answers(tmp_path / f"people.{kind}", tmp_path / f"agents.{kind}", id="id")
        for kind in ("csv", "parquet")
    )
    assert csv.tables == parquet.tables == compare_answers(people.set_index("id"), agents, id="id").tables
    (tmp_path / "people.parquet").write_text("id,a\n1,2")
    with pytest.raises(InputError, match=r"people\.parquet: not a readable Parquet"):
        compare_answers(tmp_path / "people.parquet", agents)


@pytest.mark.parametrize(
    ("people", "agents", "accuracy", "n"),
    [
        (pd.Categorical(["cold", "warm", "hot"] * 2, ["cold", "warm", "hot"], ordered=True), ["warm"] * 6, 2 / 3, 6),
        (["1. White", "2. Black", "4. Asian"] * 2, ["2. Black"] * 6, 1 / 3, 6),
        (
            ["1. Very low", "7. Very high", "-9. Refused", "99. Haven't thought much"],
            ["7. Very high", "1. Very low"] * 2,
            0,
            2,
        ),
        (
            ["Disagree", "Neither agree nor disagree", "Agree"] * 2,
            ["Neither agree nor disagree"] * 5 + ["Pass"],
            0.7,
            5,
        ),
    ],
)
def test_labels_are_a_scale_only_where_they_have_an_order(people, agents, accuracy, n):
    people, agents = (pd.DataFrame({"id": range(len(side)), "q": side}) for side in (people, agents))
    (row,) = compare_answers(people, agents, id="id").tables.items
    assert (row.accuracy, row.n) == (pytest.approx(accuracy), n)


@pytest.mark.parametrize("count", [1, 2, 25])
@pytest.mark.parametrize("answer", [None, 4, "same"])
@pytest.mark.parametrize("id", ["id", ()])
def test_tiny_silent_or_constant_samples_are_written_and_never_match(tmp_path, count, answer, id):
    people = people_of(count)
    agents = people if answer == "same" else people.assign(a=answer, b=answer, c=answer)
    design = {"groups": "age", "scales": {"s": ["a", "-b"]}, "condition": ["age"] * (count > 1)}
    tables = compare_answers(people, agents, id=id, out=tmp_path, **design).tables
    assert "pass" not in [*(row.similar for row in tables.items), tables.scales[0].verdict]
    assert all(row.verdict == "cannot tell" for row in tables.effects)
    assert not any(re.search(r"\b(nan|inf)\b", path.read_text(encoding="utf-8")) for path in tmp_path.glob("*.*s[vg]*"))


def test_the_reference_alphas(shared_data):
    bfi = pd.read_csv(shared_data / "scales/bfi.csv")
    minus = {"A1", "C4", "C5", "E1", "E2", "O2", "O5"}
    scales = {name: ["-" * (f"{name}{n}" in minus) + f"{name}{n}" for n in range(1, 6)] for name in "ACENO"}
    random = np.random.default_rng(0)
    independent = bfi.apply(lambda column: random.permutation(column.to_numpy()))
    rows = compare_answers(bfi, independent, items="N1", scales=scales).tables.scales
    assert [row.people_alpha for row in rows] == pytest.approx([0.7038, 0.7293, 0.7609, 0.8133, 0.6025], abs=5e-5)
    assert all(abs(row.agent_alpha) < 0.1 and row.verdict == "fail" for row in rows)


def test_the_reference_conjoint(shared_data):
    file = shared_data / "conjoint/immigration.csv"
    design = {"cluster": "CaseID", "condition": ["Gender", "JobPlans"], "control": "Will Look for Work"}
    study = compare_answers(file, file, id=["CaseID", "contest_no", "profile"], items="ChosenImmigrant", **design)
    rows = {row.contrast: (row.people, row.people_se) for row in study.tables.effects}
    assert rows["Male - Female"] == pytest.approx((-0.0241, 0.0085), abs=5e-5)
    assert rows["Contract with Employer - Will Look for Work"] == pytest.approx((0.1192, 0.0122), abs=5e-5)


def test_the_reference_weights(shared_data):
    people = pd.read_csv(shared_data / "weighted/ces11.csv")
    study = compare_answers(people, people.drop(columns="weight"), items="education", weight="weight")
    (share,) = (row for row in study.tables.distributions if row.answer == "lessHS")
    assert (share.people, share.agent) == pytest.approx((0.0984, 0.1197), abs=5e-5)
    assert round(study.tables.items[0].effective_n) == 1632


def test_independent_agents_may_decline_as_often_as_people_do():
    people, agents = (
        people_of(600, seed).assign(a=lambda frame: frame.a.mask(frame.id % 5 == 0, 99)) for seed in (0, 1)
    )
    study = compare_answers(people, agents, groups="age")
    assert (texts(study), study.tables.items[0].n, study.notes) == ([], 480, ["Read as no answer: '99' in 'a'."])
