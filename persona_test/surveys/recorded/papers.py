"""What a study is written as: tables, charts, a page and a paragraph on the method."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files.documents import read_json
from persona_test.files.writing import refuse_to_replace, write_csv, write_text
from persona_test.surveys._effects import Contrast, effect_text
from persona_test.surveys.recorded.agreement import FEWEST_TO_CONCLUDE, Agreement
from persona_test.surveys.recorded.charts import Span, forest
from persona_test.surveys.recorded.study import Study

Rows = list[list[str]]

_MANIFEST = "written.json"
_NAMES = (
    "items.csv",
    "groups.csv",
    "effects.csv",
    "items.svg",
    "effects.svg",
    "tables.tex",
    "method.txt",
    "report.html",
)
_SIDES = ("people", "agent", "difference")
_EFFECT_COLUMNS = [
    *("item", "contrast", *(f"{side}{end}" for side in _SIDES for end in ("", "_low", "_high"))),
    *("verdict", "people_d", "agent_d", "n_treated", "n_control"),
]
_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:60rem;margin:auto;padding:1rem}:root{color-scheme:light dark}"
    "div{overflow-x:auto}table{border-collapse:collapse}td,th{padding:.2rem .6rem;border-bottom:1px solid #8886;"
    "text-align:left}"
)


def check_folder(folder: Path) -> None:
    """Only files that an earlier study wrote, and that nobody changed since, may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Name a folder.")
    refuse_to_replace(folder / _MANIFEST, "list of files", lambda path: isinstance(_digests(path), dict))
    digests = _digests(folder / _MANIFEST) or {}
    for name in _NAMES:
        refuse_to_replace(folder / name, "result of `survey`", lambda path: digests.get(path.name) == _digest(path))


def write_study(study: Study, folder: Path) -> None:
    for name in _NAMES:
        (folder / name).unlink(missing_ok=True)
    columns = [field.name for field in dataclasses.fields(Agreement)]
    write_csv(folder / "items.csv", [name for name in columns if name != "group"], map(vars, study.items))
    if study.groups:
        write_csv(folder / "groups.csv", columns, map(vars, study.groups))
    if study.design.condition:
        write_csv(folder / "effects.csv", _EFFECT_COLUMNS, map(_effect_row, study.effects))
    charts, tables = dict(_charts(study)), tables_of(study)
    texts = {**charts, "tables.tex": _latex(tables), "method.txt": f"{method_of(study)}\n"}
    for name, text in (texts | {"report.html": _page(study, tables, list(charts.values()))}).items():
        write_text(folder / name, text)
    digests = {name: _digest(folder / name) for name in _NAMES if (folder / name).exists()}
    write_text(folder / _MANIFEST, json.dumps({"format": 1, "survey_results": digests}, indent=1) + "\n")


def findings_of(study: Study) -> list[str]:
    failed = [f"{one.item}: {one.failures}." for one in study.items if one.failures]
    failed += [f"{one.item}, where {one.group}: {one.failures}." for one in study.groups if one.failures]
    none = ["No item or group was shown to fail, which is no proof that they match."]
    return [*map(effect_text, study.effects), *(failed or none), *study.remarks]


def tables_of(study: Study) -> dict[str, Rows]:
    def rows(agreements: Sequence[Agreement]) -> Rows:
        header = ["Item", "n", "Accuracy", "Baseline", "Correlation", "Tetrachoric", "People", "Agents"]
        table = [header, *map(_agreement_row, agreements)]
        used = [at for at in range(len(header)) if any(row[at] for row in table[1:])]
        return [[row[at] for at in used] for row in table]

    tables = {"Items": rows(study.items)} | ({"Groups": rows(study.groups)} if study.groups else {})
    if study.effects:
        tables["Effects"] = [["Item", "Contrast", "People", "Agents", "Difference", "Verdict"]]
        for one in study.effects:
            tables["Effects"].append([one.item, one.contrast, *map(_interval, one.effect[:3]), one.effect.verdict])
    return tables


def method_of(study: Study) -> str:
    text = (
        f"We compared the answers of {study.people:,} people with those of their agents, without weights, on the "
        "pairs in which both answered. Accuracy is one less the mean absolute difference over the scale's range, or "
        "for options without an order the share of equal answers. Numeric codes were taken as a scale. The baseline "
        "gives everyone the people's median or commonest answer. Correlations are Pearson's, with Fisher's 95% "
        "intervals, and tetrachoric ones are added for items with two options. A failure is named only where a 95% "
        f"interval over at least {FEWEST_TO_CONCLUDE} people supports it, with no correction for multiple comparisons."
    )
    if study.effects:
        text += (
            " An effect is a difference of means between two conditions, with Welch's 95% interval. The difference "
            "between the agents' effect and the people's was estimated from each pair's own difference. The effects "
            f"match if its interval lies within {study.design.margin:g} pooled standard deviations of the people's "
            "answers. Otherwise, if it excludes zero, the agents' effect is reversed where it clearly has the other "
            "sign, and else exaggerated or flattened."
        )
    return text


def _agreement_row(one: Agreement) -> list[str]:
    def moments(mean: float | None, spread: float | None) -> str:
        return "" if mean is None else f"{mean:.3f} (SD {spread:.3f})"

    return [
        f"{one.item}, {one.group}" if one.group else one.item,
        str(one.n),
        _interval((one.accuracy, one.accuracy_low, one.accuracy_high)),
        "" if one.baseline is None else f"{one.baseline:.3f}",
        _interval((one.correlation, one.correlation_low, one.correlation_high)),
        "" if one.tetrachoric is None else f"{one.tetrachoric:.4f}",
        moments(one.people_mean, one.people_sd),
        moments(one.agent_mean, one.agent_sd),
    ]


def _effect_row(one: Contrast) -> list[object]:
    effect = one.effect
    figures = [*effect.people, *effect.agent, *effect.difference]
    return [one.item, one.contrast, *figures, effect.verdict, effect.people_d, effect.agent_d, one.treated, one.control]


def _interval(figures: Sequence[float | None]) -> str:
    value, low, high = figures
    return "" if value is None else f"{value:.3f} ({low:.3f} to {high:.3f})"


def _charts(study: Study) -> Iterator[tuple[str, str]]:
    def span(*figures: float | None) -> Span:
        value, low, high = (figure or 0.0 for figure in figures)
        return value, low, high

    if items := [one for one in study.items if one.accuracy is not None]:
        series: dict[str, Sequence[Span]] = {
            "Agents": [span(one.accuracy, one.accuracy_low, one.accuracy_high) for one in items],
            "One answer for all": [span(*[one.baseline] * 3) for one in items],
        }
        labels, notes = [one.item for one in items], [f"n = {one.n}" for one in items]
        yield "items.svg", forest(labels, series, notes, "Accuracy, with 95% intervals")
    if effects := study.effects:
        series = {"People": [one.effect.people for one in effects], "Agents": [one.effect.agent for one in effects]}
        labels, notes = [f"{one.item}, {one.contrast}" for one in effects], [one.effect.verdict for one in effects]
        yield "effects.svg", forest(labels, series, notes, "Difference of means, with 95% intervals")


def _latex(tables: dict[str, Rows]) -> str:
    from tabulate import tabulate

    parts = (tabulate(rows[1:], rows[0], "latex_booktabs", disable_numparse=True) for rows in tables.values())
    return "".join(f"% {title}\n{part}\n\n" for title, part in zip(tables, parts, strict=True))


def _page(study: Study, tables: dict[str, Rows], charts: Sequence[str]) -> str:
    import htpy as h
    from markupsafe import Markup

    def table(title: str, rows: Rows) -> list[h.Element]:
        cells = [h.tr[(h.th[cell] for cell in rows[0])], *(h.tr[[h.td[cell] for cell in row]] for row in rows[1:])]
        return [h.h2[title], h.div(tabindex="0")[h.table[cells]]]

    title = "Agents against their people"
    viewport = h.meta(name="viewport", content="width=device-width, initial-scale=1")
    head = h.head[h.meta(charset="utf-8"), viewport, h.title[title], h.style[Markup(_STYLE)]]
    body = h.body[
        h.h1[title],
        h.ul[(h.li[finding] for finding in findings_of(study))],
        (Markup(chart) for chart in reversed(charts)),
        (table(*each) for each in tables.items()),
        h.h2["Method"],
        h.p[method_of(study)],
    ]
    return str(h.html(lang="en")[head, body])


def _digests(path: Path) -> dict[str, str] | None:
    document = read_json(path) if path.is_file() and path.stat().st_size else None
    return document.get("survey_results") if isinstance(document, dict) else None


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
