"""Where a member stands, from the first dimension of Voteview's DW-NOMINATE scores."""

from __future__ import annotations

import datetime
import statistics
from collections.abc import Iterator, Mapping, Sequence

from persona_test.fidelity.importers.legislature import Member
from persona_test.suites import Persona, Question

_TEXT = "Compared with your colleagues in the {chamber}, where does your voting record stand?"
_OPTIONS = (
    "Liberal, and more so than most liberals",
    "Liberal, but less so than most liberals",
    "Conservative, but less so than most conservatives",
    "Conservative, and more so than most conservatives",
)
# Nobody knows which side of a boundary they are on by less than this.
_TOO_CLOSE = 0.005


def ideology_questions(
    members: Sequence[Member], personas: Mapping[str, Persona], chamber: str, date: datetime.date
) -> Iterator[Question]:
    """Each side of zero is split at its median, so a party label settles only half of the question."""
    scores = {member.id: member.score for member in members if member.score is not None}
    left, right = [score for score in scores.values() if score < 0], [score for score in scores.values() if score >= 0]
    if len(left) < 2 or len(right) < 2:
        return
    bounds = statistics.median(left), 0, statistics.median(right)
    text = _TEXT.format(chamber=chamber.capitalize())
    for id, score in scores.items():
        if id in personas and all(abs(score - bound) >= _TOO_CLOSE for bound in bounds):
            answer = _OPTIONS[sum(score > bound for bound in bounds)]
            yield Question("ideology", personas[id], text, _OPTIONS, answer, "ideology", date=date, ordered=True)
