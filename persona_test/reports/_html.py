"""Writes report.html: one file that needs no network. Its verdict and scores also read without JavaScript."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from string import Template

from persona_test.core.errors import InputError
from persona_test.files.writing import replacing
from persona_test.reports._check_section import check_section
from persona_test.reports._markup import Markup, joined, remark, tag
from persona_test.reports._overview import Entry, can_ship, checks_of, count, label
from persona_test.reports._packing import PackedCases, pack_cases, script_json
from persona_test.reports._reading import reading
from persona_test.reports._scores_section import scores_section, verdict_section
from persona_test.runs import Record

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
    checks = checks_of(summary)
    exhibits, heat_maps = _exhibits_that_fit(checks), _heat_maps(checks)
    drawings = script_json({"exhibits": exhibits, "heatMaps": heat_maps})
    plotly = _plotly() if heat_maps or any(exhibits) else b""
    # The checks' own sections are mostly their sentences and figures.
    markup = 100_000 + sum(8_000 + 800 * len(check.get("figures", ())) for check in checks)
    room = max(1_000_000, _PAGE_BYTES - len(plotly) - len(drawings) - markup)
    cases = pack_cases(record.cases(), [(check.get("id", ""), label(check, summary)) for check in checks], room=room)
    # Only the page's own scripts carry the nonce, so text that somehow became markup still could not run.
    nonce = os.urandom(16).hex()
    return [
        Template(_asset("frame.html")).substitute(_sections(summary, heat_maps, cases), nonce=nonce),
        *('\n<script type="application/json" id="drawings">', drawings, "</script>"),
        *('\n<script type="application/json" id="case-data">', cases.json, "</script>"),
        *('\n<script type="text/plain" id="plotly-source">', plotly, "</script>"),
        *(f'\n<script nonce="{nonce}">', "\n".join(map(_asset, _SCRIPTS)), "</script>"),
        "\n</body>\n</html>\n",
    ]


def _sections(summary: Entry, heat_maps: Sequence[Entry], cases: PackedCases) -> dict[str, Markup]:
    answer, checks = can_ship(summary), checks_of(summary)
    places = {id(check): place for place, check in enumerate(checks)}

    def link(check: Entry) -> Markup:
        return tag("a", label(check, summary), href=f"#check-{places[id(check)]}")

    def heat_map_frame(place: int, heat_map: Entry) -> Markup:
        shown = f", of which the first {_MOST_PERSONAS:,} are shown" if heat_map["total"] > _MOST_PERSONAS else ""
        caption = tag("figcaption", count(heat_map["total"], "persona"), shown)
        return tag("figure", caption, class_="card", data_heat_map=place)

    return {
        "style": Markup(_asset("page.css")),
        "headline": joined(answer.headline),
        "verdict": verdict_section(answer, summary, link),
        "scores": scores_section(summary, link),
        "heat_maps": joined(heat_map_frame(*each) for each in enumerate(heat_maps))
        or remark("No persona has a score."),
        "checks": joined(
            check_section(check, place, label(check, summary), cases.persona_names)
            for place, check in enumerate(checks)
        ),
        "left_out": joined(cases.detailed < cases.total and _left_out(cases)),
    }


def _left_out(cases: PackedCases) -> Markup:
    listed = f", and {cases.listed:,} are listed" if cases.listed < cases.total else ""
    return remark(
        f"To keep this file small, {cases.detailed:,} of {count(cases.total, 'case')} have their prompts and replies "
        f"here{listed}. Errors, changed cases and misses were kept first. All are whole in cases.jsonl, and all count "
        "in the scores.",
        id="left-out",
    )


def _asset(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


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
