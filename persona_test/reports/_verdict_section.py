"""The page's first screen: the verdict, its causes with an example each, and what it does and does not cover."""

from collections.abc import Callable, Mapping, Sequence

from htpy import Element, Node, dd, div, dl, dt, h1, li, p, pre, section, small, ul

from persona_test.reports._examples import Example
from persona_test.reports._markup import badge, facts, remark
from persona_test.reports._verdict import can_ship, notices, scope_of
from persona_test.reports._wording import run_facts
from persona_test.runs import CheckEntry, Summary

# A check's name as a link to its section.
Link = Callable[[CheckEntry], Element]
_NAMES_SHOWN = 12


def verdict_section(summary: Summary, examples: Mapping[str, Sequence[Example]], link: Link) -> Element:
    answer, scope = can_ship(summary), scope_of(summary)
    causes = [
        li[p[badge(check["verdict"]), " ", link(check), " ", check["reasons"][:1]], _example(examples[check["id"]])]
        for check in scope.blockers
    ]
    causes += [li[p[badge("fail"), " ", problem]] for problem in summary["problems"]]
    groups = {"Gated": scope.gated, "Only measured": scope.measured, "Not to be trusted": scope.untrusted}
    covered = [
        div[dt[f"{title}: {len(checks)}"], dd[_names(checks, link)]] for title, checks in groups.items() if checks
    ]
    return section("#verdict", class_=["card", answer.tone])[
        h1[answer.headline],
        p(".lead")[answer.detail],
        ul(".blockers")[causes] if causes else None,
        dl(".scope")[covered],
        [remark(notice) for notice in (*notices(summary), *summary["saved"])],
        facts(run_facts(summary)),
    ]


def _example(examples: Sequence[Example]) -> Node:
    if not examples:
        return None
    example, case = examples[0], examples[0].case
    replies = {"In the baseline": example.before, "Now": example.reply}
    shown = [div(".said")[small[when], text] for when, text in replies.items() if text]
    return [
        p(".muted")[f"{case.persona_name or case.persona}, {case.id}", example.asked and f": {example.asked}"],
        div(".pair")[shown] if len(shown) == 2 else shown or pre[example.message],
    ]


def _names(checks: Sequence[CheckEntry], link: Link) -> Node:
    names: list[Node] = [[", " * bool(place), link(check)] for place, check in enumerate(checks[:_NAMES_SHOWN])]
    return [names, f" and {len(checks) - _NAMES_SHOWN} more" if len(checks) > _NAMES_SHOWN else None]
