"""The small parts that the page's sections share. htpy escapes all text."""

from __future__ import annotations

from collections.abc import Iterable

from htpy import Element, Node, dd, div, dl, dt, i, p, span, table, tbody, td, th, thead, tr


def badge(kind: str, text: str = "") -> Element:
    return span(class_=["badge", kind])[text or kind]


def muted(text: str) -> Element:
    return span(".muted")[text]


def remark(text: str) -> Element:
    return p(".remark")[text]


def facts(pairs: Iterable[tuple[str, Node]]) -> Element:
    return dl(".facts")[[div[dt[name], dd[value]] for name, value in pairs]]


def scrolling_table(
    name: str, headings: Iterable[Node], rows: Iterable[Element], *, kind: str, card: bool = False
) -> Element:
    head = tr[[th(scope="col")[heading] if heading else td for heading in headings]]
    # A keyboard can scroll only what it can focus.
    frame = div(class_=["scroll", {"card": card}], tabindex=0, role="region", aria_label=name)
    return frame[table(class_=kind)[thead[head], tbody[list(rows)]]]


def mark(kind: str, share: float | None = None, title: str | None = None) -> Element:
    return i(class_=["mark", kind], style=None if share is None else f"left:{_along(share)}", title=title)


def strip(tone: str, low: float | None, high: float | None, marks: Iterable[Element]) -> Element:
    """A table cell with an interval and marks, all placed by shares from 0 to 1. Its row also gives them as text."""
    bar = None
    if low is not None and high is not None:
        bar = i(".range", style=f"left:{_along(low)};right:{_along(1 - high)}")
    return td(aria_hidden="true")[div(class_=["strip", tone])[bar, list(marks)]]


def _along(share: float) -> str:
    return f"{min(max(share, 0), 1):.2%}"
