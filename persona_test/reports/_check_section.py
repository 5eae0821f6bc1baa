"""One check's part of the page. Its charts are empty frames, which the page's script fills."""

from collections.abc import Iterator, Mapping, Sequence

from htpy import Element, Node, a, b, details, div, figcaption, figure, h3, p, small, span, summary, td, th, tr

from persona_test.reports._markup import Links, badge, facts, mark, muted, note, scrolling_table, strip
from persona_test.reports._wording import count, decimal, description_of, interval, number, score_meaning, signed
from persona_test.runs import GREEN, CheckEntry, FigureEntry

_LOWEST_SHOWN = 5
_SCORED_BY = {
    "exact": "Exact scoring.",
    "heuristic": "Heuristic scoring.",
    "tested": "Judge tested.",
    "untested": "Judge untested.",
    "failed": "Judge failed validation.",
}


def check_section(
    check: CheckEntry, links: Links, outcomes: Mapping[str, int], persona_names: Mapping[str, str], *, first_chart: int
) -> Element:
    """`outcomes` counts its cases as the case browser shows them. `first_chart` is its place among all charts."""
    frames = [
        figure(class_=chart["kind"], data_chart=index)[figcaption[chart["title"], small[chart["remark"]]]]
        for index, chart in enumerate(check["exhibits"], first_chart)
    ]
    # An analysis that starts with a table has ranked its findings there.
    leading = sum(chart["kind"] == "table" for chart in check["exhibits"][:1])
    title, is_open = links.labels[check["id"]], bool(frames) or check["verdict"] not in GREEN
    bounds = muted(f"({interval(check)})") if interval(check) else None
    return details(".card.check", id=links.anchor_of(check), data_rerun=check["rerun"], open=is_open)[
        summary[h3[title], " ", badge(check["verdict"]), " ", span(".nowrap")[b[decimal(check["score"])], " ", bounds]],
        [p(".description")[paragraph] for paragraph in description_of(check)],
        [p[reason] for reason in check["reasons"]],
        p(".muted")[score_meaning(check)],
        [note(text) for text in (check["accepted"], *check["remarks"]) if text],
        p(".muted")[b[_SCORED_BY[check["trust"]]], " ", check["trust_evidence"]],
        frames[:leading],
        facts(_facts(check)),
        [p(".chips")[span[name], own] for name, own in _case_links(check, links, outcomes, persona_names) if own],
        _metrics(title, check["figures"]) if check["figures"] else None,
        div(".charts")[frames[leading:]],
    ]


def _facts(check: CheckEntry) -> Iterator[tuple[str, Node]]:
    if check["scale"] and check["score"] is not None:
        low, high = check["scale"]
        yield f"On the paper's scale of {number(low)} to {number(high)}", number(low + check["score"] * (high - low))
    if check["units"]:
        yield "Independent samples", number(check["units"])
    if check["case_mean"] is not None and decimal(check["case_mean"]) != decimal(check["score"]):
        yield "Mean over cases", decimal(check["case_mean"])
    if check["spread"] is not None:
        yield "Standard deviation across personas", decimal(check["spread"])
    if check["not_run"]:
        yield "Not run", count(check["not_run"], "case") + (", stopped early" if check["stopped_early"] else "")
    if failures := check["failures"]:
        rate = muted(f"a rate of at most {decimal(failures['rate_at_most'])} (95%)")
        yield "Counted by max_failures", [str(failures["count"]), " ", rate]
    for reference in check["baselines"]:
        bounds = muted(f"({signed(reference['low'])} to {signed(reference['high'])})")
        yield f"Gain over {reference['name']}", [signed(reference["gain"]), " ", bounds]
    for name, release in (("Score in the baseline", check["release"]), ("In the pinned baseline", check["pinned"])):
        if release:
            yield name, [decimal(release["before"]), " ", muted(f"on {count(release['paired'], 'paired case')}")]
    if check["release"]:
        yield "Smallest drop that this run could detect", decimal(check["release"]["detectable"])


def _case_links(
    check: CheckEntry, links: Links, outcomes: Mapping[str, int], names: Mapping[str, str]
) -> Iterator[tuple[str, list[Element]]]:
    """Rows of links, each of which sets the filters of the case browser."""

    def link(text: str, **filters: str) -> Element:
        return a(href=links.to_cases(check, **filters))[text]

    release, scores = check["release"], check["personas"]
    # A case with no answer has failed, so the filter "fail" finds it too.
    failed = outcomes.get("fail", 0) + outcomes.get("no_answer", 0)
    counts = {"fail": failed, **{name: outcomes.get(name, 0) for name in ("no_answer", "pass", "error", "skipped")}}
    words = {"no_answer": "of them with no answer"}
    by_outcome = [link(f"{n:,} {words.get(name, name)}", outcome=name) for name, n in counts.items() if n]
    yield "Cases", by_outcome + [link("changed", changed="1")] * bool(release)
    best = max(scores.values(), default=0)
    lowest = [who for who in sorted(scores, key=scores.__getitem__)[:_LOWEST_SHOWN] if scores[who] < best]
    yield "Lowest personas", [link(f"{names.get(who, who)}: {decimal(scores[who])}", persona=who) for who in lowest]
    drops = release["personas"] if release else ()
    yield "Dropped most", [link(f"{names.get(who, who)}: {signed(by)}", persona=who, changed="1") for who, by in drops]


def _metrics(title: str, metrics: Sequence[FigureEntry]) -> Element:
    compared = any(each["shuffled"] is not None or each["human"] is not None for each in metrics)

    def row(each: FigureEntry) -> Element:
        bounds = "" if each["low"] is None else f"({number(each['low'])} to {number(each['high'])})"
        return tr[
            th(scope="row")[each["name"]],
            td(".nowrap")[b[number(each["value"])], " ", muted(bounds)],
            [td[number(each["shuffled"])], td[number(each["human"])], _placed(each)] if compared else None,
            td(".muted")[each["remark"]],
        ]

    references: list[Node] = [[mark("reference"), " Shuffled"], [mark("human"), " Real people"], ""]
    headings = ["Metric", "Value and 95% interval", *(references if compared else ()), ""]
    return scrolling_table(f"Metrics of {title}", headings, map(row, metrics), kind="metrics")


def _placed(each: FigureEntry) -> Element:
    """The metric against shuffled answers and real people, on a strip that spans its numbers and zero."""
    numbers = {"reference": each["shuffled"], "human": each["human"], "score": each["value"]}
    known = {
        key: value for key, value in (numbers | {"low": each["low"], "high": each["high"]}).items() if value is not None
    }
    if "score" not in known or not known.keys() & {"reference", "human"}:
        return td
    least, most = min(0, *known.values()), max(0, *known.values())
    at = {key: (value - least) / (most - least or 1) for key, value in known.items()}
    return strip("reported", at.get("low"), at.get("high"), (mark(kind, at[kind]) for kind in numbers if kind in at))
