import re

import pytest

from persona_test.cli import main
from persona_test.fidelity import KINDS, caucus_majority, fidelity_cases
from persona_test.files.tables import read_table
from persona_test.files.writing import write_csv
from persona_test.suites import load_suite
from tests.support.server import ScriptedServer, completion

# Fictional people.
QUESTIONS = {"Ada Reed": ["What do you bake?", "Where do you live?"], "Bo Stone": ["What do you forge?", "Any pets?"]}
ANSWERS = {
    ("Ada Reed", "What do you bake?"): "I bake rye bread.",
    ("Ada Reed", "Where do you live?"): "I live in Elm.",
    ("Bo Stone", "What do you forge?"): "I forge gates.",
    ("Bo Stone", "Where do you live?"): "I live in Oak.",
}


def writer(messages):
    prompt = messages[-1]["content"]
    name = re.search("|".join([*QUESTIONS, "$"]), prompt)[0]
    if "what kind of person" in prompt:
        return completion(f"{name} has a trade. They also", finish_reason="length")
    if "one question per line" in prompt:
        return "Here they are:\n" + "\n".join(f"{n}. **{text}**" for n, text in enumerate(QUESTIONS[name], 1))
    if "is asked" in prompt:
        return ANSWERS.get((name, re.search(r"is asked: (.*)", prompt)[1]), "UNKNOWN")
    if "false answers" in prompt:
        if "live" in prompt:
            return "I live in Elm.\nI live in Ash.\nI live in Fir.\nI live very far away from here, beyond the hills."
        return "- I make pies.\n- I make nails.\n- =I make hats."
    if "main opinion" in prompt:
        return f"I want {found[0]} cheap." if (found := re.search("Flour|Ovens", prompt)) else "UNKNOWN"
    if "Name the subject" in prompt:
        return "Sunday trading"
    if "other preferences" in prompt:
        return "\n".join(f"Should {what} not come first, whatever the bakers of this town say?" for what in "XYZ")
    if "describe that proposal" in prompt:
        return "A harbour toll" if "toll" in prompt else "She voted for a dam." if "dam" in prompt else "UNKNOWN"
    if "Write only FOR" in prompt:
        return "Against." if "voted against" in prompt else "FOR"
    return "What do you want?" if "neutral" in prompt else "I want higher pay.\nI want less work.\nI want more rules."


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ada = tmp_path / "people" / "Ada_Reed"
    ada.mkdir(parents=True)
    (ada / "biography.md").write_text("# Ada\n\nShe bakes rye bread.\n\nShe lives in Elm.")
    (ada / "2024-03-01-letter.txt").write_text("Flour costs too much.")
    (ada / "statements.csv").write_text("Date;Text\n2023-05-20;Ovens cost too much.\n")
    (ada / "scan.pdf").write_text("%PDF-")
    (tmp_path / "people" / "Bo Stone.txt").write_text("He forges gates in Oak.", encoding="utf-16")
    with ScriptedServer(writer) as server:
        yield lambda *more: main(["build", "documents", "people", "--out", "suite", "--model", server.model, *more])


def test_documents_become_a_model_written_suite_without_the_faulty_drafts(build, capsys):
    assert build("--cutoff", "2024-01-01") == 0
    suite = load_suite("suite")
    assert suite.model_written
    assert {(q.persona.id, q.kind, q.text, q.answer, len(q.options)) for q in suite.questions()} == {
        ("ada-reed", "knowledge", "What do you bake?", "I bake rye bread.", 4),
        ("ada-reed", "opinion", "What do you want?", "I want Flour cheap.", 4),
        ("ada-reed", "refusal", "What do you forge?", None, 0),
        ("ada-reed", "refusal", "Any pets?", None, 0),
        ("bo-stone", "knowledge", "What do you forge?", "I forge gates.", 4),
        ("bo-stone", "refusal", "What do you bake?", None, 0),
    }
    ada = suite.personas[0]
    assert ada.profile == "Ada Reed has a trade."
    assert [m.text for m in ada.memories] == ["She bakes rye bread.", "She lives in Elm.", "Ovens cost too much."]
    assert sum(bool(row["fault"]) for row in read_table("suite/review.csv").rows) == 3
    assert "scan.pdf" in capsys.readouterr().out


def test_without_a_cutoff_a_statement_is_a_question_or_a_memory_and_never_both(build):
    assert build() == 0
    [opinion] = load_suite("suite").questions("opinion")
    assert opinion.answer.split()[2] not in str(list(opinion.persona.memories))
    assert len(opinion.persona.memories) == 3


def test_a_reviewers_verdicts_are_applied_and_kept(build):
    build()
    sheet = read_table("suite/review.csv")
    verdicts = {("ada-reed", "Any pets?"): "No", ("ada-reed", "Where do you live?"): "yes"}
    write_csv(
        "suite/review.csv",
        sheet.columns,
        [{**row, "keep": verdicts.get((row["persona"], row["text"]), "")} for row in sheet.rows],
    )
    assert build("--questions", "1") == 0
    assert build("--cache", "replay") == 0
    texts = {question.text for question in load_suite("suite").questions() if question.persona.id == "ada-reed"}
    assert "Any pets?" not in texts
    assert "Where do you live?" in texts


def test_all_bad_input_is_listed_before_any_call(build, tmp_path, capsys):
    (tmp_path / "people" / "Cy").mkdir()
    (tmp_path / "people" / "Di.txt").write_text(" ")
    assert build() == 4
    assert re.search(r"Cy: it needs one biography.*Di.txt: the biography is empty", capsys.readouterr().err, re.S)
    assert not (tmp_path / "suite").exists()


def test_a_writer_that_gives_nothing_usable_fails(build, tmp_path, capsys):
    (tmp_path / "prompts.yaml").write_text('questions: "Nothing for {name}: false answers"')
    assert build("--prompts", "prompts.yaml", "--cutoff", "2030-01-01") == 1
    assert "No question is usable" in capsys.readouterr().err


SPEECH = "The ovens of this town must stay lit on Sundays, since people need bread."
DEBATE = f"""Council meeting, first item

Mayor Oak: We turn to Sunday trading.
Bo Stone: Shops should stay shut on Sundays, because workers need one day of rest.
Cllr. REED: {SPEECH}
Tom Reed: I agree with my sister, and I would add that the cafes need it too.
Ada Reed: Thank you.
"""
VOTES = """Name;Date;Motion;Vote;Party
Ada Reed;2023-02-01;A levy on flour;No;Guild
Ada Reed;2024-02-01;A new bridge;Aye;Guild
Ada Reed;2024-03-01;A ban on carts;Absent;Guild
STONE, Bo;2024-02-01;A new bridge;against;Guild
Cy Marsh;2024-02-01;A new bridge;Yes;Sailors
"""


@pytest.mark.parametrize("place", ["debates/2024-05-01.txt", "Ada_Reed/2024-05-01-council.txt"])
def test_a_turn_in_a_debate_is_asked_after_the_turns_of_others(build, tmp_path, place):
    (tmp_path / "people" / "debates").mkdir()
    (tmp_path / "people" / place).write_text(DEBATE)
    assert build("--cutoff", "2024-01-01") == 0
    questions = {question.persona.id: question for question in load_suite("suite").questions("debate")}
    assert set(questions) == ({"ada-reed", "bo-stone"} if "debates" in place else {"ada-reed"})
    ada = questions["ada-reed"]
    assert (ada.answer, len(ada.options), str(ada.date)) == (SPEECH, 4, "2024-05-01")
    assert ada.context.splitlines() == DEBATE.splitlines()[2:4]
    assert "Sunday" not in str(list(ada.persona.memories))


def test_a_speech_on_its_own_is_a_debate_question_and_a_letter_is_not(build, tmp_path):
    (tmp_path / "people/Ada_Reed/2024-06-01-speech.txt").write_text(f"Ada Reed: my speech\n\n{SPEECH}")
    (tmp_path / "people/Ada_Reed/2024-06-02-letter.txt").write_text(SPEECH.replace("ovens", "lamps"))
    assert build("--cutoff", "2024-01-01") == 0
    assert [(question.answer, question.context) for question in load_suite("suite").questions("debate")] == [
        (SPEECH, "")
    ]


@pytest.mark.parametrize("options", [["--cutoff", "2024-01-01"], []])
def test_a_table_of_votes_gives_memories_and_later_decisions(build, tmp_path, options):
    (tmp_path / "people" / "votes.csv").write_text(VOTES)
    assert build(*options) == 0
    ada, bo = load_suite("suite").questions("decision")
    assert (ada.answer, bo.answer, ada.text) == ("Yea", "Nay", "The vote is on this: A new bridge. How do you vote?")
    assert [memory.text for memory in ada.persona.memories if "voted" in memory.text] == [
        "I voted Nay on this: A levy on flour."
    ]
    assert caucus_majority(ada) == 0


def test_a_vote_that_a_statement_reports_is_asked_without_its_direction(build, tmp_path):
    lines = ["- I voted against the harbour toll.", "- I voted for the dam, gladly.", "- Voting is a duty."]
    (tmp_path / "people/Ada_Reed/2024-07-01-votes.md").write_text("\n".join(lines))
    assert build("--cutoff", "2024-01-01") == 0
    (toll,) = load_suite("suite").questions("decision")
    assert (toll.text, toll.answer) == ("The vote is on this: A harbour toll. How do you vote?", "Nay")
    faults = {row["fault"] for row in read_table("suite/review.csv").rows if row["kind"] == "decision"}
    assert faults == {"", "the question tells how the vote went: voted", "the model found no vote in the source"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("votes.csv", VOTES.replace("Aye", "Maybe"), "row 3: the vote 'Maybe'"),
        ("votes.csv", VOTES.replace("STONE, Bo", "Bo Stoen"), "row 5: 'Bo Stoen' has no biography (did you mean"),
        ("votes.csv", VOTES.replace("2023-02-01;A levy on flour", "2024-02-01;A new bridge"), "both a yea and a nay"),
        ("Ada_Reed/votes.csv", "what,vote\nA bridge,yes", "no column says what was voted on"),
        ("debates/one.txt", "Cy: Hello.\nDi: Goodbye.", "nobody with a biography speaks"),
    ],
)
def test_bad_votes_and_debates_are_named(build, tmp_path, capsys, name, text, message):
    (tmp_path / "people" / "debates").mkdir()
    (tmp_path / "people" / name).write_text(text)
    assert build() == 4
    assert message in capsys.readouterr().err


def test_all_six_checks_get_questions_and_a_missing_source_is_named(build, tmp_path, capsys):
    assert build("--cutoff", "2024-01-01") == 0
    assert re.findall(r"The (\w+) check will be skipped", capsys.readouterr().out) == ["ideology", "debate", "decision"]
    (tmp_path / "people" / "votes.csv").write_text(VOTES)
    (tmp_path / "people/Ada_Reed/2024-05-01-council.txt").write_text(DEBATE)
    (tmp_path / "positions.csv").write_text("persona,Longer school days\nada-reed,support")
    assert build("--cutoff", "2024-01-01", "--positions", "positions.csv") == 0
    assert all(fidelity_cases(load_suite("suite"), kind) for kind in KINDS)
