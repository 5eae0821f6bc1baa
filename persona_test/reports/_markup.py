"""The small parts that the page's sections share. htpy escapes all text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlencode

from htpy import Element, Node, a, dd, div, dl, dt, i, p, span, table, tbody, td, th, thead, tr

from persona_test.core.results import CaseResult
from persona_test.reports._wording import label_in
from persona_test.runs import CheckEntry, Summary, checks_of


class Links:
    """Addresses within the page. Those of cases hold the filters that `case_browser.js` reads."""

    def __init__(self, summary: Summary) -> None:
        # By check id. Checks that fraction a name are numbered, since an address must tell them apart.
        self.labels: dict[str, str] = {}
        taken: Counter[str] = Counter()
        for check in checks_of(summary):
            taken[label := label_in(summary, check)] += 1
            self.labels[check["id"]] = f"{label} ({taken[label]})" if taken[label] > 1 else label
        self._places = {check_id: place for place, check_id in enumerate(self.labels)}

    def anchor_of(self, check: CheckEntry) -> str:
        return f"check-{self._places[check['id']]}"

    def to_check(self, check: CheckEntry) -> Element:
        return a(href=f"#{self.anchor_of(check)}")[self.labels[check["id"]]]

    def to_cases(self, check: CheckEntry, **filters: str) -> str:
        return f"#cases?{urlencode({'check': self.labels[check['id']], **filters}, errors='replace')}"

    def to_case(self, check: CheckEntry, case: CaseResult) -> str:
        return self.to_cases(check, case=f"{self.labels[check['id']]}/{case.persona}/{case.id}/{case.repeat}")


def badge(kind: str, text: str = "") -> Element:
    return span(class_=["badge", kind])[text or kind]


def muted(text: str) -> Element:
    return span(".muted")[text]


def note(text: str) -> Element:
    return p(".note")[text]


def facts(pairs: Iterable[tuple[str, Node]]) -> Element:
    return dl(".facts")[[div[dt[name], dd[value]] for name, value in pairs]]


def scrolling_table(
    name: str, headings: Iterable[Node], rows: Iterable[Element], *, kind: str, card: bool = False
) -> Element:
    head = tr[[th(scope="col")[heading] if heading else td for heading in headings]]
    # A keyboard can scroll only what it can focus.
    frame = div(class_=["scroll", {"card": card}], tabindex=0, role="region", aria_label=name)
    return frame[table(class_=kind)[thead[head], tbody[list(rows)]]]


def mark(kind: str, fraction: float | None = None, title: str | None = None) -> Element:
    return i(class_=["mark", kind], style=None if fraction is None else f"left:{_along(fraction)}", title=title)


def strip(tone: str, low: float | None, high: float | None, marks: Iterable[Element]) -> Element:
    """A table cell with an interval and marks, all placed by fractions from 0 to 1. Its row also gives them as text."""
    bar = None
    if low is not None and high is not None:
        bar = i(".range", style=f"left:{_along(low)};right:{_along(1 - high)}")
    return td(aria_hidden="true")[div(class_=["strip", tone])[bar, list(marks)]]


def _along(fraction: float) -> str:
    return f"{min(max(fraction, 0), 1):.2%}"
