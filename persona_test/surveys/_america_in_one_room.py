"""America in One Room, Stanford's deliberative poll of 2019, as a survey."""

import re
from pathlib import Path
from typing import Literal

from persona_test.core.errors import InputError
from persona_test.files.tables import column_name, read_table
from persona_test.files.text import AnyPath
from persona_test.surveys._codebook import Codebook, Variable
from persona_test.surveys._loading import build_survey
from persona_test.surveys._survey import Survey

_MISSING = ("77", "98", "99", "-8")
_TRAITS = (
    Variable(name="age", column="AGE", text="You are {} years old."),
    Variable(name="gender", column="GENDER"),
    Variable(name="race", column="RACE", text="Race or ethnicity: {}."),
    Variable(name="education", column="EDUCATION"),
    Variable(name="party", column="PARTYBEFORE"),
    Variable(name="group", column="GROUP", text=""),
)


def load_america_in_one_room(folder: AnyPath, *, wave: Literal["before", "after"] = "before") -> Survey:
    """Read Stanford's deliberative poll, America in One Room. The trait `group` is the person's discussion group.

    Args:
        folder: The folder with cleaned_dataset.csv and just_questions.csv.
        wave: The answers from `before` or from `after` the event. Those after it are no retest, since people were
            meant to change their minds.

    Returns:
        The survey.

    Raises:
        InputError: A file is missing or cannot be read, or `wave` is neither of the two.
    """
    if wave not in ("before", "after"):
        raise InputError(f'`wave` is "before" or "after", not {wave!r}.')
    prefix = "T2" if wave == "after" else ""
    wording = read_table(Path(folder, "just_questions.csv"), required=("Variable", "Variable Label"))
    table = read_table(Path(folder, "cleaned_dataset.csv"), required=["ID", *(trait.column for trait in _TRAITS)])
    questions = [
        _question(row["Variable"], prefix, row["Variable Label"])
        for row in wording.rows
        if column_name(prefix + row["Variable"]) in table.columns
    ]
    if not questions:
        raise InputError(f"{table.path}: it has no column for any question in {wording.path}.")
    return build_survey(table, Codebook(traits=_TRAITS, questions=questions, id="ID", groups=("party",)))


def _question(key: str, prefix: str, label: str) -> Variable:
    text = re.sub(r"^\[(.*)\].*", r"\1 How strongly would you oppose or favor this?", label, flags=re.S)
    lowest, highest = ("poorly", "well") if text == label else ("oppose", "favor")
    labels = {str(point): str(point) for point in range(11)} | {"0": f"0 ({lowest})", "10": f"10 ({highest})"}
    return Variable(name=key, column=prefix + key, text=text, labels=labels, missing=_MISSING, ordered=True)
