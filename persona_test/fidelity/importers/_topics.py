"""Subjects of debate, each with a neutral name and the words that show a passage to be about it."""

from __future__ import annotations

import functools
import string

# A keyword matches the start of a word; with a full stop after it, only the whole word.
_DIVISIVE = {
    "immigration and the border": "border, immigra, migrant, asylum, illegal alien, deport, dreamers, daca.",
    "abortion and reproductive care": "abortion, roe., dobbs, reproductive, contracepti, ivf., in vitro, pro life, "
    "unborn, birth control, mifepristone, anti choice",
    "guns": "gun., guns., firearm, bump stock, second amendment, assault weapon, mass shooting",
    "energy and the climate": "climate, fossil fuel, oil and gas, natural gas, emission, clean energy, lng., epa., "
    "electric vehicle, carbon, energy polic, energy produc, energy independ, energy price, energy secur, energy cost, "
    "power plant, green new, big oil",
    "prices and the economy": "inflation, bidenomics, cost of living, grocer, interest rates, price goug",
    "taxes": "tax., taxes., irs.",
    "federal spending and the debt": "deficit, national debt, debt ceiling, shutdown, federal spending, "
    "government spending, wasteful spending, spending cuts, balanced budget, balance the budget, trillion in debt",
    "health care": "healthcare, health care, medicaid, medicare, obamacare, affordable care, prescription drug, "
    "insulin, health insurance, drug price, big pharma",
    "student loans": "student loan, student debt, loan forgiveness",
    "the Supreme Court": "supreme court, justice alito, justice thomas, justices",
    "the choice of federal judges": "judicial nomin, judges., federal bench, judgeships",
    "elections and voting": "voting rights, voter id, voter suppression, right to vote, ballot, election integrity, "
    "election law, election denier, january 6., dark money",
    "workers and unions": "labor union, union workers, union members, union jobs, nlrb., collective bargaining, "
    "minimum wage, joint employer, labor relations",
    "regulation": "regulations, regulatory, red tape, redtape, bureaucrats, chevron",
}
# On these the parties say much the same, so the other side's words would not be wrong answers. They are listed to keep
# such a speech from being filed under a subject that it only touches.
_SHARED = "israel, gaza, hamas, palestinian, iran, houthi, ukrain, putin, police, veteran, social security, wastewater"

_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation + "—–“”‘’", " "))
_KEYWORDS = {
    name: [" " + keyword.replace(".", " ") for keyword in keywords.split(", ")]
    for name, keywords in (_DIVISIVE | {"": _SHARED}).items()
}


def mentions(text: str, topic: str) -> int:
    return sum(map(_bare(text).count, _KEYWORDS[topic]))


@functools.lru_cache(maxsize=8192)
def topic_of(text: str, *, at_least: int = 1) -> str | None:
    """The subject mentioned at least so often, and at least twice as often as any other."""
    count = _bare(text).count
    (most, name), (second, _), *_ = sorted(
        ((sum(map(count, words)), n) for n, words in _KEYWORDS.items()), reverse=True
    )
    return name if name and most >= max(at_least, 2 * second) else None


def _bare(text: str) -> str:
    return f" {text.replace('—', ' ').lower().translate(_PUNCTUATION)} "
