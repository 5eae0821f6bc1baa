"""Says in plain words what a roll call decided, from Voteview's or LegiScan's description of it."""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection

from persona_test.fidelity.importers.legislature import as_sentence

# Voteview. The first that matches the question. Where a yea works against the measure, the wording says so.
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

# LegiScan. Clerks write the result into a description, so none of it is quoted.
_UNDESCRIBED = "on a motion that the data does not describe"
_UNSURE = "on a motion where it is unsure whether a Yea helps the bill"
_OTHER_TEXT = "on a text that the data does not hold"
_UNCHANGED = re.compile(r"without (?:amendment|amdt)s?", re.I)
_RESULT = r"passed|defeated|failed|adopted|rejected|agreed to|carried|prevailed|lost|immediate effect"
# The first that matches: what completes "How do you vote on ...", and why nobody could tell what that was, if so.
# A passed and a defeated bill must read the same.
_STAGES = (
    (r"substitute|\bsub\b|concur|as amended|with amend|conference", "another version of this measure", _OTHER_TEXT),
    (
        r"\bamend(?:ment|t)?s?\b|\bamdt|\btable\b|reconsider|adjourn|quorum|point of order"
        r"|ruling|adverse|suspend|recess",
        "a motion about this measure",
        _UNDESCRIBED,
    ),
    # In these a yea may kill the bill or save it, depending on the state and on the motion that the clerk left out.
    (
        r"\bpass(?:ed|ing)? (?:by|over|on file|temporarily)\b|indefinite|postpone|\b(?:laid|lay|laying|tabled?)\b"
        r"|\bstri[ck]|struck|\b(?:not|against|minority|negative|unfavorabl\w*|kill\w*)\b|inexpedient|\bITL\b|\bONTP\b"
        r"|\b(?:held|hold|left in|continued?|carr(?:y|ied) over|defer\w*|retain\w*|withdr\w*|remov\w*|sustain\w*)\b"
        r"|interim study|incorporat|rescind",
        "a motion about this measure",
        _UNSURE,
    ),
    (r"do pass|\breported\b", "sending this measure on from your committee", ""),
    (r"recommit", "setting this measure aside, where a Yea holds it up", ""),
    (r"\b(?:re-?)?refer(?:s|red|ral|ring)?\b", "a motion about this measure", _UNSURE),
    (r"veto|overrid", "passing this measure over a veto", ""),
    (r"cloture|previous question", "ending debate so as to vote on this measure", ""),
    (r"report|committee|recommend", "sending this measure on from your committee", ""),
    # In a session that words its final votes by their result, a bare roll call is on something else.
    (rf"^(?!.*(?:{_RESULT}|passage|final)).*roll call", "a motion about this measure", _UNDESCRIBED),
    (r"(?:first|1st|second|2nd) reading|proceed|engross", "advancing this measure", ""),
    (rf"^\W*$|reading|pass|final|floor|enact|adopt|resolution|{_RESULT}", "passing this measure", ""),
)
_GIVES_THE_OUTCOME = re.compile(
    r"given immediate effect|reported (?:favou?rably|adversely|with recommendation)|adverse roll call"
    r"|\b(?:reading|passage|motion|question|measure|bill|amendment|resolution|result|status|outcome|it)\W{1,4}"
    r"(?:(?:was|has|been|not) )*(?:passed|defeated|failed|adopted|rejected|agreed to|carried|prevailed)\b(?! by| in \d)"
    r"|\b(?:passed|defeated|failed)\W{1,3}(?:roll call|\d+ ?(?:-|to) ?\d+)|\b(?:yeas|ayes)\W{1,3}\d+\W+(?:nays|noes)\b"
    r"|signed (?:into law|by the governor)",
    re.I,
)


def describe(
    *, congress: int, date: datetime.date, bill: str, question: str, description: str, shell_bills: Collection[str] = ()
) -> tuple[str, str]:
    """The matter of a roll call in Congress, and the flaw that would make a question about it unanswerable."""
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


def read_description(description: str) -> tuple[str, str]:
    """The same for a roll call of LegiScan."""
    text = _UNCHANGED.sub("", description)
    found = ((matter, flaw) for pattern, matter, flaw in _STAGES if re.search(pattern, text, re.I))
    return next(found, ("a motion about this measure", _UNDESCRIBED))


def outcome_in(text: str) -> str | None:
    """The words that tell how a vote ended."""
    found = _GIVES_THE_OUTCOME.search(text)
    return found[0] if found else None
