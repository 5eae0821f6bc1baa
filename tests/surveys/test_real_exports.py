"""Real exports and studies, against the counts and figures that their collectors give."""

import csv
from collections import Counter

import pytest

from persona_test.cli import main
from persona_test.surveys import load_qualtrics, load_survey

pytestmark = pytest.mark.filterwarnings("ignore:The options of")


@pytest.fixture
def exports(shared_data):
    return shared_data / "exports"


def twin(shared_data, study, **options):
    folder = shared_data / "twin-2k" / study
    return load_qualtrics(folder / "people.csv", folder / "survey.qsf", **options)


def rows_of(path, *keys):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[keys[0]] if len(keys) == 1 else tuple(map(row.get, keys)): row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    ("name", "people", "key", "counts"),
    [
        ("qualtrics_current.csv", 1, "Q1", {"2": 1}),
        ("qualtrics_legacy.csv", 1, "Q1", {"2": 1}),
        ("qualtrics_legacy.csv", 1, "Q2", {"Hello World!": 1}),
        ("qualtrics_2016.csv", 5, "Q4", {"12": 3, "11": 1, "10": 1}),
        ("qualtrics_music_labels.tsv", 119, "Q8", {"Yes": 56, "No": 54}),
        ("qualtrics_music_values.tsv", 119, "Q8", {"35": 56, "36": 54}),
        ("qualtrics_music_values.tsv", 119, "Finished", {"1": 91}),
        ("qualtrics_music_labels_utf16.derived.tsv", 20, "Q8", {"Yes": 11, "No": 9}),
        ("qualtrics_ranks.csv", 26, "Vegetable", {"Cucumber": 7, "Lettuce": 6, "Write-In": 6, "Cauliflower": 4}),
        ("surveymonkey_star_wars.csv", 1186, "Which character shot first?", {"Han": 325, "Greedo": 197}),
        ("google_forms_dask_2020.csv", 239, "Is Dask stable enough for you?", {"Yes": 191, "No": 41}),
        ("google_forms_dask_2020.csv", 239, "Dask APIs", {"DataFrame": 179}),
        ("google_forms_dask_2021.csv", 40, "Is Dask stable enough for you?", {"Yes": 34, "No": 5}),
        ("stata_wages.dta", 400, "marr", {"Married": 256, "Not married": 144}),
        ("stata_missing.dta", 1, "var9", {"1": 1}),
        ("spss_sample.zsav", 5, "myord", {"low": 3, "medium": 1, "high": 1}),
    ],
)
def test_each_export_gives_its_reference_counts(exports, name, people, key, counts):
    survey = (load_qualtrics if name.startswith("qualtrics") else load_survey)(exports / name)
    assert len(survey.respondents) == people
    assert survey.counts(key).items() >= counts.items()
    assert all(question.closeness(question.recorded) == pytest.approx(1) for question in survey.questions())


def test_a_definition_gives_recoded_values_their_texts(exports):
    survey = load_qualtrics(exports / "qualtrics_2016.csv", exports / "qualtrics_2016.qsf")
    assert "".join(question.answer[-1] for question in survey.questions("Q4")) == "33231"


def test_labels_and_values_give_the_same_kinds(exports):
    labels, values = (load_qualtrics(exports / f"qualtrics_music_{form}.tsv") for form in ("labels", "values"))
    assert labels.items["Q12_1"].options == ("None at all", "A little", "A moderate amount", "A lot", "The most")
    assert [(one.items["Q10"].kind, one.items["Q9"].kind) for one in (labels, values)] == [("number", "text")] * 2
    assert len(labels.questions("Q12")) == len(values.questions("Q12")) > 600


def test_boxes_ranks_and_a_matrix_of_surveymonkey(exports):
    survey = load_survey(exports / "surveymonkey_star_wars.csv", profile=["Gender"])
    (seen,), (ranked,) = ([i.key for i in survey.items.values() if i.kind == kind] for kind in ("several", "rank"))
    ticked = [person for person in survey.respondents if person.answers.get(seen)]
    all_six = [person for person in ticked if len(person.answers[seen]) == 6]
    firsts = Counter(person.answers[ranked][0] for person in all_six if ranked in person.answers)
    assert (len(ticked), len(all_six), firsts["Star Wars: Episode V The Empire Strikes Back"]) == (835, 471, 169)
    assert sum(bool(item.parent) for item in survey.items.values()) == 14
    assert survey.personas[0].profile == "Gender: Male."


def test_an_option_may_hold_the_comma_that_joins_answers(exports):
    items = load_survey(exports / "google_forms_dask_2021.csv").items
    assert items["How often do you use Dask?"].kind == "choice"
    assert "I use Dask all the time, even when I sleep" in items["How often do you use Dask?"].options
    assert (items["Dask APIs"].kind, "DataFrame" in items["Dask APIs"].options) == ("several", True)


def test_each_respondent_reads_their_own_condition(shared_data):
    survey = twin(shared_data, "digital_certification", id="TWIN_ID")
    questions = survey.questions("DV1_1", condition="item")
    assert Counter((one.condition, "digital passport" in one.context) for one in questions) == {
        ("1", True): 302,
        ("0", False): 298,
    }
    assert not any("${" in one.context + one.text or "<" in one.context for one in survey.questions())
    kinds = {key: survey.items[key].kind for key in ("WTP", "Open", "own", "DV1_3")}
    assert kinds == {"WTP": "number", "Open": "text", "own": "choice", "DV1_3": "choice"}
    assert survey.items["fami_NFT"].positions == (1, 2, 3, 4, 5, 6, 7)
    assert not survey.doubts


def test_versions_loops_and_sliders(shared_data):
    donors = twin(shared_data, "defaults").versions("donor", {"OPTIN_Organ": 2, "OPTOUT_Organ": 1})
    counts = Counter(one.condition for one in donors if one.answer == one.counted)
    assert (len(donors), counts) == (600, {"OPTOUT_Organ": 182, "OPTIN_Organ": 170})
    platforms = twin(shared_data, "recommendation_algorithms")
    assert (len(platforms.respondents), platforms.items["Platform Use"].kind) == (598, "several")
    assert "TikTok" in platforms.items["1_Q16"].text and "Netflix" in platforms.items["2_Q16 (QID16)"].text
    slider = twin(shared_data, "infotainment").items["TC_BBC_7"]
    assert (slider.kind, slider.range) == ("number", (0, 100))


@pytest.mark.parametrize(
    ("study", "options"),
    [
        ("defaults", []),
        ("digital_certification", ["--range=DV1=18"]),
        ("recommendation_algorithms", []),
        ("infotainment", ["--range=Profile*=7"]),
    ],
)
def test_the_published_figures_are_reproduced(shared_data, tmp_path, study, options):
    folder = shared_data / "twin-2k" / study
    files = str(folder / "people.csv"), str(folder / "twins.csv")
    assert main(["survey", *files, "--id=TWIN_ID", f"--out={tmp_path}", *options]) == 0
    found, published = rows_of(tmp_path / "items.csv", "item"), rows_of(folder / "published.csv", "variable name")
    assert found.keys() == published.keys()
    names = {"n": "sample size", "people_mean": "mean_human", "agent_mean": "mean_twin", "people_sd": "std_human"}
    names["correlation"] = "correlation between the responses from humans vs. their twins"
    names |= {"correlation_low": "CI_lower", "accuracy": "accuracy between humans vs. their twins"}
    for item, row in published.items():
        for ours, theirs in names.items():
            if row[theirs] and found[item][ours]:
                assert float(found[item][ours]) == pytest.approx(float(row[theirs]), abs=1e-4), (item, ours)


@pytest.mark.parametrize(
    ("study", "condition", "item", "people", "agent", "verdict"),
    [
        ("defaults", "OPTIN_Organ,OPTOUT_Organ", "target_behavior_organ", (0.044, -0.035, 0.123), 0.338, "exaggerated"),
        ("defaults", "OPTIN_Green,OPTOUT_Green", "target_behavior_green", (0.247, 0.169, 0.324), 0.070, "flattened"),
        ("digital_certification", "item", "DV1", (0.142, -0.102, 0.386), -0.412, "reversed"),
        ("digital_certification", "item", "log_WTP", (0.251, 0.118, 0.384), 0.037, "flattened"),
    ],
)
def test_the_four_effects(shared_data, tmp_path, study, condition, item, people, agent, verdict):
    files = (str(shared_data / "twin-2k" / study / name) for name in ("people.csv", "twins.csv"))
    assert main(["survey", *files, "--id=TWIN_ID", f"--condition={condition}", f"--out={tmp_path}"]) == 0
    row = rows_of(tmp_path / "effects.csv", "item")[item]
    figures = [float(row[name]) for name in ("people", "people_low", "people_high", "agent")]
    assert (figures, row["verdict"]) == (pytest.approx([*people, agent], abs=0.0015), verdict)


@pytest.mark.parametrize(
    ("year", "person", "vote", "agent", "party", "everyone", "independents"),
    [
        (2012, "caseid", "presvote2012_x", "p_romney", "pid_x", 0.9007, 0.307),
        (2016, "V160001_orig", "V162062x", "p_trump", "V161158x", 0.9233, 0.410),
    ],
)
def test_out_of_one_many(shared_data, tmp_path, year, person, vote, agent, party, everyone, independents):
    file = str(shared_data / "out-of-one-many" / f"full_results_{year}_2.csv")
    options = f"--id={person}", f"--items={vote}={agent}", f"--keep={vote}=1,2", f"--groups={party}"
    assert main(["survey", file, file, *options, f"--out={tmp_path}"]) == 0
    group = rows_of(tmp_path / "groups.csv", "group")[f"{party} = 4"]
    assert float(rows_of(tmp_path / "items.csv", "item")[vote]["tetrachoric"]) == pytest.approx(everyone, abs=1e-4)
    assert float(group["tetrachoric"]) == pytest.approx(independents, abs=1e-3)
    assert "less accurate than for others" in group["failures"]
