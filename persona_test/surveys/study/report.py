"""Writes a study to a folder: CSV and LaTeX tables, SVG charts, the method, and a page that links them all."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import htpy as h
from markupsafe import Markup
from tabulate import tabulate

from persona_test.core.errors import InputError
from persona_test.core.results import Exhibit
from persona_test.files.documents import read_json
from persona_test.files.writing import refuse_to_replace, write_csv, write_text
from persona_test.surveys.study.exhibits import MOST_CHARTS, tables_of
from persona_test.surveys.study.results import ROWS, SurveyStudy
from persona_test.surveys.study.svg import svg_of

_MANIFEST = "written.json"
_CHARTS = (
    *("effects", "items", "distances", "groups", "answers"),
    *(f"{kind}-{place}" for kind in ("groups", "answers") for place in range(2, MOST_CHARTS + 1)),
)
_NAMES = (
    *(f"{name}.csv" for name in (*ROWS, "correlations")),
    *(f"{name}.svg" for name in _CHARTS),
    *("tables.tex", "method.txt", "report.html"),
)
_FINDINGS_SHOWN = 10
_STYLE = """
:root{color-scheme:light dark}
body{font:16px/1.5 system-ui,sans-serif;max-width:64rem;margin:auto;padding:1rem;overflow-wrap:break-word}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,24rem),1fr));gap:1.5rem;align-items:start}
figure{margin:0;max-width:32rem}
li{margin-bottom:.4rem}
.table{overflow-x:auto}
table{border-collapse:separate;border-spacing:0}
td,th{padding:.2rem .6rem;border-bottom:1px solid #8886;text-align:left}
td{white-space:nowrap}
tr>:first-child{position:sticky;left:0;background:Canvas;min-width:8rem;overflow-wrap:anywhere}
tbody th{font-weight:normal}
"""


def check_folder(folder: Path) -> None:
    """Only files that an earlier study wrote, and that nobody changed since, may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the study's files.")
    refuse_to_replace(folder / _MANIFEST, "list of files", lambda path: isinstance(_digests(path), dict))
    digests = _digests(folder / _MANIFEST) or {}
    for name in _NAMES:
        refuse_to_replace(folder / name, "result of `survey`", lambda path: digests.get(path.name) == _digest(path))


def write_study(study: SurveyStudy, folder: Path) -> None:
    for name in _NAMES:
        (folder / name).unlink(missing_ok=True)
    for name in ROWS:
        columns, cells = study.tables.records(name)
        if cells or name in ("items", "findings"):
            write_csv(folder / f"{name}.csv", columns, cells)
    if matrix := study.charts.get("correlations"):
        rows = ([item, *values] for item, values in zip(matrix.data["rows"], matrix.data["values"], strict=True))
        write_csv(folder / "correlations.csv", ["item", *matrix.data["columns"]], rows)
    drawn = {name: svg_of(chart) for name, chart in study.charts.items() if name in _CHARTS}
    for name, svg in drawn.items():
        write_text(folder / f"{name}.svg", svg)
    tables = tables_of(study.tables)
    write_text(folder / "tables.tex", "".join(map(_latex, tables.values())))
    write_text(folder / "method.txt", f"{study.method}\n")
    files = [name for name in _NAMES if (folder / name).exists()]
    write_text(folder / "report.html", _page(study, tables, drawn, files))
    digests = {name: _digest(folder / name) for name in (*files, "report.html")}
    write_text(folder / _MANIFEST, json.dumps({"format": 1, "survey_results": digests}, indent=1) + "\n")


def _latex(table: Exhibit) -> str:
    text = tabulate(table.data["rows"], table.data["columns"], "latex_booktabs", disable_numparse=True)
    return f"% {table.title}\n{text}\n\n"


def _page(study: SurveyStudy, tables: Mapping[str, Exhibit], drawn: Mapping[str, str], files: Sequence[str]) -> str:
    def figure(name: str) -> h.Element:
        chart = study.charts[name]
        return h.figure[
            h.figcaption[h.b[chart.title], " (", _link(f"{name}.svg"), f") {chart.remark}"], Markup(drawn[name])
        ]

    title = "Agents compared with people"
    viewport = h.meta(name="viewport", content="width=device-width, initial-scale=1")
    head = h.head[h.meta(charset="utf-8"), viewport, h.title[title], h.style[Markup(_STYLE)]]
    body = h.main[
        h.h1[title],
        h.p[study.summary],
        _findings(study),
        (h.p[note] for note in study.notes),
        [h.h2["Charts"], h.div(".charts")[map(figure, drawn)]] if drawn else None,
        (_table(name, table) for name, table in tables.items()),
        h.h2["Method"],
        h.p[study.method],
        h.h2["Files"],
        h.ul[(h.li[_link(name)] for name in files)],
    ]
    return str(h.html(lang="en")[head, h.body[body]])


def _findings(study: SurveyStudy) -> Iterator[h.Element]:
    entries = [h.li[h.b[f"{one.size:.2f} SD. "], one.text] for one in study.tables.findings]
    if entries:
        yield h.h2["Findings, with the largest first"]
        yield h.p["A size is in standard deviations (SD) of the people's answers. In “A against B”, A is the agents'."]
        yield h.ol[entries[:_FINDINGS_SHOWN]]
    if smaller := entries[_FINDINGS_SHOWN:]:
        yield h.details[h.summary[f"{len(smaller)} smaller findings"], h.ol(start=_FINDINGS_SHOWN + 1)[smaller]]


def _table(name: str, table: Exhibit) -> list[h.Element]:
    header = h.tr[(h.th(scope="col")[column] for column in table.data["columns"])]
    rows = [h.tr[h.th(scope="row")[first], (h.td[cell] for cell in rest)] for first, *rest in table.data["rows"]]
    region = h.div(".table", tabindex="0", role="region", aria_label=table.title)
    return [h.h2[table.title], h.p[_link(f"{name}.csv")], region[h.table[h.thead[header], h.tbody[rows]]]]


def _link(name: str) -> h.Element:
    return h.a(href=name)[name]


def _digests(path: Path) -> dict[str, str] | None:
    document = read_json(path) if path.is_file() and path.stat().st_size else None
    return document.get("survey_results") if isinstance(document, dict) else None


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
