import json
import statistics

import pyreadstat
import pytest
from statsmodels.datasets import anes96

from persona_test.core.errors import InputError
from persona_test.surveys import anes_1996, load_america_in_one_room, load_opinionqa, load_pew

SCALES = {"ideology": "selfLR", "clinton": "ClinLR", "dole": "DoleLR"}


def test_anes_equals_the_table_in_statsmodels():
    table = anes96.load_pandas().data
    for key, codes in (("vote", table.vote), *((k, table[c] - 1) for k, c in SCALES.items())):
        assert [question.options.index(question.answer) for question in anes_1996().questions(key)] == codes.tolist()
    assert [int(persona.traits["age"]) for persona in anes_1996().personas] == table.age.tolist()


def test_anes_party_identity_predicts_the_known_share_of_votes():
    by_party = anes_1996().counts("vote", by="party")
    assert sum(max(votes.values()) for votes in by_party.values()) / 944 == pytest.approx(0.905, abs=0.001)
    assert by_party["strong Democrat"] == {"Bill Clinton, the Democrat": 197, "Bob Dole, the Republican": 3}


def test_the_asked_answer_is_not_in_the_persona():
    for question in anes_1996().questions("ideology"):
        assert question.answer.lower() not in f"{question.persona.profile} {question.persona.traits}".lower()
    for question in anes_1996().questions("vote"):
        assert "Clinton" not in repr(question.persona)
        assert question.persona.traits["ideology"] in question.persona.profile


def test_samples_are_seeded_and_nested_and_keep_everyone_as_peers():
    def ids(people, seed):
        return [persona.id for persona in anes_1996().sample(people, seed=seed).personas]

    assert ids(12, 3) == ids(60, 3)[:12] != ids(12, 4)
    assert len(set(ids(5000, 3))) == 944
    assert len(anes_1996().sample(60, seed=0).sample(5, seed=0).questions("vote")[0].peers) == 944


def test_wrong_arguments_are_refused():
    with pytest.raises(InputError, match="It has: vote, ideology"):
        anes_1996().questions("votes")
    with pytest.raises(InputError, match="from 1 up"):
        anes_1996().sample(0, seed=0)


@pytest.fixture(scope="module")
def wave_26(shared_data):
    return load_pew(shared_data / "opinionqa" / "ATP W26.sav", info=shared_data / "opinionqa" / "info.csv")


def test_wave_26_party_counts_equal_the_published_ones(wave_26, shared_data):
    published = json.loads((shared_data / "opinionqa" / "POLPARTY_data.json").read_text(encoding="utf-8"))
    names = {None: "Refused", "Something else": "Other"}
    assert (len(wave_26.personas), len(wave_26.items)) == (4168, 44)
    for key in wave_26.items:
        ours = {
            names.get(party, party): {answer or "Refused": count for answer, count in answers.items()}
            for party, answers in wave_26.counts(key, by="party").items()
        }
        # The published file has no count for the option "None", which pandas reads as a missing value.
        ours = {party: kept for party, row in ours.items() if (kept := {a: n for a, n in row.items() if a != "None"})}
        assert ours == {party: row for party, row in published[key].items() if isinstance(row, dict) and row}, key


def test_wave_26_has_its_weights_scales_and_no_refusals(wave_26, shared_data):
    frame, _ = pyreadstat.read_sav(str(shared_data / "opinionqa" / "ATP W26.sav"), usecols=["WEIGHT_W26"])
    assert [person.weight for person in wave_26.respondents] == pytest.approx(frame.WEIGHT_W26.tolist())
    assert wave_26.items["GUNSAFE_W26"].positions == (1, 1.5, 2)
    assert wave_26.items["IMPREASONGUN_W26"].positions is None
    assert not any("Ref" in persona.profile or "DK" in persona.profile for persona in wave_26.personas)


def test_pew_without_opinionqa_finds_the_same_questions_among_others(wave_26, shared_data):
    alone = load_pew(shared_data / "opinionqa" / "ATP W26.sav")
    assert all(set(alone.items[key].options) == set(item.options) for key, item in wave_26.items.items())


def test_opinionqa_folder_of_wave_26_agrees_with_the_spss_file(wave_26, shared_data, tmp_path):
    source = shared_data / "opinionqa"
    columns = ["QKEY", "WEIGHT_W26", "F_PARTY_FINAL", "WORRYB_W26", "GUNSAFE_W26"]
    frame, _ = pyreadstat.read_sav(str(source / "ATP W26.sav"), usecols=columns, apply_value_formats=True)
    frame.rename(columns={"F_PARTY_FINAL": "POLPARTY"}).to_csv(tmp_path / "responses.csv")
    for name in ("info.csv", "metadata.csv"):
        (tmp_path / name).write_bytes((source / name).read_bytes())
    survey = load_opinionqa(tmp_path)
    assert list(survey.items.values()) == [wave_26.items["WORRYB_W26"], wave_26.items["GUNSAFE_W26"]]
    ours, theirs = (one.counts("GUNSAFE_W26", by="party", weighted=True) for one in (survey, wave_26))
    assert ours["Democrat"] == pytest.approx(theirs["Democrat"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "info.csv").write_text(
        "key,question,references,option_ordinal\n"
        "TEA_W1,Is there enough tea?,\"['Too much', 'Too little', 'About right', 'Refused']\",\"[1.0, 2.0, 1.5]\"\n"
        "OTHER_W2,From another wave,\"['A', 'B']\",\"[1, 2]\"\n"
    )
    (tmp_path / "metadata.csv").write_text("key,options\nPOLPARTY,\"['Republican', 'Democrat']\"\n")
    (tmp_path / "responses.csv").write_text(
        "QKEY,WEIGHT_W1,POLPARTY,TEA_W1\n7,2.5,Democrat,Too little\n8,1,Refused,About right\n9,1,Republican,Refused\n"
    )
    return tmp_path


def test_opinionqa_folder(folder):
    first, second = load_opinionqa(folder).questions()
    assert first.options == ("Too much", "About right", "Too little")
    assert (first.id, first.answer, first.weight, first.persona.profile) == (
        "TEA_W1-7",
        "Too little",
        2.5,
        "Party: Democrat.",
    )
    assert second.persona.traits == {}


def test_opinionqa_cells_are_never_run(folder):
    (folder / "metadata.csv").write_text(f"key,options\nPOLPARTY,\"[open('{folder}/ran', 'w')]\"\n")
    with pytest.raises(InputError, match="row 2: options must hold a Python list"):
        load_opinionqa(folder)
    assert not (folder / "ran").exists()


def test_opinionqa_folder_without_responses_says_what_to_do(folder):
    (folder / "responses.csv").unlink()
    with pytest.raises(InputError, match=r"no responses\.csv.*load_pew"):
        load_opinionqa(folder)


def test_america_in_one_room_moves_as_much_as_is_known(shared_data):
    before, after = (load_america_in_one_room(shared_data / "america-in-one-room", wave=w) for w in ("before", "after"))
    assert (len(before.personas), len({persona.traits["group"] for persona in before.personas})) == (523, 40)
    first, second = ({q.id: q.options.index(q.answer) for q in survey.questions()} for survey in (before, after))
    moves = [abs(first[key] - second[key]) / 10 for key in first.keys() & second.keys()]
    assert statistics.fmean(moves) == pytest.approx(0.199, abs=0.001)
    assert moves.count(0) / len(moves) == pytest.approx(0.328, abs=0.001)
