import csv
import datetime
import gzip
import json

import openpyxl
import pytest

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.tables import read_table
from persona_test.files.writing import replacing, write_csv, write_text

CLEAN = 'id,full_name,note\n007,Zoë,"No, thanks"\n1.50,René,None\n'
ROWS = [
    {"id": "007", "full_name": "Zoë", "note": "No, thanks"},
    {"id": "1.50", "full_name": "René", "note": "None"},
]
SEMICOLONS = "id;full_name;note\n007;Zoë;No, thanks\n1.50;René;None\n"
FORMS = {
    "clean.csv": CLEAN.encode(),
    "semicolons.csv": SEMICOLONS.encode(),
    "tabs.csv": SEMICOLONS.replace(";", "\t").encode(),
    "bars.txt": SEMICOLONS.replace(";", "|").encode(),
    "commas.tsv": CLEAN.encode(),
    "hint.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "mark.CSV": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "utf16-big.csv": CLEAN.encode("utf-16-be"),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "decomposed.csv": CLEAN.replace("ë", "e\u0308").encode(),
    "crlf.csv": CLEAN.replace("\n", "\r\n").encode(),
    "cr.csv": CLEAN.replace("\n", "\r").encode(),
    "title.csv": f"Our customers\n{CLEAN}".encode(),
    "title-with-comma.csv": f"Customers, spring\n\n{SEMICOLONS}".encode(),
    "details.csv": f"Exported:,2024-01-05\nBy,Ann\n\n{CLEAN}".encode(),
    "empty-rows.csv": CLEAN.replace("\n", "\n\n,,\n  \n").encode(),
    "padded.csv": ' ID , Full Name , NOTE \n 007 , Zoë, "No, thanks" \n1.50\xa0,René\0,None'.encode(),
    "trailing-separator.csv": CLEAN.replace("\n", ",\n").encode(),
    "row-numbers.csv": ',id,full_name,note\n0,007,Zoë,"No, thanks"\n1,1.50,René,None\n'.encode(),
    "joined.csv": CLEAN.replace("1.50", "\ufeffid,full_name,note\n1.50").encode(),
    "fenced.csv": f"```csv\n{CLEAN}```\n".encode(),
    "array.json": json.dumps(ROWS).replace('"1.50"', "1.50").encode("utf-16"),
    "wrapped.json": json.dumps({"version": 2, "people": ROWS}).encode(),
    "commented.json": f"// exported\n{json.dumps(ROWS)[:-1]},\n]".encode(),
    "lines.json": "\n".join(map(json.dumps, ROWS)).encode(),
    "lines.jsonl": "\r\n\r\n".join(json.dumps(dict(reversed(row.items()))) for row in ROWS).encode(),
    "array.jsonl": json.dumps(ROWS, indent=1).encode(),
    "plain.yaml": "- {id: 007, Full Name: Zoë, note: 'No, thanks'}\n- {ID: 1.50, full_name: René, note: None}".encode(),
}


def rows_of(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [dict(row) for row in read_table(path, **options).rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("required", [(), ("id", "note")])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, name, required):
    assert rows_of(tmp_path / name, FORMS[name], required=required) == ROWS


def test_a_row_knows_its_place_as_a_spreadsheet_shows_it(tmp_path):
    (path := tmp_path / "t.csv").write_text('Title\n\na,B c\n1,"two\nlines"\n3,4\n')
    table = read_table(path)
    assert [row.place for row in table.rows] == [f"{path}, row 4", f"{path}, row 5"]
    assert table.rows[0]["B C"] == "two\nlines"
    assert table.headers == {"a": "a", "b_c": "B c"}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Elle aime le mot «\xa0café\xa0»\xa0: voilà.",
        "«\xa0C'est l'été…\xa0»",
        "€5 R_2YPOQ602ER1jkf1 R_2YPOQ602ER1jkf1 Øystein",
    ],
)
def test_western_text_survives_in_each_encoding(tmp_path, text, encoding):
    assert rows_of(tmp_path / "t.csv", f"id,text\n1,{text}\n".encode(encoding))[0]["text"] == text.replace("\xa0", " ")


def test_columns_with_similar_names_are_kept_apart(tmp_path):
    path = tmp_path / "t.csv"
    assert rows_of(path, "Q2_1,Q21\na,b", required=["Q2_1"]) == [{"q2_1": "a", "q21": "b"}]
    assert rows_of(path, "UserID,user id\na,b", required=["user_id"]) == [{"userid": "a", "user_id": "b"}]
    assert rows_of(path, "UserID,x\na,b", required=["user_id"]) == [{"user_id": "a", "x": "b"}]
    with pytest.raises(InputError, match="no column named 'q2_1'"):
        rows_of(path, "id,Q21\na,b", required=["id", "Q2_1"])


def test_quotes_inside_a_cell_survive(tmp_path):
    rows = rows_of(tmp_path / "t.tsv", 'a\tb\n"Yes" she said\tit is 6" long\n')
    assert rows == [{"a": '"Yes" she said', "b": 'it is 6" long'}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "a,b\n1,well, no\n2,x\n3,yes, yes\n", r"(?s)2 problems.*row 2: 'no' is under no.*row 4"),
        ("t.csv", "a,b\n1,2,3\n4,5,6\n", "row 2: '3' is under no column"),
        ("t.csv", 'a,b\n1,"open\n2,"closed"\n', "row 2: a cell opens a quote"),
        ("t.csv", 'a,b\n1,"open\n2,x\n', "row 2: a cell opens a quote"),
        ("t.csv", "a,b, A\n1,2,3\n", "two columns are named 'a'"),
        ("t.csv", "a,b\nx,2\nTotal,2\n", "row 3: this looks like a row of totals"),
        ("t.csv", "x,y\n1,2\n", "no column named 'a'. The columns are 'x', 'y'"),
        ("t.csv", "", "the file is empty"),
        ("t.csv", "a,b\n1,Привет\n".encode("cp1251"), "Save it as text in UTF-8"),
        ("t.csv", gzip.compress(CLEAN.encode(), mtime=0), "not text|no column named"),
        ("t.xlsx", "a,b\n1,2\n", "not a readable workbook"),
        ("t.xls", "x", "Save it as CSV or xlsx"),
        ("t.jsonl", '{"a": 1}\n{"a": \n[1]\n', r"(?s)row 2: not valid JSON.*row 3: expected an object"),
        ("t.json", '[{"a": 1, "A": 2}]', "row 1: 'a', 'A' are the same field"),
    ],
)
def test_what_cannot_be_read_surely_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        rows_of(tmp_path / name, content, required=["a"])
    assert name in str(error.value)


def test_a_caller_can_list_its_own_problems_beside_the_readers(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2,3\n4,5\n")
    with pytest.raises(InputError, match=r"(?s)2 problems.*row 2.*row 3: mine"), Problems() as problems:
        problems.add(read_table(path, problems=problems).rows[0].place, "mine")


def test_workbook_cells_read_as_their_author_saw_them(tmp_path):
    cells = [
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (1.2345, "0.00", "1.2345"),
        (0.07, "0%", "7%"),
        (0.1 + 0.2, "General", "0.3"),
        (12.0, "General", "12"),
        ("007", "@", "007"),
        ("None", "General", "None"),
        (True, "General", "TRUE"),
        (datetime.date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
    ]
    book = workbook(path := tmp_path / "t.xlsx", data=[["value"], *([value] for value, _, _ in cells)])
    for number, (_, style, _) in enumerate(cells, 2):
        book["data"].cell(number, 1).number_format = style
    book.save(path)
    assert [row["value"] for row in read_table(path).rows] == [shown for _, _, shown in cells]


def test_the_table_is_found_behind_notes_a_title_and_merged_cells(tmp_path):
    rows = [[], [None, "Report"], [None, "Who", "Said"], [None, "ann", "hello"], [None, None, "goodbye"]]
    book = workbook(path := tmp_path / "t.xlsx", notes=[["Read me first"]], answers=rows)
    book["answers"].merge_cells("B4:B5")
    book.save(path)
    table = read_table(path)
    assert [dict(row) for row in table.rows] == [{"who": "ann", "said": "hello"}, {"who": "ann", "said": "goodbye"}]
    assert table.rows[0].place == f"{path}, sheet 'answers', row 4"


def test_two_likely_sheets_are_ambiguous_unless_one_has_the_files_name(tmp_path):
    sheets = {"old": [["a", "b"], [1, 2]], "new": [["a", "b"], [3, 4]]}
    workbook(tmp_path / "t.xlsx", **sheets)
    with pytest.raises(InputError, match="the sheets 'old', 'new' could each be"):
        read_table(tmp_path / "t.xlsx", required=["a"])
    workbook(tmp_path / "new.xlsx", **sheets)
    assert read_table(tmp_path / "new.xlsx", required=["a"]).rows[0]["a"] == "3"


def test_a_formula_without_a_value_and_an_error_cell_are_not_read_as_data(tmp_path):
    workbook(path := tmp_path / "t.xlsx", data=[["a", "b"], [1, "=A2+1"], [2, "#REF!"]])
    with pytest.raises(InputError, match=r"(?s)cell B2: the formula has no saved value.*cell B3: it holds.*#REF!"):
        read_table(path)


def test_spss_answers_are_labels_or_codes(tmp_path):
    pyreadstat, pandas = pytest.importorskip("pyreadstat"), pytest.importorskip("pandas")
    pyreadstat.write_sav(
        pandas.DataFrame({"Q1": [1.0, 2.0, 99.0], "AGE": [30.0, 41.5, None]}),
        str(path := tmp_path / "t.sav"),
        column_labels=["Do you walk?", "Age"],
        variable_value_labels={"Q1": {1.0: "Yes", 2.0: "No", 99.0: "Refused"}},
        missing_ranges={"Q1": [99.0]},
    )
    table = read_table(path)
    assert [list(row.values()) for row in table.rows] == [["Yes", "30"], ["No", "41.5"], ["", ""]]
    assert (table.labels["q1"], table.value_labels["q1"]) == ("Do you walk?", {"1": "Yes", "2": "No"})
    assert [row["q1"] for row in read_table(path, codes=True).rows] == ["1", "2", "99"]


def test_written_cells_never_start_a_formula_and_come_back_whole(tmp_path):
    texts = ["=1+1", "+x", "-x", "@SUM(A1)", "'=kept", "a;=b", "-1.5", "'Tis", "Zoë 李 🙂"]
    write_csv(path := tmp_path / "t.csv", ["n", "text"], [{"n": 1, "text": text} for text in texts])
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [text for _, text in csv.reader(file) if text[0] in "=+-@"] == ["-1.5"]
    assert [row["text"] for row in read_table(path).rows] == texts


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(path := tmp_path / "made" / "t.txt", "old")
    with pytest.raises(InputError, match="No space left"), replacing(path) as file:
        file.write("half")
        raise OSError(28, "No space left on device")
    assert [(found.name, found.read_text()) for found in path.parent.iterdir()] == [("t.txt", "old")]


def test_parquet_reads_as_the_same_table_in_csv(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pytest.importorskip("pandas").DataFrame({"ID": ["007", "8"], "Age": [41, None], "Score": [0.5, 2.0]})
    frame.to_parquet(tmp_path / "t.parquet")
    rows = list(map(dict, read_table(tmp_path / "t.parquet", required=["id"]).rows))
    assert rows == [{"id": "007", "age": "41", "score": "0.5"}, {"id": "8", "age": "", "score": "2"}]
    (tmp_path / "t.parquet").write_text("id,age")
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_table(tmp_path / "t.parquet")
