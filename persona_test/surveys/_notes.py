"""What each case of a check keeps about the real person's answer, so that an analysis needs only the run's record."""

from collections.abc import Mapping

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.personas import Question
from persona_test.surveys._items import Answer, Kind
from persona_test.surveys._questions import SurveyQuestion


class SurveyNote(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The note `survey`. Records of earlier releases hold it too, so a new field needs a default."""

    key: str
    text: str
    options: tuple[str, ...]
    positions: tuple[float, ...] | None
    # None where the person did not answer.
    human: Answer | None
    weight: float = 1.0
    retest: str | None = None
    groups: dict[str, str] = {}
    kind: Kind = "choice"
    range: tuple[float, float] | None = None
    condition: str | None = None
    # For a version of a question: the option that counts as 1. The key is then the name that the versions share.
    counted: str | None = None


def note_on(case: Question) -> Mapping[str, object]:
    if isinstance(case, SurveyQuestion):
        item = case.crowd.item
        if item.kind == "text":
            raise InputError(f"{case.key} is free text, which has no mean. Leave it out of a check with this analysis.")
        note = SurveyNote(
            key=case.outcome or case.key,
            text=case.text,
            options=tuple(case.options or item.options),
            positions=case.positions,
            human=case.answer if item.kind == "choice" else case.recorded,
            weight=case.weight,
            retest=case.retest,
            groups=dict(case.groups),
            kind=item.kind,
            range=item.range,
            condition=case.condition,
            counted=case.counted,
        )
    elif getattr(case, "answer", None) in (options := tuple(getattr(case, "options", ()))):
        positions = tuple(range(len(options))) if case.ordered else None
        weight = getattr(case, "weight", 1.0)
        note = SurveyNote(
            key=case.text, text=case.text, options=options, positions=positions, human=case.answer, weight=weight
        )
    else:
        raise InputError(f"Question {case.id!r} has no recorded answer among its options to compare with.")
    return {"survey": msgspec.json.decode(msgspec.json.encode(note))}
