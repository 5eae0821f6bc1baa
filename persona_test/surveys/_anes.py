"""The 1996 American National Election Study, which ships with the package. See data/README.md."""

import csv
from functools import cache
from importlib.resources import files

from persona_test.surveys._items import Item, Respondent
from persona_test.surveys._survey import Survey

_PARTIES = (
    "strong Democrat",
    "weak Democrat",
    "independent who leans Democratic",
    "independent",
    "independent who leans Republican",
    "weak Republican",
    "strong Republican",
)
_EDUCATION = (
    "grade school",
    "some high school",
    "high school",
    "some college",
    "a college degree",
    "a master's degree",
    "a doctorate",
)
_LEANINGS = (
    "Extremely liberal",
    "Liberal",
    "Slightly liberal",
    "Moderate",
    "Slightly conservative",
    "Conservative",
    "Extremely conservative",
)
_CANDIDATES = ("Bill Clinton, the Democrat", "Bob Dole, the Republican")
_PLACES = tuple(map(float, range(len(_LEANINGS))))
_ITEMS = (
    Item(key="vote", text="It is 1996. Who will you vote for as president?", options=_CANDIDATES),
    Item(key="ideology", text="How would you describe your political views?", options=_LEANINGS, positions=_PLACES),
    Item(key="clinton", text="How would you describe Bill Clinton's views?", options=_LEANINGS, positions=_PLACES),
    Item(key="dole", text="How would you describe Bob Dole's views?", options=_LEANINGS, positions=_PLACES),
)
_SENTENCES = {
    "age": "You are {} years old.",
    "education": "Your education is {}.",
    "party": "Your party identity is {}.",
    "ideology": "Your political views are {}.",
}


@cache
def anes_1996() -> Survey:
    """Load the 944 respondents of the 1996 American National Election Study that ship with the package.

    Returns:
        A survey of their expected `vote`, their `ideology`, and where they placed `clinton` and `dole`.
    """
    lines = (files("persona_test.surveys") / "data" / "anes_1996.csv").read_text(encoding="utf-8").splitlines()
    respondents = tuple(
        _respondent(str(number), {column: int(code) for column, code in row.items()})
        for number, row in enumerate(csv.DictReader(lines), start=1)
    )
    items = {item.key: item for item in _ITEMS}
    return Survey(items=items, respondents=respondents, sentences=_SENTENCES, groups=("party",))


def _respondent(number: str, codes: dict[str, int]) -> Respondent:
    ideology, clinton, dole = (_LEANINGS[codes[column] - 1] for column in ("selfLR", "ClinLR", "DoleLR"))
    return Respondent(
        id=number,
        weight=1.0,
        traits={
            "age": str(codes["age"]),
            "education": _EDUCATION[codes["educ"] - 1],
            "party": _PARTIES[codes["PID"]],
            "ideology": ideology.lower(),
        },
        answers={"vote": _CANDIDATES[codes["vote"]], "ideology": ideology, "clinton": clinton, "dole": dole},
        retest={},
    )
