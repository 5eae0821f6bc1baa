"""The top of the page: the verdict, and the table of scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from persona_test.reports._markup import Markup, badge, facts, joined, mark, points_between, remark, strip, table, tag
from persona_test.reports._overview import (
    Answer,
    Entry,
    gate,
    in_tree_order,
    interval,
    label,
    number,
    percent,
    points,
    run_facts,
    set_apart,
)

# A check's name as a link to its section.
Link = Callable[[Entry], Markup]


def verdict_section(answer: Answer, summary: Entry, link: Link) -> Markup:
    reasons = [(check["verdict"], [link(check), " ", " ".join(check.get("reasons", ()))]) for check in answer.blockers]
    reasons += [("fail", [problem]) for problem in answer.problems]
    items = [tag("li", badge(verdict), tag("span", words)) for verdict, words in reasons]
    return tag(
        "section",
        tag("h1", answer.headline),
        tag("p", answer.detail, class_="lead"),
        items and tag("ul", items, class_="blockers"),
        map(remark, summary.get("warnings", ())),
        facts(run_facts(summary)),
        id="verdict",
        class_=f"card {answer.tone}",
    )


def scores_section(summary: Entry, link: Link) -> Markup:
    entries = in_tree_order(summary)
    released = any(entry.get("release") for entry in entries)
    axis = tag("div", (tag("span", tick) for tick in ("0", "50", "100%")), class_="axis")
    headings = [
        "Check",
        "Verdict",
        "Score",
        axis,
        "Gate and baselines",
        *["Since the last release"] * released,
        "Cases",
    ]
    rows = [
        _row(entry, label(entry, summary) if entry.get("rollup") else link(entry), released=released)
        for entry in entries
    ]
    scores = table("Scores", headings, rows, kind="scores", frame="card")
    return joined([_legend(entries), scores, _comparisons(summary.get("comparisons", ()))])


def _marks(entry: Entry) -> list[tuple[str, str, float]]:
    """The kind, name and place of each mark on an entry's strip."""
    baselines = entry.get("baselines", ())
    marks = [("human" if "human" in each["name"] else "baseline", each["name"], each["score"]) for each in baselines]
    marks += [
        ("floor", "floor", entry.get("at_least")),
        ("before", "last release", (entry.get("release") or {}).get("before")),
        ("score", "score", entry["score"]),
    ]
    return [each for each in marks if each[2] is not None]


def _legend(entries: Sequence[Entry]) -> Markup:
    used = {kind for entry in entries for kind, _, _ in _marks(entry)}
    meanings = {
        "score": "score and 95% interval",
        "floor": "floor",
        "baseline": "baseline",
        "human": "real people",
        "before": "last release",
    }
    keys = (tag("span", mark(kind), meaning) for kind, meaning in meanings.items() if kind in used)
    return tag("p", keys, class_="legend", aria_hidden="true")


def _row(entry: Entry, name: str, *, released: bool) -> Markup:
    marks = (mark(kind, share, f"{name} {percent(share)}") for kind, name, share in _marks(entry))
    baselines = ", ".join(f"{each['name']}\N{NBSP}{percent(each['score'])}" for each in entry.get("baselines", ()))
    people = [
        f"{figure['name']} {number(figure['value'])}, real people {number(figure['human'])}"
        for figure in entry.get("figures", ())
        if figure.get("headline") and figure.get("human") is not None
    ]
    return tag(
        "tr",
        tag("th", name, scope="row"),
        tag("td", badge(entry["verdict"])),
        tag("td", tag("b", percent(entry["score"])), " ", tag("small", interval(entry)), class_="nowrap"),
        strip(entry["verdict"], entry["low"], entry["high"], marks),
        tag("td", gate(entry), " ", (tag("small", line) for line in (baselines, *people))),
        released and tag("td", entry.get("release") and _change(entry["release"]), class_="nowrap"),
        tag("td", f"{sum(entry['counts'].values()):,} ", (tag("small", each) for each in set_apart(entry))),
        class_="rollup" if entry.get("rollup") else None,
    )


def _comparisons(comparisons: Sequence[Entry]) -> Markup:
    def row(each: Entry) -> Markup:
        cells = (each["model"], each["against"], _change(each), number(each.get("paired")))
        return tag("tr", tag("th", label(each, {}), scope="row"), (tag("td", cell) for cell in cells))

    title, headings = "Models side by side", ("Check", "Model", "Against", "Difference in points", "Paired cases")
    rows = [row(each) for each in comparisons]
    return joined(rows and [tag("h3", title), table(title, headings, rows, kind="comparisons", frame="card")])


def _change(change: Entry) -> Markup:
    if change.get("change") is None:
        return tag("small", "no paired cases")
    return joined(
        [tag("b", points(change["change"])), " ", tag("small", points_between(change["low"], change["high"]))]
    )
