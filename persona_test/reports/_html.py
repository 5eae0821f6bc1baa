"""Writes report.html: one file that needs no network. Its verdict and scores also read without JavaScript."""

from __future__ import annotations

import importlib.util
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from persona_test._errors import InputError
from persona_test.reports import _overview
from persona_test.reports._overview import Entry
from persona_test.reports._packing import pack_cases, script_json
from persona_test.reports._reading import reading
from persona_test.runs._record import Record
from persona_test.suites._writing import replacing

_PAGE = Path(__file__).with_name("_page")
_SCRIPTS = ("dom.js", "charts.js", "exhibits.js", "cases.js", "main.js")
_PAGE_BYTES = 18_000_000
_EXHIBIT_BYTES = 4_000_000
# In one heat map.
_MOST_PERSONAS = 1_000


def write_report(folder: str | Path) -> Path:
    """Build report.html in a record's `folder`, from the record alone, and give its path."""
    with reading(folder) as record:
        page = _page(record)
    path = record.folder / "report.html"
    with replacing(path) as file:
        for part in page:
            file.buffer.write(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))
    return path


def _page(record: Record) -> list[str | bytes]:
    """In parts, since one string of it all would take several times its size."""
    summary = record.summary
    checks = _overview.checks_of(summary)
    numbers = {id(check): number for number, check in enumerate(checks)}
    labels = [_overview.label(check, summary) for check in checks]
    exhibits = _exhibits_that_fit(checks)
    lowest = [sorted((check.get("personas") or {}).items(), key=lambda pair: pair[1]) for check in checks]
    heat_maps = _heat_maps(checks)
    drawings = script_json({"exhibits": exhibits, "heatMaps": heat_maps})
    scripts = "\n".join((_PAGE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    plotly = _plotly() if heat_maps or any(exhibits) else b""
    # The checks' own sections are mostly their sentences and figures.
    markup = 100_000 + sum(8_000 + 400 * len(check.get("figures") or ()) for check in checks)
    room = max(1_000_000, _PAGE_BYTES - len(plotly) - len(drawings) - markup)
    cases = pack_cases(
        record.cases(), [(c.get("id", ""), label) for c, label in zip(checks, labels, strict=True)], room=room
    )
    # Only the page's own scripts carry the nonce, so text that somehow became markup still could not run.
    nonce = secrets.token_hex(16)
    body = _render(
        summary=summary,
        answer=_overview.can_ship(summary),
        checks=checks,
        anchor=lambda check: f"#check-{numbers[id(check)]}",
        rows=_overview.in_tree_order(summary),
        facts=_overview.run_facts(summary),
        exhibits=exhibits,
        lowest=lowest,
        heat_maps=heat_maps,
        cases=cases,
        nonce=nonce,
        style=(_PAGE / "page.css").read_text(encoding="utf-8"),
    )
    return [
        body,
        *('\n<script type="application/json" id="drawings">', drawings, "</script>"),
        *('\n<script type="application/json" id="case-data">', cases.json, "</script>"),
        *('\n<script type="text/plain" id="plotly-source">', plotly, "</script>"),
        *(f'\n<script nonce="{nonce}">', scripts, "</script>"),
        "\n</body>\n</html>\n",
    ]


def _render(**values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE), autoescape=True, trim_blocks=True, lstrip_blocks=True, optimized=False
    )
    environment.filters.update(
        percent=_overview.percent,
        points=_overview.points,
        interval=_overview.interval,
        gate=_overview.gate,
        counted=_overview.count,
        label=lambda entry: _overview.label(entry, values["summary"]),
        number=_number,
        placed=_placed,
        along=lambda share: f"{min(max(float(share), 0), 1):.2%}",
    )
    return environment.get_template("page.html").render(values)


def _number(value: object) -> str:
    if not isinstance(value, int | float):
        return "–"
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{round(value, 3) + 0:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def _placed(figure: Entry) -> dict[str, float]:
    """Where a figure's numbers lie along a strip that spans them all. Empty if there is nothing to place it against."""
    known = {key: figure[key] for key in ("value", "low", "high", "shuffled", "human") if figure.get(key) is not None}
    if "value" not in known or not known.keys() & {"shuffled", "human"}:
        return {}
    least, most = min(0, *known.values()), max(known.values())
    return {key: (number - least) / (most - least or 1) for key, number in known.items()}


def _plotly() -> bytes:
    # Importing plotly would take longer than writing the whole page.
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise InputError("The report needs plotly. Install it with: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _exhibits_that_fit(checks: Sequence[Entry]) -> list[list[Entry]]:
    """Each check's exhibits. Past the limit, the largest keep their title and lose their data."""
    exhibits = [[dict(exhibit) for exhibit in check.get("exhibits") or ()] for check in checks]
    sized = [(len(script_json(exhibit)), exhibit) for own in exhibits for exhibit in own]
    room = _EXHIBIT_BYTES
    for size, exhibit in sorted(sized, key=lambda pair: pair[0]):
        room -= size
        if room < 0:
            exhibit["data"] = None
    return [list(own) for own in exhibits]


def _heat_maps(checks: Sequence[Entry]) -> list[Entry]:
    """One map for each set of checks that share personas, with the lowest-scoring personas first."""
    groups: list[tuple[list[int], set[str]]] = []
    for number, check in enumerate(checks):
        numbers, people = [number], set(check.get("personas") or ())
        for group in [group for group in groups if not people.isdisjoint(group[1])]:
            groups.remove(group)
            numbers, people = group[0] + numbers, group[1] | people
        if people:
            groups.append((sorted(numbers), people))
    maps: list[Entry] = []
    for numbers, people in sorted(groups, key=lambda group: group[0]):
        scores = [checks[number]["personas"] for number in numbers]
        own = {person: [row[person] for row in scores if row.get(person) is not None] for person in people}
        # Those in the most checks come first, so that the map has no holes where checks sampled fewer personas.
        order = sorted(people, key=lambda p: (-len(own[p]), sum(own[p]) / max(len(own[p]), 1), p))[:_MOST_PERSONAS]
        values = [[None if row.get(p) is None else round(row[p], 3) for p in order] for row in scores]
        maps.append({"checks": numbers, "personas": order, "values": values, "total": len(people)})
    return maps
