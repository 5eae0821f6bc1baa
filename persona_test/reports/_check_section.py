"""One check's part of the page. Its exhibits are empty frames, which the page's script fills."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from persona_test.reports._markup import Markup, badge, facts, mark, muted, points_between, remark, strip, table, tag
from persona_test.reports._overview import Entry, count, interval, number, percent, points

_LOWEST_SHOWN = 5


def check_section(check: Entry, place: int, title: str, persona_names: Mapping[str, str]) -> Markup:
    exhibits = check.get("exhibits", ())
    frames = [
        tag(
            "figure",
            tag("figcaption", exhibit["title"], exhibit.get("remark") and tag("small", exhibit["remark"])),
            class_=exhibit["kind"],
            data_exhibit=index,
        )
        for index, exhibit in enumerate(exhibits)
    ]
    score = tag("span", tag("b", percent(check["score"])), " ", muted(interval(check)))
    return tag(
        "details",
        tag("summary", tag("h3", title), badge(check["verdict"]), score),
        (tag("p", reason) for reason in check.get("reasons", ())),
        map(remark, check.get("remarks", ())),
        facts(_facts(check)),
        (tag("p", tag("span", name), links, class_="chips") for name, links in _links(check, persona_names) if links),
        check.get("figures") and _figures(title, check["figures"]),
        tag("div", frames, class_="exhibits"),
        class_="card check",
        id=f"check-{place}",
        data_check=place,
        data_rerun=check.get("rerun"),
        open="" if exhibits or check["verdict"] not in ("pass", "reported") else None,
    )


def _facts(check: Entry) -> Iterator[tuple[str, object]]:
    if check.get("scale") and check["score"] is not None:
        low, high = check["scale"]
        yield f"On the scale {number(low)} to {number(high)}", number(low + check["score"] * (high - low))
    if check.get("units"):
        yield "Independent units", number(check["units"])
    if check.get("case_mean") is not None:
        yield "Mean over cases", percent(check["case_mean"])
    if check.get("spread") is not None:
        yield "Spread across personas", f"{check['spread'] * 100:.1f} points"
    if check.get("not_run"):
        yield "Not run", count(check["not_run"], "case") + (", stopped early" if check.get("stopped_early") else "")
    for baseline in check.get("baselines", ()):
        if baseline.get("gain") is not None:
            bounds = muted(points_between(baseline["low"], baseline["high"]))
            yield f"Gain over {baseline['name']}", [points(baseline["gain"]), " ", bounds]
    if release := check.get("release"):
        yield "Last release", [percent(release["before"]), " ", muted(f"on {count(release['paired'], 'paired case')}")]
        if release.get("detectable") is not None:
            yield "Smallest detectable drop", f"{release['detectable'] * 100:.1f} points"


def _links(check: Entry, names: Mapping[str, str]) -> Iterator[tuple[str, list[Markup]]]:
    """Rows of links, each of which sets the filters of the case browser."""

    def link(text: str, **filters: object) -> Markup:
        return tag("a", text, href="#cases", **{f"data_{name}": value for name, value in filters.items()})

    release, scores = check.get("release") or {}, check.get("personas") or {}
    # Every scored case of a graded check has the outcome "pass", whatever its score.
    words = {"no_answer": "no answer", "pass": "scored" if (check.get("definition") or {}).get("graded") else "pass"}
    outcomes = [link(f"{n:,} {words.get(name, name)}", outcome=name) for name, n in check["counts"].items() if n]
    yield "Cases", outcomes + [link("changed", changed=1)] * bool(release)
    best = max(scores.values(), default=0)
    lowest = [who for who in sorted(scores, key=scores.__getitem__)[:_LOWEST_SHOWN] if scores[who] < best]
    yield "Lowest personas", [link(f"{names.get(who, who)}: {percent(scores[who])}", persona=who) for who in lowest]
    drops = release.get("personas", ())
    yield "Dropped most", [link(f"{names.get(who, who)}: {points(by)}", persona=who, changed=1) for who, by in drops]


def _figures(title: str, figures: Sequence[Entry]) -> Markup:
    compared = any(figure.get(key) is not None for figure in figures for key in ("shuffled", "human"))

    def row(figure: Entry) -> Markup:
        bounds = "" if figure.get("low") is None else f"{number(figure['low'])} to {number(figure['high'])}"
        return tag(
            "tr",
            tag("th", figure["name"], scope="row"),
            tag("td", tag("b", number(figure["value"])), " ", muted(bounds), class_="nowrap"),
            compared and [tag("td", number(figure.get("shuffled"))), tag("td", number(figure.get("human")))],
            compared and _placed(figure),
            tag("td", figure.get("remark"), class_="muted"),
        )

    references = [[mark("baseline"), " Shuffled"], [mark("human"), " Real people"], ""] if compared else []
    return table(f"Figures of {title}", ["Figure", "Value", *references, ""], map(row, figures), kind="figures")


def _placed(figure: Entry) -> Markup:
    """The figure against shuffled answers and real people, on a strip that spans its numbers and zero."""
    known = {key: figure[key] for key in ("value", "low", "high", "shuffled", "human") if figure.get(key) is not None}
    if "value" not in known or not known.keys() & {"shuffled", "human"}:
        return tag("td")
    least, most = min(0, *known.values()), max(0, *known.values())
    at = {key: (value - least) / (most - least or 1) for key, value in known.items()}
    kinds = {"shuffled": "baseline", "human": "human", "value": "score"}
    return strip("reported", at.get("low"), at.get("high"), (mark(kinds[key], at[key]) for key in kinds if key in at))
