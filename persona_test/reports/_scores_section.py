"""The page's table of scores."""

from collections.abc import Sequence

from htpy import Element, Node, b, div, h3, p, small, span, td, th, tr

from persona_test.reports._markup import badge, mark, scrolling_table, strip
from persona_test.reports._verdict_section import Link
from persona_test.reports._wording import (
    Entry,
    cautions,
    gates_of,
    in_tree_order,
    interval,
    label_in,
    number,
    percent,
    points,
    points_between,
    set_apart,
    with_variant,
)
from persona_test.runs import CheckEntry, ModelComparison, Release, Summary, checks_of

_MEANINGS = {
    "score": "score and 95% interval",
    "floor": "floor",
    "baseline": "baseline",
    "human": "real people",
    "before": "last release",
}


def scores_section(summary: Summary, link: Link) -> Node:
    entries = in_tree_order(summary)
    released = any(check["release"] for check in checks_of(summary))
    axis = div(".axis")[[span[tick] for tick in ("0", "50", "100%")]]
    headings: list[Node] = ["Check", "Verdict", "Score", axis, "Gate and baselines"]
    headings += ["Since the last release", "Cases"] if released else ["Cases"]
    rows = [
        _row(entry, link(entry) if entry["rollup"] is False else label_in(summary, entry), released=released)
        for entry in entries
    ]
    used = {kind for entry in entries for kind, _, _ in _marks(entry)}
    keys = [span[mark(kind), meaning] for kind, meaning in _MEANINGS.items() if kind in used]
    return [
        p(".legend", aria_hidden="true")[keys],
        scrolling_table("Scores", headings, rows, kind="scores", card=True),
        _comparisons(summary["comparisons"]),
    ]


def _marks(entry: Entry) -> list[tuple[str, str, float]]:
    """The kind, name and place of each mark on an entry's strip."""
    marks: list[tuple[str, str, float | None]] = []
    if entry["rollup"] is False:
        marks += [
            ("human" if "human" in each["name"] else "baseline", each["name"], each["score"])
            for each in entry["baselines"]
        ]
        marks.append(("floor", "floor", entry["at_least"]))
        marks.append(("before", "last release", entry["release"]["before"] if entry["release"] else None))
    marks.append(("score", "score", entry["score"]))
    return [(kind, name, share) for kind, name, share in marks if share is not None]


def _row(entry: Entry, name: Node, *, released: bool) -> Element:
    marks = (mark(kind, share, f"{name} {percent(share)}") for kind, name, share in _marks(entry))
    check = entry if entry["rollup"] is False else None
    change = _change(check["release"]) if check and check["release"] else None
    return tr(class_={"rollup": entry["rollup"]})[
        th(scope="row")[name],
        td[badge(entry["verdict"]), [small[caution] for caution in cautions(entry)]],
        td(".nowrap")[b[percent(entry["score"])], " ", small[interval(entry)]],
        strip(entry["verdict"], entry["low"], entry["high"], marks),
        td[_bars(check) if check else None],
        td(".nowrap", data_label="Since the last release")[change] if released else None,
        td(data_label="Cases")[f"{sum(entry['counts'].values()):,} ", [small[each] for each in set_apart(entry)]],
    ]


def _bars(check: CheckEntry) -> Node:
    baselines = ", ".join(f"{each['name']}\N{NBSP}{percent(each['score'])}" for each in check["baselines"])
    people = [
        f"{figure['name']} {number(figure['value'])}, real people {number(figure['human'])}"
        for figure in check["figures"]
        if figure["headline"] and figure["human"] is not None
    ]
    return [", ".join(gates_of(check)), [small[line] for line in (baselines, *people) if line]]


def _comparisons(comparisons: Sequence[ModelComparison]) -> Node:
    def row(each: ModelComparison) -> Element:
        cells = (each["model"], each["against"], _change(each), number(each["paired"]))
        return tr[th(scope="row")[with_variant(each["name"], each["variant"])], [td[cell] for cell in cells]]

    title, headings = "Models side by side", ("Check", "Model", "Against", "Difference in points", "Paired cases")
    table = scrolling_table(title, headings, map(row, comparisons), kind="comparisons", card=True)
    return [h3[title], table] if comparisons else None


def _change(change: Release | ModelComparison) -> Node:
    return [b[points(change["change"])], " ", small[points_between(change["low"], change["high"])]]
