import copy
import csv
import dataclasses
import datetime
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
import yaml

from persona_test.core.errors import InputError
from persona_test.suites import Memory, Persona, Question, Suite, _loading, _memories, load_suite, save_suite

SAMPLE = Path(__file__).parents[1] / "samples" / "v1" / "suite"
HEADER = "id,persona,kind,text,options,answer\n"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "shop"))


def with_questions(folder, text, name="questions.csv"):
    (folder / "questions.csv").unlink()
    (folder / name).write_text(text, encoding="utf-8")
    return load_suite(folder).questions()


def test_the_version_1_sample():
    suite = load_suite(SAMPLE)
    zoe = suite.personas[2]
    assert (zoe.id, zoe.name, zoe.traits) == ("zoe", "Zoë Tanaka", {"segment": "thrifty", "age": "22"})
    assert zoe.memories[0] == Memory("My new panniers hold a week of shopping.", datetime.date(2023, 9, 23))
    assert suite.fictional and suite.model_written
    question = suite.questions(kind="decision")[2]
    assert (question.persona, question.answer, question.date) == (zoe, "Collect it myself", datetime.date(2024, 3, 4))
    assert [q.answer for q in suite.questions("knowledge")] == ["Bookkeeper", "Nurse", "Student"]
    assert [(q.options, q.answer) for q in suite.questions("refusal")] == [((), None)] * 3


@pytest.mark.parametrize("suffix", ["tsv", "json", "jsonl", "yaml", "xlsx"])
def test_every_file_type_gives_the_same_suite(tmp_path, suffix):
    for source in SAMPLE.glob("*.csv"):
        rows = list(csv.DictReader(source.read_text(encoding="utf-8").splitlines()))
        path = tmp_path / f"{source.stem.title()}.{suffix}"
        grid = [list(rows[0]), *(list(row.values()) for row in rows)]
        records = [{k: v.split(" | ") if k == "options" else v for k, v in row.items() if v} for row in rows]
        if suffix == "xlsx":
            book = openpyxl.Workbook()
            for cells in grid:
                book.active.append(cells)
            book.save(path)
        else:
            texts = {
                "tsv": "\n".join(map("\t".join, grid)),
                "json": json.dumps(records),
                "jsonl": "\n".join(map(json.dumps, records)),
                "yaml": yaml.safe_dump(records),
            }
            path.write_text(texts[suffix], encoding="utf-8")
    assert load_suite(tmp_path).questions() == load_suite(SAMPLE).questions()


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("options", "walk | bus | car"),
        ("options", '"[""walk"", ""bus"", ""car""]"'),
        ("options", '"{""B"": ""bus"", ""A"": ""walk"", ""C"": ""car""}"'),
        ("A,B,C,D,n", "walk,bus,car,,7"),
        ("Option 3,Option 1,Option 2", "car,walk,bus"),
        ("option_0,option_1,option_2", "walk,bus,car"),
    ],
)
@pytest.mark.parametrize("answer", ["bus", "Bus.", "B", "b)", "B. bus"])
def test_options_and_answers_in_every_spelling(folder, columns, cells, answer):
    [question] = with_questions(folder, f"id,persona,kind,text,{columns},answer\n1,tom,Decision,How?,{cells},{answer}")
    assert (question.kind, question.options, question.answer) == ("decision", ("walk", "bus", "car"), "bus")


def test_a_letter_names_its_own_column_past_an_empty_one(folder):
    [question] = with_questions(folder, "id,persona,kind,text,A,B,C,D,answer\n1,tom,decision,How?,walk,,car,bike,C")
    assert question.answer == "car"


def test_yaml_keeps_ids_and_options_as_text(folder):
    text = "- {id: 007, persona: tom, kind: opinion, text: Tip, options: [None, No, 1.50], answer: No, ordered: yes}"
    [question] = with_questions(folder, text, "questions.yml")
    assert (question.id, question.options, question.answer) == ("007", ("None", "No", "1.50"), "No")
    assert question.ordered


def test_all_problems_of_all_files_are_listed_at_once(folder):
    faults = {
        "1,tom,knowledge,Blood group?,B | A | O,A": "the answer 'A' is ambiguous.*'B. A' or 'A. B'",
        "1,tom,open,Again?,,": "'tom' also has the id '1' in row 2",
        "2,Tom,open,Who?,,": "no persona has the id 'Tom' .did you mean 'tom'",
        "3,tom,decison,How?,a1 | b1,a1": "did you mean 'decision'",
        "4,tom,decision,How?,walk | bus,car": "the answer 'car' is not the text or letter",
        "5,tom,decision,How?,walk | bus,": "the answer is empty",
        '6,tom,decision,How?,"walk, bus",walk': "is the only option",
        "7,tom,decision,How?,walk | walk,A": "'walk' appears twice",
        "8,tom,decision,How?,,B": "there are no options",
        "9,tom,open,,,": "the text is empty",
        f"10,tom,open,Many?,{'|'.join(map(str, range(27)))},": "27 options are over the limit of 26",
    }
    (folder / "memories.csv").write_text("persona,text,date\ntom,Rain.,01/02/2024\nann,Sun.,\n")
    with pytest.raises(InputError) as error:
        with_questions(folder, HEADER + "\n".join(faults))
    for number, message in enumerate(faults.values(), 2):
        error.match(rf"questions\.csv, row {number}: .*{message}")
    error.match(r"memories\.csv, row 2, date: '01/02/2024' is ambiguous")
    error.match(r"memories\.csv, row 3: no persona has the id 'ann'")
    error.match("^13 problems")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("suite.json", '{"format": 2}', "suite of format 2.*Upgrade"),
        ("suite.json", '{"fictonal": true}', "unknown key 'fictonal' .did you mean 'fictional'"),
        ("questions.json", "[]", "could each be the questions file"),
        ("questions.csv", HEADER, "there are no questions"),
        ("questions.csv", "id,persona,text,anwser\n1,tom,Hi,x", "'anwser' looks like a misspelling of 'answer'"),
        ("personas.csv", "id,name,profile\ntom,T,a\ntom,U,b", "row 3: the id 'tom' is also in row 2"),
        ("personas.csv", "id,name,bio\ntom,T,a", "no column named 'profile'"),
    ],
)
def test_a_faulty_folder_is_refused(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_suite(folder)


def test_a_mistyped_kind_is_an_error_and_not_an_empty_list():
    with pytest.raises(InputError, match="did you mean 'decision'"):
        load_suite(SAMPLE).questions(kind="decisions")


def test_peers_join_equal_wording_but_not_two_votes_that_read_alike(folder):
    rows = ["a,tom,decision,Agree?,Yes | No,Yes", "b,zoe,decision,Agree?,No | Yes,No"]
    rows += [f"{id},{who},decision,Table it?,Yea | Nay,{vote}" for id, who, vote in (
        ("v1", "tom", "Yea"), ("v1", "zoe", "Yea"), ("v2", "tom", "Nay"), ("v2", "zoe", "Yea"),
    )]  # fmt: skip
    peers = [
        [(persona.id, answer) for persona, answer in q.peers] for q in with_questions(folder, HEADER + "\n".join(rows))
    ]
    assert peers[0] == peers[1] == [("tom", "Yes"), ("zoe", "No")]
    assert (peers[2], peers[4]) == ([("tom", "Yea"), ("zoe", "Yea")], [("tom", "Nay"), ("zoe", "Yea")])


def test_a_sample_is_seeded_nested_and_keeps_everyones_answers():
    suite = load_suite(SAMPLE)
    sample = suite.sample(personas=2, per_persona=1, seed=3)
    assert sample.questions() == suite.sample(personas=2, per_persona=1, seed=3).questions()
    assert [len(sample.questions(kind)) for kind in ("decision", "knowledge")] == [2, 2]
    assert len(sample.questions("decision")[0].peers) == 3
    assert suite.sample(personas=1, seed=3).personas[0] in sample.personas
    assert len({suite.sample(personas=1, seed=seed).personas[0].id for seed in range(20)}) == 3


def test_a_suite_built_in_code_is_checked_and_leaves_its_arguments_alone():
    ann = Persona("ann", "Ann", "")
    question = Question("q", ann, "Tea?", ["Yes", "No"], "Yes", "decision")
    assert Suite([ann], [question]).questions()[0].peers == ((ann, "Yes"),)
    assert question.peers == ()
    with pytest.raises(InputError, match=r"(?s)not among the options.*used twice"):
        Suite([ann], [dataclasses.replace(question, answer="A"), question])


def test_large_memories_are_read_on_first_use_from_any_thread(folder, monkeypatch):
    monkeypatch.setattr(_loading, "_EAGER_MEMORY_BYTES", 0)
    monkeypatch.setattr(_memories, "_IN_MEMORY_BYTES", 100)
    texts = {id: [f"{id} 李 {n}" for n in range(300)] for id in ("mara", "tom", "zoe")}
    lines = [f"{id},{own[n]}" for n in range(300) for id, own in texts.items()]
    (folder / "memories.csv").write_text("persona,text\n" + "\n".join(lines), encoding="utf-8")
    monkeypatch.chdir(folder.parent)
    personas = list(load_suite("shop").personas) * 4
    monkeypatch.chdir(folder)
    with ThreadPoolExecutor(6) as pool:
        read = pool.map(lambda persona: [persona.memories[n].text for n in range(300)], personas)
    assert list(read) == [texts[persona.id] for persona in personas]
    assert [memory.text for memory in personas[0].memories[-3::2]] == texts["mara"][-3::2]
    assert copy.deepcopy(personas[0]).memories == tuple(personas[0].memories)


def test_a_fault_in_large_memories_stops_every_use(folder, monkeypatch):
    monkeypatch.setattr(_loading, "_EAGER_MEMORY_BYTES", 0)
    (folder / "memories.csv").write_text("persona,text\ntom,Fine.\nann,Who?")
    for persona in load_suite(folder).personas:
        with pytest.raises(InputError, match="row 3: no persona has the id 'ann'"):
            len(persona.memories)


def test_saving_keeps_everything_and_can_replace_its_own_folder(tmp_path):
    ann = Persona(
        "007", "Ann", "=1+1", {"name": "Annie", "party": "Green"}, (Memory("Rain.", datetime.date(2020, 1, 2)),)
    )
    question = Question("q", ann, "Group?", ("B", "A"), "A", "knowledge", context="One.\nTwo.", ordered=True)
    save_suite(tmp_path, Suite([ann], [question], source="Notes", model_written=True))
    save_suite(tmp_path, load_suite(tmp_path))
    suite = load_suite(tmp_path)
    assert (suite.questions(), suite.source, suite.model_written, suite.fictional) == ([question], "Notes", True, False)


def test_saving_never_replaces_a_suite_that_somebody_typed(folder):
    with pytest.raises(InputError, match=r"already holds .*'personas\.csv'"):
        save_suite(folder, load_suite(folder))
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in SAMPLE.iterdir())


ANN = Persona("ann", "Ann", "A baker.")
HELLO = Suite([ANN], [Question("q", ANN, "Hello?")])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("manifest", [None, '{"format": 1, "source": "", "model_written": false, "fictional": false}'])
def test_saving_never_replaces_json_lines_that_somebody_typed(tmp_path, manifest):
    (tmp_path / "personas.jsonl").write_text('{"id": "bo", "name": "Bo", "profile": "A smith."}\n')
    (tmp_path / "memories.jsonl").write_text('{"persona": "bo", "text": "Rain."}\n')
    if manifest:
        (tmp_path / "suite.json").write_text(manifest)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"'memories\.jsonl', 'personas\.jsonl'"):
        save_suite(tmp_path, HELLO)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["memories.jsonl", "questions.jsonl", "Memories.csv"])
def test_saving_never_replaces_what_somebody_added_to_a_saved_suite(tmp_path, name):
    save_suite(tmp_path, HELLO)
    with (tmp_path / name).open("a") as file:
        file.write('{"id": "mine", "persona": "ann", "text": "Rain."}\n')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        save_suite(tmp_path, HELLO)
    assert contents(tmp_path) == before


def test_saving_again_drops_its_own_memories_and_keeps_other_files(tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    ann = Persona("ann", "Ann", "A baker.", memories=[Memory("Rain.")])
    save_suite(tmp_path, Suite([ann], [Question("q", ann, "Hello?")], source=" Notes\xa0é "))
    save_suite(tmp_path, HELLO)
    assert sorted(contents(tmp_path)) == ["README.md", "personas.jsonl", "questions.jsonl", "suite.json"]


@pytest.mark.parametrize(
    ("fields", "memory", "message"),
    [
        ({"options": ("a", "b"), "kind": "decision"}, "Rain.", "the answer is empty"),
        ({"answer": "A", "kind": "knowledge"}, "Rain.", "there are no options"),
        ({"options": [f"n{n}" for n in range(27)], "answer": "n1"}, "Rain.", "27 options"),
        ({}, " ", r"memories\.jsonl, row 1: the text is empty"),
    ],
)
def test_a_suite_that_would_not_load_is_not_written(tmp_path, fields, memory, message):
    ann = Persona("ann", "Ann", "A baker.", memories=[Memory(memory)])
    with pytest.raises(InputError, match=f"nothing was written.*{message}"):
        save_suite(tmp_path / "out", Suite([ann], [Question("q", ann, "Which?", **fields)]))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("gap", ["NA", "nan", "#N/A", "NULL", "<NA>"])
def test_what_programs_write_for_a_missing_cell_is_empty(tmp_path, gap):
    (tmp_path / "personas.csv").write_text(f"id,name,profile,age,pet\nn,Nan,{gap},{gap},None")
    (tmp_path / "questions.csv").write_text(
        f"id,persona,text,A,B,C,answer,date,context,ordered\nq,n,Tea?,Yes,None,{gap},{gap},{gap},{gap},{gap}"
    )
    nan = Persona("n", "Nan", "", {"pet": "None"})
    assert load_suite(tmp_path).questions() == [Question("q", nan, "Tea?", ("Yes", "None"))]
