"""The page's table of scores."""

from htpy import Element, Node, b, div, h3, p, small, span, td, th, tr

from persona_test.reports._markup import Links, badge, mark, scrolling_table, strip
from persona_test.reports._wording import (
    SCALE,
    Entry,
    cautions,
    change_interval,
    checks_below,
    comparison_verdict,
    decimal,
    gates_of,
    in_tree_order,
    interval,
    is_human,
    label_in,
    number,
    other_outcomes,
    short_name,
    signed,
    tally,
    with_variant,
)
from persona_test.runs import CheckEntry, ModelComparison, Release, Summary, checks_of

_MEANINGS = {
    "score": "score and 95% interval",
    "threshold": "threshold",
    "reference": "reference: a score without the persona or the model",
    "human": "real people",
    "before": "baseline: the last release",
}
_CHANGE = "Change since the baseline"


def scores_section(summary: Summary, links: Links) -> Node:
    entries = in_tree_order(summary)
    compared = any(check["release"] for check in checks_of(summary))
    axis = div(".axis")[[span[tick] for tick in ("0", "0.5", "1")]]
    headings: list[Node] = ["Check", "Verdict", "Score", axis, "Gate and references", *[_CHANGE] * compared, "Cases"]
    rows = [_row(summary, entry, links, compared=compared) for entry in entries]
    used = {kind for entry in entries for kind, _, _ in _marks(entry)}
    keys = [span[mark(kind), meaning] for kind, meaning in _MEANINGS.items() if kind in used]
    return [
        p(".muted")[SCALE, " Each number comes with its 95% interval. A check's name leads to what its score counts."],
        p(".legend", aria_hidden="true")[keys],
        scrolling_table("Scores", headings, rows, kind="scores", card=True),
        _comparisons(summary),
    ]


def _marks(entry: Entry) -> list[tuple[str, str, float]]:
    """The kind, name and place of each mark on an entry's strip."""
    marks: list[tuple[str, str, float | None]] = []
    if entry["rollup"] is False:
        marks += [
            ("human" if is_human(each["name"]) else "reference", each["name"], each["score"])
            for each in entry["baselines"]
        ]
        marks.append(("threshold", "threshold", entry["at_least"]))
        marks.append(("before", "baseline", entry["release"]["before"] if entry["release"] else None))
    marks.append(("score", "score", entry["score"]))
    return [(kind, name, value) for kind, name, value in marks if value is not None]


def _row(summary: Summary, entry: Entry, links: Links, *, compared: bool) -> Element:
    marks = (mark(kind, value, f"{name} {decimal(value)}") for kind, name, value in _marks(entry))
    name: Node
    verdict: Node
    if entry["rollup"] is True:
        name, verdict, tone = f"{label_in(summary, entry)} (mean)", tally(checks_below(summary, entry)), "reported"
        gates, change = None, None
    else:
        name, verdict, tone = links.to_check(entry), badge(entry["verdict"]), entry["verdict"]
        gates, change = _gates(entry), _change(summary, entry["release"]) if entry["release"] else None
    return tr(class_={"rollup": entry["rollup"]})[
        th(scope="row")[name],
        td[verdict, [small[caution] for caution in cautions(entry)]],
        td(".nowrap")[b[decimal(entry["score"])], " ", small[interval(entry)]],
        strip(tone, entry["low"], entry["high"], marks),
        td[gates],
        td(".nowrap", data_label=_CHANGE)[change] if compared else None,
        td(data_label="Cases")[f"{sum(entry['counts'].values()):,} ", [small[each] for each in other_outcomes(entry)]],
    ]


def _gates(check: CheckEntry) -> Node:
    references = ", ".join(f"{each['name']}\N{NBSP}{decimal(each['score'])}" for each in check["baselines"])
    people = [
        f"{metric['name']} {number(metric['value'])}, real people {number(metric['human'])}"
        for metric in check["figures"]
        if metric["headline"] and metric["human"] is not None
    ]
    return [", ".join(gates_of(check)), [small[line] for line in (references, *people) if line]]


def _comparisons(summary: Summary) -> Node:
    def row(each: ModelComparison) -> Element:
        model, against = (span(title=name)[short_name(summary, name)] for name in (each["model"], each["against"]))
        verdict = comparison_verdict(each)
        conclusion = badge({"better": "pass", "worse": "fail"}.get(verdict, "reported"), verdict)
        cells = (model, conclusion, against, _change(summary, each), number(each["paired"]))
        return tr[th(scope="row")[with_variant(each["name"], each["variant"])], [td[cell] for cell in cells]]

    if not summary["comparisons"]:
        return None
    title, headings = "Models side by side", ("Check", "Model", "Conclusion", "Against", "Difference", "Paired cases")
    return [
        h3[title],
        p(".muted")["A model is better or worse only if the 95% interval of the difference does not include 0."],
        scrolling_table(title, headings, map(row, summary["comparisons"]), kind="comparisons", card=True),
    ]


def _change(summary: Summary, change: Release | ModelComparison) -> Node:
    return [b[signed(change["change"])], " ", small[change_interval(summary, change)]]
