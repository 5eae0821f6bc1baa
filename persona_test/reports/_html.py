"""report.html: one file that needs no network. Its verdict and scores also read without JavaScript."""

import os
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import htpy as h
from htpy import Element, Node
from markupsafe import Markup

from persona_test.core.results import OUTCOMES, CaseResult
from persona_test.reports._causes import Failures
from persona_test.reports._chart_data import HeatMap, charts_that_fit, heat_maps_of
from persona_test.reports._check_section import check_section
from persona_test.reports._history import Trend
from persona_test.reports._markup import Links, note
from persona_test.reports._packing import ListedCase, PackedCases, pack_cases, script_json
from persona_test.reports._scores_section import scores_section
from persona_test.reports._verdict import conclusion_of
from persona_test.reports._verdict_section import causes_section, verdict_section
from persona_test.reports._wording import count
from persona_test.runs import Check, Record, checks_of, unmeasured

_PAGE = Path(__file__).with_name("_page")
_SCRIPTS = ("dom.js", "charts.js", "figures.js", "case_view.js", "case_browser.js", "main.js")
_ORDERS = {"": "Worst first", "lowest": "Lowest score", "highest": "Highest score", "drop": "Largest drop"}


def page_of(record: Record, history: Sequence[Trend]) -> str:
    """The whole page. Only a bounded part of the record's cases is held."""
    summary, checks, links = record.summary, checks_of(record.summary), Links(record.summary)
    failures = {check["id"]: Failures(check) for check in checks}

    def read_cases() -> Iterator[ListedCase]:
        for check_id, case in record.results(transcripts=False):
            if check_id not in failures:
                # A run that was cut short has cases of a check that never got its verdict.
                links.labels[check_id] = f"{check_id.rpartition('::')[2]} (unfinished)"
                failures[check_id] = Failures(unmeasured(Check(id=check_id, name=check_id), ""))
            yield ListedCase(check_id, case, *failures[check_id].add(case))

    def in_full(positions: Container[int]) -> Iterator[CaseResult]:
        return (case for _, case in record.results(only=positions))

    graded = {check["id"] for check in checks if check["definition"].get("graded")}
    cases = pack_cases(read_cases(), in_full, links.labels, graded=graded)
    heat_maps = heat_maps_of(checks, list(links.labels.values()), cases.persona_names)
    charts = charts_that_fit([chart for check in checks for chart in check["exhibits"]])
    firsts = accumulate((len(check["exhibits"]) for check in checks), initial=0)
    sections: dict[str, Node] = {
        "Scores": scores_section(summary, links) if checks else None,
        "Failures": causes_section(summary, failures, links),
        "History": _history(history, first_chart=len(charts)),
        "Personas": _heat_map_frames(heat_maps),
        "Checks": [
            check_section(check, links, failures[check["id"]].outcomes, cases.persona_names, first_chart=first)
            for check, first in zip(checks, firsts, strict=False)
        ],
        "Cases": _case_browser(cases) if cases.total else None,
    }
    charts += [{"kind": "history", "title": trend.check, "data": trend._asdict()} for trend in history]
    return _frame(
        conclusion_of(summary).headline,
        verdict_section(summary, failures, links),
        {title: content for title, content in sections.items() if content},
        charts=script_json({"charts": charts, "heatMaps": heat_maps}),
        cases=cases.data,
    )


def _frame(headline: str, verdict: Element, sections: dict[str, Node], *, charts: str, cases: str) -> str:
    # Only the page's own script carries the nonce, so text that somehow became markup still could not run.
    nonce = os.urandom(16).hex()
    policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:"
    head = h.head[
        h.meta(charset="utf-8"),
        h.title[f"{headline} · persona-test"],
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.meta(http_equiv="Content-Security-Policy", content=policy),
        h.link(rel="icon", href="data:,"),
        h.style[_asset("page.css")],
    ]
    body = h.body[
        h.nav(aria_label="Sections")[
            h.a(".brand", href="#verdict")["persona-test"],
            [h.a(href=f"#{title.lower()}")[title] for title in sections],
            h.button("#theme", type="button", hidden=True),
        ],
        h.main[
            verdict,
            h.noscript[note("The charts and the cases need JavaScript.")],
            [h.section(id=title.lower())[h.h2[title], content] for title, content in sections.items()],
        ],
        h.script("#chart-data", type="application/json")[Markup(charts)],
        h.script(nonce=nonce)[Markup("\n").join(map(_asset, _SCRIPTS))],
        h.script("#case-data", type="text/plain")[cases],
    ]
    return f"{h.html(lang='en')[head, body]}\n"


def _history(history: Sequence[Trend], *, first_chart: int) -> Node:
    frames = [
        h.figure(".card", data_chart=at)[h.figcaption[trend.check, h.small[trend.sentence()]]]
        for at, trend in enumerate(history, first_chart)
    ]
    hint = h.p(".muted")["Each chart runs from 0 to 1, with the 95% interval of each score. The largest fall is first."]
    return [hint, h.div(".charts.history")[frames]] if frames else None


def _heat_map_frames(heat_maps: Sequence[HeatMap]) -> Node:
    def frame(place: int, heat_map: HeatMap) -> Element:
        total, shown = heat_map["total"], len(heat_map["personas"])
        caption = count(total, "persona") + (
            f", of which {shown:,} are shown, the lowest first" if shown < total else ""
        )
        return h.figure(".card", data_heat_map=place)[h.figcaption[caption]]

    hint = h.p(".muted")["Each persona's score in each check, lowest first. Pick a cell to see its cases."]
    return [hint, [frame(*each) for each in enumerate(heat_maps)]] if heat_maps else None


def _case_browser(cases: PackedCases) -> Node:
    listed = f", and {cases.listed:,} are listed" if cases.listed < cases.total else ""
    left_out = h.p("#left-out.note")[
        f"To keep this file small, {cases.detailed:,} of {count(cases.total, 'case')} have their prompts and replies "
        f"here{listed}. Errors, changed cases and failures were kept first. All are whole in cases.jsonl, and all "
        "count in the scores."
    ]
    everything = h.option(value="")["All"]
    outcomes = [h.option(value=outcome)[outcome.replace("_", " ")] for outcome in OUTCOMES]
    filters = h.form("#filters", role="search", autocomplete="off")[
        h.label["Search ", h.input(name="text", type="search", placeholder="words of a reply, reason or name")],
        h.label["Check ", h.select(name="check")[everything]],
        h.label["Persona ", h.select(name="persona")[everything]],
        h.label["Outcome ", h.select(name="outcome")[everything, outcomes]],
        h.label["Cause ", h.select(name="cause")[everything]],
        h.label["Score at most ", h.input(name="most", type="number", min=0, max=1, step="any", placeholder="1")],
        h.label["Sort ", h.select(name="sort")[[h.option(value=value)[name] for value, name in _ORDERS.items()]]],
        h.label(".tick")[h.input(name="changed", type="checkbox"), " Changed since the baseline"],
        h.button("#clear", type="button")["Clear"],
    ]
    pager = h.div(".pager")[
        h.span("#matches", role="status"),
        h.button("#earlier", type="button")["Previous"],
        h.button("#later", type="button")["Next"],
    ]
    browser = h.div(".browser")[
        h.div[pager, h.div("#case-list.card", role="listbox", aria_label="Cases: move with the arrow keys")],
        h.article("#case.card", tabindex=0, aria_label="The selected case"),
    ]
    return [left_out if cases.detailed < cases.total else None, filters, browser]


def _asset(name: str) -> Markup:
    return Markup((_PAGE / name).read_text(encoding="utf-8"))
