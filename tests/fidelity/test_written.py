import re

import pytest

from persona_test.cli import main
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
        return f"I want {re.search('Flour|Ovens', prompt)[0]} cheap."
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
