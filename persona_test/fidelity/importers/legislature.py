"""What the importers of votes have in common: members, roll calls and the states."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from persona_test.suites import Memory, Persona, Question, Suite

YEA, NAY = "Yea", "Nay"
MAJOR_PARTIES = ("Democrat", "Republican")

# The states and territories, by postal code.
STATES = dict(
    entry.strip().split(" ", 1)
    for entry in """
    AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware,
    FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, KS Kansas, KY Kentucky,
    LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, MS Mississippi, MO Missouri,
    MT Montana, NE Nebraska, NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York,
    NC North Carolina, ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, PA Pennsylvania, RI Rhode Island,
    SC South Carolina, SD South Dakota, TN Tennessee, TX Texas, UT Utah, VT Vermont, VA Virginia, WA Washington,
    WV West Virginia, WI Wisconsin, WY Wyoming, DC District of Columbia, PR Puerto Rico, GU Guam,
    VI Virgin Islands, AS American Samoa, MP Northern Mariana Islands
    """.split(",")  # noqa: SIM905
)

# A state or its people: Texas, Texans, Hoosiers.
_STEMS = "|".join(re.sub(r"(?<=.{4})(?:as|[aeioy])$", "", name) for name in sorted(STATES.values(), key=len)[::-1])
STATE_WORD = re.compile(rf"\b(?:{_STEMS}|Texa|Kansa|Floridi|Hoosier|Granite State|Bay State|Nutmeg)[a-z]{{0,6}}\b")


@dataclass(frozen=True, kw_only=True)
class BuiltSuite:
    suite: Suite
    # What was left out, and why.
    notes: Sequence[str]


@dataclass(kw_only=True)
class Member:
    id: str
    name: str
    surname: str
    state: str
    party: str
    caucus: str
    # From liberal (-1) to conservative (1). It is an answer, so it never reaches a persona.
    score: float | None = None


@dataclass(frozen=True, kw_only=True)
class RollCall:
    id: str
    date: datetime.date
    # Completes "How do you vote on ...".
    matter: str
    # Why nobody could tell from `matter` what the vote was about, if so.
    flaw: str = ""
    votes: dict[str, bool] = field(default_factory=dict, repr=False)


def decision_questions(roll_calls: Iterable[RollCall], personas: Mapping[str, Persona]) -> list[Question]:
    questions = []
    for roll_call in roll_calls:
        text = f"The roll is called on {roll_call.matter} How do you vote?"
        questions += [
            Question(roll_call.id, personas[id], text, (YEA, NAY), YEA if yea else NAY, "decision", date=roll_call.date)
            for id, yea in roll_call.votes.items()
            if id in personas
        ]
    return questions


def vote_memories(roll_calls: Iterable[RollCall]) -> dict[str, list[Memory]]:
    memories: dict[str, list[Memory]] = {}
    for roll_call in roll_calls:
        nay, yea = (Memory(f"I voted {vote} on {roll_call.matter}", roll_call.date) for vote in (NAY, YEA))
        for id, voted_yea in roll_call.votes.items():
            memories.setdefault(id, []).append(yea if voted_yea else nay)
    return memories


def infer_caucuses(members: Sequence[Member], roll_calls: Sequence[RollCall], cutoff: datetime.date) -> None:
    """Gives each independent the caucus of the major party that they sided with more often before the cutoff."""
    independents = [member for member in members if member.caucus not in MAJOR_PARTIES]
    parties = {member.id: member.party for member in members}
    leanings = dict.fromkeys((member.id for member in independents), 0)
    for roll_call in roll_calls:
        if roll_call.date >= cutoff:
            continue
        first, second = (
            sum(1 if yea else -1 for id, yea in roll_call.votes.items() if parties.get(id) == party)
            for party in MAJOR_PARTIES
        )
        if first * second < 0:
            for id in leanings.keys() & roll_call.votes.keys():
                leanings[id] += 1 if roll_call.votes[id] == (first > 0) else -1
    for member in independents:
        if leanings[member.id]:
            member.caucus = MAJOR_PARTIES[leanings[member.id] < 0]


def party_sentence(member: Member) -> str:
    if member.party in MAJOR_PARTIES:
        return f"{member.surname} is a {member.party}."
    party = "an independent" if member.party == "Independent" else f"a member of the {member.party} party"
    caucus = f" who sides with the {member.caucus}s" if member.caucus in MAJOR_PARTIES else ""
    return f"{member.surname} is {party}{caucus}."


def left_out_note(roll_calls: Iterable[RollCall], cutoff: datetime.date) -> list[str]:
    flaws = [roll_call.flaw for roll_call in roll_calls if roll_call.flaw and roll_call.date >= cutoff]
    reasons = ", ".join(f"{flaws.count(flaw)} {flaw}" for flaw in dict.fromkeys(flaws))
    return [f"{len(flaws)} roll calls from the cutoff on: {reasons}. --all-votes keeps them."] if flaws else []


def mark_repeats(roll_calls: Iterable[RollCall]) -> list[RollCall]:
    """Of roll calls that read the same on one day, only the first can be asked."""
    first: dict[tuple[datetime.date, str], RollCall] = {}
    return [
        roll_call
        if roll_call.flaw or first.setdefault((roll_call.date, roll_call.matter), roll_call) is roll_call
        else replace(roll_call, flaw="worded like another on the same day")
        for roll_call in sorted(roll_calls, key=lambda roll_call: roll_call.date)
    ]


def unaccented(name: str) -> str:
    return unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()


def as_sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if text.rstrip('"”').endswith((".", "?", "!")) else text + "."
