"""Says in plain words what a roll call in Congress decided, from Voteview's question and description."""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection

from persona_test.fidelity.importers.legislature import as_sentence

# The first that matches the roll call's question. Where a yea works against the measure, the wording says so.
_MOTIONS = (
    ("cloture on the motion to proceed", "ending debate on whether to take up {}"),
    ("cloture", "ending debate so as to vote on {}"),
    ("motion to proceed", "taking up {}"),
    ("motion to table", "tabling {}, where a Yea sets it aside for good"),
    ("motion to (re)?commit|motion to refer", "sending {} back to committee, where a Yea holds it up"),
    ("motion to discharge", "bringing {} out of committee to the floor"),
    ("overriding the veto|objections of the president", "passing {} over the President's veto"),
    ("nomination", "confirming {}"),
    ("conference report", "the final text of {}"),
    ("ratification", "ratifying {}"),
    ("agreeing to the amendment|^on the amendment", "adopting {}"),
    ("passage|pass|resolution|concur|agree", "passing {}"),
)
# These questions name the bill under debate, but not the motion or amendment that was voted on.
_VAGUE = re.compile(r"^on the motion$|reconsider|attendance|adjourn|point of order|decision of the chair|table the mo")
_EMPTY = re.compile(
    r"(in the nature of a substitute|of a perfecting nature|to improve the bill"
    r"|to (add|modify) (an|the) effective date)\W*"
)
_BILL = re.compile(r"an? (original )?(bill|act|(joint |concurrent )?resolution)\b", re.I)
# Bills whose text the Senate replaced with another subject's, while the records kept the old title. The value is the
# day after which the title held again, if it did.
_SHELL_BILLS: dict[tuple[int, str], datetime.date] = {
    **{(116, bill): datetime.date.max for bill in ("HR1865", "HR1158", "HR748", "HR1957", "S178", "HR133")},
    **{(118, bill): datetime.date.max for bill in ("HR662", "HR815", "HR2872", "HR2882", "HR5009", "S2073")},
    (118, "HR3935"): datetime.date(2023, 12, 31),
}
_PRESIDENTS = {1981: "Reagan", 1989: "Bush", 1993: "Clinton", 2001: "Bush", 2009: "Obama", 2017: "Trump"}
_PRESIDENTS |= {2021: "Biden", 2025: "Trump", 2029: ""}


def describe(
    *, congress: int, date: datetime.date, bill: str, question: str, description: str, shell_bills: Collection[str] = ()
) -> tuple[str, str]:
    """The matter, and the flaw that would make a question about it unanswerable."""
    asked = question.lower()
    if not description:
        return as_sentence(f"a motion ({question or 'not named'}) that has no description"), "with no description"
    is_amendment = "amendment" in asked or (description.startswith("To ") and not bill.startswith("H"))
    is_amendment = is_amendment and not _BILL.match(description) and "senate amendment" not in asked
    if bill.startswith("PN"):
        subject = _nominee(date)
    else:
        subject = "this amendment" if is_amendment else "this treaty" if "TREATY" in bill.upper() else "this measure"
    motion = next((wording for pattern, wording in _MOTIONS if re.search(pattern, asked)), "")
    flaw = ""
    # On a bill, a motion to table or refer is nearly always aimed at something that the row does not describe.
    aimed_elsewhere = re.search("table|refer", asked) and not is_amendment and "RES" not in bill.upper()
    if question and (_VAGUE.search(asked) or aimed_elsewhere or not motion):
        motion, flaw = (
            f'the question "{question}", during debate on {{}}',
            "on a motion that the data does not describe",
        )
    elif _EMPTY.fullmatch(description.lower()) or ("amendment" in asked and _BILL.match(description)):
        flaw = "on an amendment that the data does not describe"
    elif not is_amendment and (bill in shell_bills or date <= _SHELL_BILLS.get((congress, bill), date.min)):
        flaw = "on a shell bill, whose title names another subject"
    return as_sentence(f"{(motion or '{}').replace('{}', subject)}: {description}"), flaw


def _nominee(date: datetime.date) -> str:
    names = [name for year, name in _PRESIDENTS.items() if date >= datetime.date(year, 1, 20)]
    return f"President {names[-1]}'s nominee" if names and names[-1] else "the President's nominee"
