"""Seeded properties of the parsers. PERSONA_TEST_FUZZ=20000 makes it a round of fuzzing."""

import contextlib
import csv
import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pytest
import yaml
from hypothesis import HealthCheck, assume, example, given, settings
from hypothesis import strategies as st

from persona_test.core.errors import InputError
from persona_test.files.documents import read_document, read_json
from persona_test.files.tables import read_table
from persona_test.files.text import clean
from persona_test.files.values import is_missing, parse_date, parse_list, parse_number
from persona_test.files.writing import write_csv
from persona_test.suites import Memory, Persona, Question, Suite, load_suite, save_suite

SAMPLE = Path(__file__).parents[1] / "samples" / "v1" / "suite"
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PERSONA_TEST_FUZZ", "40")),
    suppress_health_check=list(HealthCheck),
)

awkward = st.sampled_from([*",;|\t\n\"'\\=-@#:[]{}*&!%`. 0aAB", "é", "李", "🙂", "null", "No", "//", "\x85", "\u2028"])
# A file of a few characters that are mostly controls or unassigned is not taken for text.
texts = st.lists(awkward | st.characters(exclude_categories=["C"]), max_size=8).map("".join).map(clean)
filled = texts.filter(bool)
grids = st.lists(st.lists(texts, min_size=2, max_size=2), max_size=4).map(
    lambda rows: [[f"r{number}", *cells] for number, cells in enumerate(rows)]
)
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), awkward.map(str.encode) | st.binary(max_size=3)), max_size=4
)


def damaged(content, changes):
    for place, dropped, added in changes:
        start = int(place * len(content))
        content = content[:start] + added + content[start + dropped :]
    return content


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(grids, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["", " "]))
def test_what_the_csv_module_writes_is_read_back(scratch, grid, separator, encoding, padding):
    grid = [[cell.lstrip("'").strip() for cell in cells] for cells in grid]
    lines = []
    for cells in [["id", "a", "b"], *grid]:
        # Padding after a closing quote takes the row through the second reading.
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_ALL if padding else 0).writerow(cells)
        lines.append(line.getvalue()[:-2] + padding)
    (scratch / "t.csv").write_bytes("\r\n".join(lines).encode(encoding))
    assert [list(row.values()) for row in read_table(scratch / "t.csv", required=["id"]).rows] == grid


@seeded
@given(grids)
def test_written_csv_is_read_back(scratch, grid):
    write_csv(scratch / "t.csv", ["id", "a", "b"], grid)
    assert [list(row.values()) for row in read_table(scratch / "t.csv").rows] == grid


@seeded
@given(
    st.dictionaries(
        filled, texts | st.lists(texts | st.dictionaries(filled, texts, max_size=2), max_size=2), max_size=3
    )
)
def test_documents_agree_with_their_writers(scratch, document):
    (scratch / "d.json").write_text(json.dumps(document))
    (scratch / "d.yaml").write_text(yaml.safe_dump(document))
    assert read_document(scratch / "d.json") == read_document(scratch / "d.yaml") == document


@seeded
@given(st.lists(filled, min_size=1, max_size=4))
def test_list_cells_agree_with_json_and_python(items):
    assert parse_list(json.dumps(items)) == parse_list(json.dumps(items, ensure_ascii=False)) == items
    assert parse_list(repr(items)) == items


@seeded
@given(st.floats(-1e9, 1e9), st.dates(), st.sampled_from(["%d %B ", "%b %d, ", "%d.%m."]))
def test_numbers_and_dates_agree_with_pythons_formatting(number, day, start):
    english = f"{number:,.2f}"
    assert parse_number(english) == parse_number(english.translate({44: ".", 46: ","})) == round(number, 2)
    assert parse_number(repr(number)) == number
    assert parse_date(day.isoformat()) == parse_date(f"{day.replace(year=2000):{start}}{day.year:04}") == day


@seeded
@given(st.lists(awkward | st.sampled_from([*"0123456789/eT()²٣", "12", "2024", "may"]), max_size=12).map("".join))
def test_any_cell_gives_a_value_or_a_message(text):
    for parse in (parse_number, parse_date, parse_list):
        with contextlib.suppress(InputError):
            parse(text)


@seeded
@example(text="ÚÙ", profile="", options=[",", "Í"], right=0)
@given(
    text=filled, profile=texts, options=st.lists(filled, min_size=2, max_size=5, unique=True), right=st.integers(0, 4)
)
def test_a_saved_suite_is_loaded_unchanged(scratch, text, profile, options, right):
    # What a spreadsheet writes for no value is read as none.
    assume(not any(map(is_missing, filter(None, [text, profile, *options]))))
    persona = Persona(text, text, profile, {"note": text}, (Memory(text),))
    question = Question(text, persona, text, tuple(options), options[right % len(options)], "opinion", context=profile)
    save_suite(scratch / "saved", Suite([persona], [question]))
    assert load_suite(scratch / "saved").questions() == [question]


@pytest.fixture(scope="module")
def originals(scratch):
    lines = (SAMPLE / "questions.csv").read_text(encoding="utf-8").splitlines()[:3]
    records = [row | {"options": row["options"].split(" | ")} for row in csv.DictReader(lines)]
    book = openpyxl.Workbook()
    for cells in csv.reader(lines):
        book.active.append(cells)
    book.save(workbook := io.BytesIO())
    (scratch / "damaged").mkdir()
    shutil.copy(SAMPLE / "personas.csv", scratch / "damaged")
    return {
        "csv": "\n".join(lines).encode(),
        "json": json.dumps(records).encode(),
        "jsonl": "\n".join(map(json.dumps, records)).encode(),
        "yaml": yaml.safe_dump(records).encode(),
        "xlsx": workbook.getvalue(),
    }


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "yaml", "xlsx"])
@seeded
@given(changes=edits, inside=st.booleans())
def test_a_damaged_file_gives_a_suite_or_a_message(scratch, originals, suffix, changes, inside):
    path = scratch / "damaged" / f"questions.{suffix}"
    if suffix == "xlsx" and inside:
        with zipfile.ZipFile(io.BytesIO(originals[suffix])) as source, zipfile.ZipFile(path, "w") as target:
            for name in source.namelist():
                target.writestr(name, damaged(source.read(name), changes if "sheet1" in name else []))
    else:
        path.write_bytes(damaged(originals[suffix], changes))
    try:
        for read, argument in ((load_suite, path.parent), (read_json, path)):
            with contextlib.suppress(InputError):
                read(argument)
    finally:
        path.unlink()
