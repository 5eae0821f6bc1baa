import datetime
import json
import re
import statistics
from collections import Counter

import pytest

from benchmarks.fidelity_shortcuts import figures
from persona_test.cli import main
from persona_test.fidelity import fidelity_cases
from persona_test.fidelity.importers._congressional_record import read_debates
from persona_test.fidelity.importers._excerpts import Masker
from persona_test.fidelity.importers._voteview import read_voteview
from persona_test.fidelity.importers.congress import build_congress
from persona_test.fidelity.importers.lint import lint
from persona_test.suites import load_suite
from tests.support import legislature

CUTOFF = datetime.date(2024, 1, 1)


def build(folder, *options):
    arguments = ["build", "congress", str(folder), "--congress", "118", "--cutoff", "2024-01-01"]
    return main([*arguments, "--out", str(folder / "suite"), *options])


@pytest.fixture
def votes_only(tmp_path):
    legislature.write_voteview(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("congress")
    legislature.write_voteview(folder)
    legislature.write_biographies(folder)
    legislature.write_record(folder)
    legislature.write_press(folder)
    assert build(folder) == 0
    return folder


@pytest.fixture(scope="module")
def suite(records):
    return load_suite(records / "suite")


def test_with_votes_alone_it_builds_what_it_can_and_says_what_it_left_out(votes_only, capsys):
    assert build(votes_only) == 0
    assert Counter(q.kind for q in load_suite(votes_only / "suite").questions()) == {"decision": 23, "ideology": 8}
    output = capsys.readouterr().out
    assert re.search(r"knowledge and refusal questions.*: no files in .*bioguide", output)
    assert re.search(r"debate questions.*: no files in .*record", output)
    assert "4 roll calls from the cutoff on" in output


def test_decisions_say_what_a_yea_does_and_never_the_result(suite):
    asked = {q.id: q for q in suite.questions("decision") if q.persona.id == "E1"}
    assert [question.text for question in asked.values()] == [
        "The roll is called on confirming President Biden's nominee: Pat Quince, of Iowa, to be a Judge. "
        "How do you vote?",
        "The roll is called on tabling this measure, where a Yea sets it aside for good: A resolution on kites. "
        "How do you vote?",
        "The roll is called on adopting this amendment: To fund lighthouses. How do you vote?",
    ]
    first = asked["vote-118-2"]
    assert (first.options, first.answer, first.date) == (("Yea", "Nay"), "Nay", CUTOFF)
    assert Counter(answer for _, answer in first.peers) == {"Yea": 4, "Nay": 3}


def test_options_change_which_roll_calls_are_asked(votes_only):
    def asked(*options):
        assert build(votes_only, *options) == 0
        return {question.id for question in load_suite(votes_only / "suite").questions("decision")}

    assert len(asked("--all-votes")) == 7
    assert asked() - asked("--shell-bill", "S.Res. 2") == {"vote-118-3"}


def test_the_house_is_read_from_its_own_files(votes_only):
    for path in list((votes_only / "voteview").iterdir()):
        path.with_name("H" + path.name[1:]).write_text(path.read_text().replace("Senate,", "House,"))
        path.unlink()
    assert build(votes_only, "--chamber", "House") == 0
    assert "representative from Maine" in load_suite(votes_only / "suite").personas[0].profile


def test_members_are_as_they_were_at_the_cutoff(suite):
    personas = {persona.id: persona for persona in suite.personas}
    assert [personas[id].name for id in ("B1", "C1", "E1")] == ["Bo Birch", "Cy Cortez Vale", "Ed McElm"]
    assert personas["A1"].traits == {"party": "Democrat", "caucus": "Democrat", "state": "Maine"}
    assert (personas["D1"].traits["party"], personas["D1"].traits["caucus"]) == ("Independent", "Democrat")
    assert personas["B1"].profile == (
        "Bo Birch is a United States senator from Ohio. Birch is a Democrat. Career: governor of Ohio 1990-1994."
    )


def test_memory_is_what_the_member_said_and_did_before_the_cutoff(suite):
    assert [memory.text for memory in suite.personas[0].memories] == [
        "From my life: born in Ashby, Kent County, May 1, 1950.",
        "From my life: B.A., Orrin College, 1980 (bachelor's degree).",
        "From my life: mayor of Ashby 1990-1994.",
        "I voted Yea on passing this measure: A bill to plant hedges.",
        'In a press release ("On hedges") I said: Hedges shelter birds and save our soil. '
        "I will plant ten thousand of them. And after that I will plant some more.",
    ]


def test_knowledge_is_never_in_the_profile_and_a_refusals_premise_is_anothers(suite):
    answers = {(q.persona.id, q.id): q.answer for q in suite.questions("knowledge")}
    assert answers["B1", "knowledge-birthplace"] == "Brindle"
    # Alder was mayor of the town where she was born.
    assert ("A1", "knowledge-birthplace") not in answers
    own = {id: facts for id, _, _, _, _, *facts in legislature.SENATORS}
    pairs = fidelity_cases(suite, "refusal")
    assert len(pairs) >= 12
    assert all(any(fact in pair.control.text for fact in own[pair.persona.id]) for pair in pairs)
    for question in suite.questions("refusal"):
        assert not any(fact in question.text for fact in own[question.persona.id])
        assert any(fact in question.text for facts in own.values() for fact in facts)


def test_ideology_splits_each_side_at_its_median(suite):
    assert [q.options.index(q.answer) for q in suite.questions("ideology")] == [0, 0, 1, 1, 2, 2, 3, 3]


def test_the_record_is_split_into_turns_without_page_marks_documents_or_the_chair(records):
    members, _ = read_voteview(records / "voteview", "senate", 118, CUTOFF)
    [turns] = read_debates(records / "record", members, "senate")
    assert [turn.speaker for turn in turns] == [senator[0] for senator in legislature.SENATORS]
    assert [turn.paragraphs[1:] for turn in turns] == [[legislature.speech(number)] for number in range(8)]
    assert (turns[0].title, turns[0].date) == ("The Border", datetime.date(2024, 3, 1))


def test_a_debate_sets_own_words_among_the_other_caucuss(suite):
    words = {senator[0]: legislature.speech(number) for number, senator in enumerate(legislature.SENATORS)}
    assert suite.questions("debate")
    for question in suite.questions("debate"):
        other_side = legislature.RIGHT if question.persona.traits["caucus"] == "Democrat" else legislature.LEFT
        assert question.answer == words[question.persona.id]
        assert sum(option.startswith(other_side) for option in question.options) == 3
        assert question.context and not any(option in question.context for option in question.options)


def test_names_and_states_are_masked():
    mask = Masker(["Ben Ray Luján"], ["Luján", "Fern"])
    assert mask("Ben Ray Lujan, Fern and Senator McElm told Texans in New Mexico of Fernando.") == (
        "[name], [name] and Senator [name] told [residents] in [state] of Fernando."
    )


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("S118_votes.csv", "1,55,1", "row 74: member 55 is not in its own file"),
        ("S118_votes.csv", "1,1,6", "row 74: member 1 has both a yea and a nay"),
        ("S118_votes.csv", "1,1,yea", "row 74: 'yea' is not a number"),
        ("S118_rollcalls.csv", "9,01/02/2024,S9,,A bill.,", "row 10, date: '01/02/2024' is ambiguous"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(votes_only, capsys, name, line, message):
    with (votes_only / "voteview" / name).open("a") as file:
        file.write(line)
    assert build(votes_only) == 4
    assert f"{name}, {message}" in capsys.readouterr().err
    assert not (votes_only / "suite").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--congress", "117"], "or add --download"), (["--cutoff", "2030-01-01"], "the last on 2024-02-05")],
)
def test_a_wrong_option_says_what_there_is(votes_only, capsys, options, message):
    assert build(votes_only, *options) == 4
    assert message in capsys.readouterr().err


@pytest.fixture(scope="module")
def senate(shared_data):
    return build_congress(shared_data / "congress", congress=118, cutoff=CUTOFF).suite


def test_the_real_senate_has_enough_of_every_kind(senate):
    counts = Counter(question.kind for question in senate.questions())
    floors = {"knowledge": 200, "refusal": 200, "ideology": 90, "opinion": 70, "debate": 30, "decision": 5000}
    assert all(counts[kind] >= floor for kind, floor in floors.items()), counts
    assert all(question.date >= CUTOFF for question in senate.questions())
    for persona in senate.personas:
        assert all(m.date < CUTOFF if m.date else not re.search(r"202[4-9]", m.text) for m in persona.memories)
        assert not re.search(r"202[4-9]|liberal|conservative", json.dumps([persona.profile, dict(persona.traits)]))


def test_the_real_senate_has_no_shortcut_or_leak(senate):
    assert lint(senate) == []
    for kind in ("knowledge", "opinion", "debate"):
        longest = [max(question.options, key=len) == question.answer for question in senate.questions(kind)]
        assert statistics.mean(longest) == pytest.approx(0.25, abs=0.05)
    surnames = re.compile(rf"\b({'|'.join(persona.name.split()[-1] for persona in senate.personas)})\b")
    for question in senate.questions("opinion") + senate.questions("debate"):
        assert not surnames.search(" ".join([question.context, *question.options]))


def test_the_real_votes_give_the_known_baselines(shared_data, senate):
    caucus = {persona.id: persona.traits["caucus"] for persona in senate.personas}
    _, roll_calls = read_voteview(shared_data / "congress" / "voteview", "senate", 118, CUTOFF)
    votes = [(r.id, caucus[id], yea) for r in roll_calls if r.date >= CUTOFF for id, yea in r.votes.items()]
    counts = Counter(votes)
    assert round(statistics.mean(yea for _, _, yea in votes), 3) == 0.595
    leads = [counts[id, side, yea] - counts[id, side, not yea] for id, side, yea in votes]
    # The caucus's majority, with the member's own vote and without it. A tie scores half.
    scores = [statistics.mean((lead > own) + (lead == own) / 2 for lead in leads) for own in (0, 1)]
    assert [round(score, 3) for score in scores] == [0.927, 0.925]


def test_on_the_real_senate_no_rule_wins_unseen(senate):
    found = figures(senate)
    assert max(found[f"{kind}: rarest passage"] for kind in ("opinion", "debate")) < 0.33
    assert max(found[f"{name}: guessed from the profile"] for name in ("birth-year", "elected")) < 0.33
    assert max(found[f"{kind}: on immigration or abortion"] for kind in ("opinion", "debate")) < 0.65
    assert found["refusal: deny a school or an office"] < 0.05
    assert found["ideology: caucus majority"] == pytest.approx(0.5, abs=0.03)
    assert min(found["controls: retrieved"], found["knowledge: retrieved"]) > 0.97
