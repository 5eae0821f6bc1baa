"""What a roll call's description says was put to the vote. Clerks write the result into it, so none of it is quoted."""

import re

_UNDESCRIBED = "on a motion that the data does not describe"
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
    (
        r"recommit|postpone|re-?refer|inexpedient|ought not|do not pass|\bkill|unfavorabl",
        "setting this measure aside, where a Yea holds it up",
        "",
    ),
    (r"veto|overrid", "passing this measure over a veto", ""),
    (r"cloture|previous question", "ending debate so as to vote on this measure", ""),
    (r"report|committee|do pass|recommend", "sending this measure on from your committee", ""),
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


def read_description(description: str) -> tuple[str, str]:
    text = _UNCHANGED.sub("", description)
    found = ((matter, flaw) for pattern, matter, flaw in _STAGES if re.search(pattern, text, re.I))
    return next(found, ("a motion about this measure", _UNDESCRIBED))


def outcome_in(text: str) -> str | None:
    """The words that tell how a vote ended."""
    found = _GIVES_THE_OUTCOME.search(text)
    return found[0] if found else None
