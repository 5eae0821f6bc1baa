"""Files past each limit are refused by a process that has 1 GB of address space and 20 s of CPU for all of them."""

import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

pytest.importorskip("resource")

READER = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
# openpyxl imports numpy if it can, whose threads reserve address space by the core.
sys.modules["numpy"] = None
from persona_test.core.errors import InputError
from persona_test.files.tables import read_table
messages = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        messages[path.name] = f"read {len(read_table(path).rows)} rows"
    except InputError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
FILES = {
    "laughs.yaml": (LAUGHS, "aliases expand past the limit"),
    "long-alias.yaml": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 10**4}]", "aliases expand past the limit"),
    "deep-alias.yaml": (
        "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 999)),
        "nested deeper than the limit of 50",
    ),
    "deep.yaml": ("[" * 10**6, "nested deeper than the limit of 50"),
    "deep.json": ("[" * 10**6, "nested deeper than the limit of 50"),
    "deep.jsonl": ('{"a":' * 10**5, "nested deeper than the limit of 50"),
    "many.json": ("[" + "[]," * (4 * 10**6) + "[]]", "limit of 5,000,000 values"),
    "long-line.csv": ("a\n" + "x" * (11 * 10**6), "limit of 10,000,000 characters"),
    "open-quote.csv": ('a,b\n1,"' + ("x" * 999 + "\n") * 11_000, "unclosed quote"),
    "wide.csv": ("a," * 10**5, "limit of 20,000 columns"),
    "sparse.csv": (",".join(map(str, range(10**4))) + "\n" + "x\n" * 10**5, "20,000,000 cells"),
    "sparse.jsonl": ("".join(f'{{"k{n}": 1}}\n' for n in range(10**5)), "20,000,000 cells"),
    "huge.csv": (300 * 10**6, "over the limit of 256 MB"),
    "huge.json": (70 * 10**6, "over the limit of 64 MB"),
}
SHEET = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>{}</sheetData>{}</worksheet>'
CELL = '<row r="{0}"><c r="{1}{0}"><v>1</v></c></row>'
SHEETS = {
    "zip-bomb.xlsx": ([" " * 10**6] * 130, "unpacks to over the limit of 128 MB"),
    "elements.xlsx": (["<a/>" * 10**6] * 6, "limit of 5,000,000 XML elements"),
    "entities.xlsx": (['<!DOCTYPE a [<!ENTITY b "c">]>', SHEET.format("", "")], "declares XML entities"),
    "far-row.xlsx": ([SHEET.format(CELL.format(10**12, "A"), "")], "1,048,576 rows"),
    "far-columns.xlsx": ([SHEET.format("".join(CELL.format(n, "XFD") for n in range(1, 9999)), "")], "over the limit"),
    "merged.xlsx": (
        [SHEET.format(CELL.format(1, "A"), "<mergeCells>" + '<mergeCell ref="C1:C999999"/>' * 999 + "</mergeCells>")],
        "merged cells",
    ),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in FILES.items():
        with (folder / name).open("w") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    openpyxl.Workbook().save(empty := io.BytesIO())
    for name, (chunks, _) in SHEETS.items():
        with (
            zipfile.ZipFile(empty) as source,
            zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, True, 1) as book,
        ):
            for member in source.namelist():
                with book.open(member, "w") as part:
                    for chunk in map(str.encode, chunks) if member.endswith("sheet1.xml") else [source.read(member)]:
                        part.write(chunk)
    result = subprocess.run([sys.executable, "-c", READER, folder], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", [*FILES, *SHEETS])
def test_a_file_past_a_limit_is_refused_by_name(messages, name):
    assert name in messages[name]
    assert (FILES | SHEETS)[name][1] in messages[name]
