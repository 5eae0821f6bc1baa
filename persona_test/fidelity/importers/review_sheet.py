"""The sheet on which a person keeps or drops each model-written question."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from persona_test.fidelity.importers.writer import DraftQuestion
from persona_test.files.problems import Problems
from persona_test.files.tables import read_table
from persona_test.files.values import parse_flag
from persona_test.files.writing import write_csv
from persona_test.suites import Persona, Question

NAME = "review.csv"
_COLUMNS = ("keep", "comment", "persona", "id", "kind", "text", "answer", "wrong_options", "fault", "source")
_SOURCE_LENGTH = 2000

Review = dict[tuple[str, str], Mapping[str, str]]


def read_review(path: Path) -> Review:
    """The rows in which the reviewer wrote something."""
    review: Review = {}
    if not path.exists():
        return review
    with Problems() as problems:
        for row in read_table(path, required=("keep", "persona", "id"), problems=problems).rows:
            if row["keep"]:
                with problems.catch(f"{row.place}, keep"):
                    parse_flag(row["keep"])
            if row["keep"] or row.get("comment"):
                review[row["persona"], row["id"]] = row
    return review


def kept(drafts: Sequence[DraftQuestion], review: Review) -> list[Question]:
    """The reviewer's word stands, unless the draft cannot be asked at all. Without one, a fault drops it.

    A no to a profile drops all of that person's questions.
    """
    questions = []
    for draft in drafts:
        question = draft.question
        verdict = review.get((question.persona.id, question.id), {}).get("keep")
        askable = question.text and (question.kind == "refusal" or len(question.options) > 1)
        of_person = review.get((question.persona.id, "profile"), {}).get("keep") or "yes"
        if askable and parse_flag(of_person) and (parse_flag(verdict) if verdict else not draft.fault):
            questions.append(question)
    return questions


def write_review(path: Path, personas: Sequence[Persona], drafts: Sequence[DraftQuestion], review: Review) -> None:
    rows = [
        {"persona": persona.id, "id": "profile", "kind": "profile", "text": persona.profile} for persona in personas
    ]
    for draft in drafts:
        question = draft.question
        rows.append(
            {
                "persona": question.persona.id,
                "id": question.id,
                "kind": question.kind,
                "text": "\n".join(filter(None, [question.context, question.text])),
                "answer": question.answer or "",
                "wrong_options": " | ".join(option for option in question.options if option != question.answer),
                "fault": draft.fault,
                "source": draft.source[:_SOURCE_LENGTH],
            }
        )
    remaining = dict(review)
    for row in rows:
        earlier = remaining.pop((row["persona"], row["id"]), {})
        row |= {name: earlier.get(name, "") for name in ("keep", "comment")}
    # A reviewer's work outlives its question, which may come back with the earlier model or documents.
    rows += [{**row, "fault": "not written by this build"} for row in remaining.values()]
    write_csv(path, _COLUMNS, rows)
