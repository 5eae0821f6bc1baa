"""People's and agents' answers, as the cases of a check keep them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.results import Analysis
from persona_test.surveys._items import Item
from persona_test.surveys._questions import SurveyQuestion

if TYPE_CHECKING:
    from persona_test.core.personas import Question
    from persona_test.core.results import CaseResult


@dataclass(frozen=True, kw_only=True, slots=True)
class Response:
    """Answers are positions in the item's options."""

    person: str
    repeat: int
    weight: float
    groups: Mapping[str, str]
    human: int
    agent: int | None
    retest: int | None


class SurveyAnalysis(Analysis):
    """Keeps the real person's answer with each case. The agent's is the last that `agent.choose` gave."""

    def notes_on(self, case: Question) -> Mapping[str, object]:
        options = list(getattr(case, "options", ()))
        if getattr(case, "answer", None) not in options:
            raise InputError(f"Question {case.id!r} has no recorded answer among its options to compare with.")
        kept: dict[str, object] = {
            "key": case.text,
            "text": case.text,
            "options": options,
            "positions": list(range(len(options))) if case.ordered else None,
            "human": case.answer,
        }
        if isinstance(case, SurveyQuestion):
            kept |= {"key": case.key, "positions": case.positions and list(case.positions)}
            kept |= {"weight": case.weight, "retest": case.retest, "groups": dict(case.groups)}
        return {"survey": kept}


def read_responses(cases: Sequence[CaseResult]) -> dict[Item, list[Response]]:
    responses: dict[Item, list[Response]] = {}
    for case in cases:
        if "survey" not in case.notes or (case.choice is None and not case.no_answer):
            raise InputError(f"Case {case.id!r} has no answer to analyse. Ask with `agent.choose(question)`.")
        kept = {**case.notes["survey"], "agent": case.choice}
        options = tuple(kept["options"])
        positions = kept["positions"] and tuple(kept["positions"])
        item = Item(key=kept["key"], text=kept["text"], options=options, positions=positions)
        agent, retest = (None if kept.get(name) is None else options.index(kept[name]) for name in ("agent", "retest"))
        responses.setdefault(item, []).append(
            Response(
                person=case.persona,
                repeat=case.repeat,
                weight=kept.get("weight", 1.0),
                groups=kept.get("groups", {}),
                human=options.index(kept["human"]),
                agent=agent,
                retest=retest,
            )
        )
    return dict(sorted(responses.items(), key=lambda entry: (entry[0].key, entry[0].options)))
