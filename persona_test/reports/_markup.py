"""HTML in which all text is escaped. Starting a template engine would double the time that a report takes."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from persona_test.reports._overview import points


class Markup(str):
    """What `tag` made. Any other string is text."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`class_` and `data_check` give `class` and `data-check`. Children may nest; empty ones are left out."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{joined(children)}</{name}>")


def joined(content: object) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(content, quote=False))
    if isinstance(content, Iterable):
        return Markup("".join(map(joined, content)))
    return Markup(escape(str(content)) if content else "")


def badge(verdict: str) -> Markup:
    return tag("span", verdict, class_=f"badge {verdict}")


def muted(text: str) -> Markup:
    return tag("span", text, class_="muted")


def remark(text: str, **attributes: object) -> Markup:
    return tag("p", text, class_="remark", **attributes)


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    return tag("dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs), class_="facts")


def table(name: str, headings: Iterable[object], rows: Iterable[Markup], *, kind: str, frame: str = "") -> Markup:
    head = tag("tr", (tag("th", heading, scope="col") if heading else tag("td") for heading in headings))
    grid = tag("table", tag("thead", head), tag("tbody", rows), class_=kind)
    # A keyboard can scroll only what it can focus.
    return tag("div", grid, class_=f"scroll {frame}", tabindex=0, role="region", aria_label=name)


def mark(kind: str, share: float | None = None, title: str | None = None) -> Markup:
    return tag("i", class_=f"mark {kind}", style=None if share is None else f"left:{_along(share)}", title=title)


def strip(tone: str, low: float | None, high: float | None, marks: Iterable[Markup]) -> Markup:
    """A table cell with an interval and marks, all placed by shares from 0 to 1. Its row also gives them as text."""
    bar = None
    if low is not None and high is not None:
        bar = tag("i", class_="range", style=f"left:{_along(low)};right:{_along(1 - high)}")
    return tag("td", tag("div", bar, marks, class_=f"strip {tone}"), aria_hidden="true")


def points_between(low: float | None, high: float | None) -> str:
    return f"{points(low)} to {points(high)}"


def _along(share: float) -> str:
    return f"{min(max(share, 0), 1):.2%}"
