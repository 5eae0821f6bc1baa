"""The top of the page: the verdict, what changed, the turn that broke, and the failures by cause."""

from collections.abc import Iterator, Mapping, Sequence

from htpy import Element, Node, a, b, dd, div, dl, dt, h1, h2, li, p, section, small, td, th, tr, ul

from persona_test.reports._causes import Example, Failures
from persona_test.reports._markup import Links, badge, facts, note, scrolling_table
from persona_test.reports._verdict import (
    CHANGES_TITLE,
    blockers_of,
    changes_behind,
    changes_of,
    conclusion_of,
    is_study,
    lessons,
    notices,
)
from persona_test.reports._wording import VERDICTS, count, run_facts
from persona_test.runs import GREEN, CheckEntry, Summary, checks_of

_NAMES_SHOWN = 12
_CAUSES_SHOWN = 30


def verdict_section(summary: Summary, failures: Mapping[str, Failures], links: Links) -> Element:
    """`failures` has an entry for each check's id."""
    conclusion, checks = conclusion_of(summary), checks_of(summary)
    changes = changes_behind(summary) or changes_of([check for check in checks if check["changes"]])
    blockers = [
        li[
            p[badge(check["verdict"]), " ", links.to_check(check), " ", " ".join(check["reasons"])],
            [_example(check, example, links) for example in failures[check["id"]].examples()[:1]],
        ]
        for check in blockers_of(summary)
    ]
    blockers += [li[p[badge("fail"), " ", problem]] for problem in summary["problems"]]
    return section("#verdict", class_=["card", conclusion.tone])[
        h1[conclusion.headline],
        p(".lead")[conclusion.detail],
        div("#changes")[h2[CHANGES_TITLE], ul[[li[change] for change in changes]]] if changes else None,
        ul(".blockers")[blockers] if blockers else None,
        [
            p(".note")[links.to_check(check), ": ", text]
            for check in checks
            if is_study(check)
            for text in check["remarks"]
        ],
        [p[lesson] for lesson in lessons(summary)],
        dl(".green")[list(_green_checks(checks, links))],
        [note(notice) for notice in (*notices(summary), *summary["saved"])],
        facts(run_facts(summary)),
    ]


def causes_section(summary: Summary, failures: Mapping[str, Failures], links: Links) -> Node:
    """A row for each cause in each check. Those that block the release come first, the commonest at the top."""
    found = [(check, each) for check in checks_of(summary) for each in failures[check["id"]].examples() if each.cause]
    found.sort(key=lambda pair: (pair[0]["verdict"] in GREEN, -pair[1].count))

    def row(check: CheckEntry, example: Example) -> Element:
        case, turn = example.case, example.turn
        return tr[
            th(scope="row")[a(href=links.to_cases(check, cause=example.cause))[example.cause]],
            td(data_label="Cases")[b[f"{example.count:,}"]],
            td[badge(check["verdict"]), " ", links.to_check(check)],
            td[
                turn.reply or turn.why,
                small[turn.why] if turn.reply and turn.why != example.cause else None,
                small[a(href=links.to_case(check, case))[example.place]],
            ],
        ]

    rows = [row(*pair) for pair in found[:_CAUSES_SHOWN]]
    table = scrolling_table("Failures by cause", ("Cause", "Cases", "Check", "Example"), rows, kind="causes", card=True)
    rest = p(".muted")[f"The cases below have {count(len(found) - len(rows), 'more cause')}."]
    return [table, rest if len(found) > len(rows) else None] if rows else None


def _example(check: CheckEntry, example: Example, links: Links) -> Node:
    case, turn = example.case, example.turn
    replies = {"In the baseline": turn.before, "Now": turn.reply}
    return [
        p(".turn-reason")[a(href=links.to_case(check, case))[example.place], turn.why and f": {turn.why}"],
        div(".said")[small["Asked"], turn.asked] if turn.asked else None,
        div(".pair")[[div(".said")[small[when], text] for when, text in replies.items() if text]],
    ]


def _green_checks(checks: Sequence[CheckEntry], links: Links) -> Iterator[Element]:
    for verdict in GREEN:
        if own := [check for check in checks if check["verdict"] == verdict]:
            names: list[Node] = [
                [", " * bool(at), links.to_check(check)] for at, check in enumerate(own[:_NAMES_SHOWN])
            ]
            more = f" and {len(own) - _NAMES_SHOWN} more" if len(own) > _NAMES_SHOWN else None
            yield div[dt[f"{len(own)} {verdict}", small[f"{VERDICTS[verdict].capitalize()}."]], dd[names, more]]
