"""One check's part of the page. Its exhibits are empty frames, which the page's script fills."""

from collections.abc import Iterator, Mapping, Sequence

from htpy import Element, Node, a, b, details, div, figcaption, figure, h3, p, small, span, summary, td, th, tr

from persona_test.reports._markup import badge, facts, mark, muted, remark, scrolling_table, strip
from persona_test.reports._wording import count, interval, number, percent, points, points_between
from persona_test.runs import GREEN, CheckEntry, FigureEntry

_LOWEST_SHOWN = 5


def check_section(
    check: CheckEntry, place: int, title: str, persona_names: Mapping[str, str], *, first_exhibit: int
) -> Element:
    frames = [
        figure(class_=exhibit["kind"], data_exhibit=index)[figcaption[exhibit["title"], small[exhibit["remark"]]]]
        for index, exhibit in enumerate(check["exhibits"], first_exhibit)
    ]
    is_open = bool(frames) or check["verdict"] not in GREEN
    return details(".card.check", id=f"check-{place}", data_check=place, data_rerun=check["rerun"], open=is_open)[
        summary[h3[title], badge(check["verdict"]), span[b[percent(check["score"])], " ", muted(interval(check))]],
        [p[reason] for reason in check["reasons"]],
        [remark(text) for text in (check["accepted"], *check["remarks"]) if text],
        p(".muted")[b[f"Trust: {check['trust']}."], " ", check["trust_evidence"]],
        facts(_facts(check)),
        [p(".chips")[span[name], links] for name, links in _links(check, place, persona_names) if links],
        _figures(title, check["figures"]) if check["figures"] else None,
        div(".exhibits")[frames],
    ]


def _facts(check: CheckEntry) -> Iterator[tuple[str, Node]]:
    if check["scale"] and check["score"] is not None:
        low, high = check["scale"]
        yield f"On the scale {number(low)} to {number(high)}", number(low + check["score"] * (high - low))
    if check["units"]:
        yield "Independent units", number(check["units"])
    if check["case_mean"] is not None:
        yield "Mean over cases", percent(check["case_mean"])
    if check["spread"] is not None:
        yield "Spread across personas", f"{check['spread'] * 100:.1f} points"
    if check["not_run"]:
        yield "Not run", count(check["not_run"], "case") + (", stopped early" if check["stopped_early"] else "")
    if failures := check["failures"]:
        yield "Failures", [str(failures["count"]), " ", muted(f"a rate of at most {percent(failures['rate_at_most'])}")]
    for baseline in check["baselines"]:
        bounds = muted(points_between(baseline["low"], baseline["high"]))
        yield f"Gain over {baseline['name']}", [points(baseline["gain"]), " ", bounds]
    for name, release in (("Last release", check["release"]), ("Pinned release", check["pinned"])):
        if release:
            yield name, [percent(release["before"]), " ", muted(f"on {count(release['paired'], 'paired case')}")]
    if check["release"]:
        yield "Smallest detectable drop", f"{check['release']['detectable'] * 100:.1f} points"


def _links(check: CheckEntry, place: int, names: Mapping[str, str]) -> Iterator[tuple[str, list[Element]]]:
    """Rows of links, each of which sets the filters of the case browser."""

    def link(text: str, **filters: str) -> Element:
        return a({f"data-{name}": value for name, value in filters.items()}, href="#cases", data_check=place)[text]

    release, scores = check["release"], check["personas"]
    # Every scored case of a graded check has the outcome "pass", whatever its score.
    words = {"no_answer": "no answer", "pass": "scored" if check["definition"]["graded"] else "pass"}
    outcomes = [link(f"{n:,} {words.get(name, name)}", outcome=name) for name, n in check["counts"].items() if n]
    yield "Cases", outcomes + [link("changed", changed="1")] * bool(release)
    best = max(scores.values(), default=0)
    lowest = [who for who in sorted(scores, key=scores.__getitem__)[:_LOWEST_SHOWN] if scores[who] < best]
    yield "Lowest personas", [link(f"{names.get(who, who)}: {percent(scores[who])}", persona=who) for who in lowest]
    drops = release["personas"] if release else ()
    yield "Dropped most", [link(f"{names.get(who, who)}: {points(by)}", persona=who, changed="1") for who, by in drops]


def _figures(title: str, figures: Sequence[FigureEntry]) -> Element:
    compared = any(each["shuffled"] is not None or each["human"] is not None for each in figures)

    def row(each: FigureEntry) -> Element:
        bounds = "" if each["low"] is None else f"{number(each['low'])} to {number(each['high'])}"
        return tr[
            th(scope="row")[each["name"]],
            td(".nowrap")[b[number(each["value"])], " ", muted(bounds)],
            [td[number(each["shuffled"])], td[number(each["human"])], _placed(each)] if compared else None,
            td(".muted")[each["remark"]],
        ]

    references: list[Node] = [[mark("baseline"), " Shuffled"], [mark("human"), " Real people"], ""]
    headings = ["Figure", "Value", *(references if compared else ()), ""]
    return scrolling_table(f"Figures of {title}", headings, map(row, figures), kind="figures")


def _placed(each: FigureEntry) -> Element:
    """The figure against shuffled answers and real people, on a strip that spans its numbers and zero."""
    numbers = {"baseline": each["shuffled"], "human": each["human"], "score": each["value"]}
    known = {
        key: value for key, value in (numbers | {"low": each["low"], "high": each["high"]}).items() if value is not None
    }
    if "score" not in known or not known.keys() & {"baseline", "human"}:
        return td
    least, most = min(0, *known.values()), max(0, *known.values())
    at = {key: (value - least) / (most - least or 1) for key, value in known.items()}
    return strip("reported", at.get("low"), at.get("high"), (mark(kind, at[kind]) for kind in numbers if kind in at))
