"""report.html: one file that needs no network. Its verdict and scores also read without JavaScript."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import htpy as h
from htpy import Element, Node
from markupsafe import Markup

from persona_test.core.results import CaseResult
from persona_test.reports._check_section import check_section
from persona_test.reports._drawings import HeatMap, exhibits_that_fit, heat_maps_of
from persona_test.reports._examples import Examples
from persona_test.reports._history import History
from persona_test.reports._markup import remark
from persona_test.reports._packing import PackedCases, pack_cases, script_json
from persona_test.reports._scores_section import scores_section
from persona_test.reports._verdict import can_ship, scope_of
from persona_test.reports._verdict_section import verdict_section
from persona_test.reports._wording import count, label_in
from persona_test.runs import CheckEntry, Record, checks_of

_PAGE = Path(__file__).with_name("_page")
_SCRIPTS = ("dom.js", "charts.js", "exhibits.js", "cases.js", "main.js")


def page_of(record: Record, history: History) -> str:
    summary, checks = record.summary, checks_of(record.summary)
    labels = {check["id"]: label_in(summary, check) for check in checks}
    places = {check_id: place for place, check_id in enumerate(labels)}
    examples = {check["id"]: Examples(check) for check in scope_of(summary).blockers}

    def read_cases() -> Iterator[tuple[str, CaseResult]]:
        for check_id, case in record.results():
            # A run that was cut short has cases of a check that never got its verdict.
            labels.setdefault(check_id, f"{check_id.rpartition('::')[2]} (unfinished)")
            if check_id in examples:
                examples[check_id].offer(case)
            yield check_id, case

    def link(check: CheckEntry) -> Element:
        return h.a(href=f"#check-{places[check['id']]}")[labels[check["id"]]]

    cases = pack_cases(read_cases(), labels)
    heat_maps = heat_maps_of(checks, list(labels.values()), cases.persona_names)
    exhibits = exhibits_that_fit([exhibit for check in checks for exhibit in check["exhibits"]])
    firsts = accumulate((len(check["exhibits"]) for check in checks), initial=0)
    sections: dict[str, Node] = {
        "Scores": scores_section(summary, link),
        "History": _history(history, first_exhibit=len(exhibits)),
        "Personas": _heat_map_frames(heat_maps),
        "Checks": [
            check_section(check, place, labels[check["id"]], cases.persona_names, first_exhibit=first)
            for place, (check, first) in enumerate(zip(checks, firsts, strict=False))
        ],
        "Cases": _case_browser(cases) if cases.total else None,
    }
    charts = [{"kind": "history", "title": title, "data": data} for title, data in history.items()]
    return _frame(
        can_ship(summary).headline,
        verdict_section(summary, {check_id: each.best() for check_id, each in examples.items()}, link),
        {title: content for title, content in sections.items() if content},
        drawings=script_json({"exhibits": [*exhibits, *charts], "heatMaps": heat_maps}),
        cases=cases.data,
    )


def _frame(headline: str, verdict: Element, sections: dict[str, Node], *, drawings: str, cases: str) -> str:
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
            h.noscript[remark("The charts and the cases need JavaScript.")],
            [h.section(id=title.lower())[h.h2[title], content] for title, content in sections.items()],
        ],
        h.script("#drawings", type="application/json")[Markup(drawings)],
        h.script(nonce=nonce)[Markup("\n").join(map(_asset, _SCRIPTS))],
        h.script("#case-data", type="text/plain")[cases],
    ]
    return f"{h.html(lang='en')[head, body]}\n"


def _history(history: History, *, first_exhibit: int) -> Node:
    frames = [
        h.figure(".card", data_exhibit=at)[h.figcaption[title]] for at, title in enumerate(history, first_exhibit)
    ]
    return h.div(".exhibits.history")[frames] if frames else None


def _heat_map_frames(heat_maps: Sequence[HeatMap]) -> Node:
    def frame(place: int, heat_map: HeatMap) -> Element:
        total, shown = heat_map["total"], len(heat_map["personas"])
        caption = count(total, "persona") + (f", of which the first {shown:,} are shown" if shown < total else "")
        return h.figure(".card", data_heat_map=place)[h.figcaption[caption]]

    hint = h.p(".muted")["Each persona's score in each check, lowest first. Pick a cell to see its cases."]
    return [hint, [frame(*each) for each in enumerate(heat_maps)]] if heat_maps else None


def _case_browser(cases: PackedCases) -> Node:
    listed = f", and {cases.listed:,} are listed" if cases.listed < cases.total else ""
    left_out = h.p("#left-out.remark")[
        f"To keep this file small, {cases.detailed:,} of {count(cases.total, 'case')} have their prompts and replies "
        f"here{listed}. Errors, changed cases and misses were kept first. All are whole in cases.jsonl, and all count "
        "in the scores."
    ]
    filters = h.form("#filters", role="search")[
        [
            h.label[f"{name} ", h.select(name=name.lower())[h.option(value="")["All"]]]
            for name in ("Check", "Persona", "Outcome")
        ],
        h.label["Text ", h.input(name="text", type="search", placeholder="id, prompt or reply")],
        h.label(".tick")[h.input(name="changed", type="checkbox"), " Changed since the baseline"],
        h.button(type="reset")["Clear"],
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
