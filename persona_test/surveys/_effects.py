"""Would the agents have led to the same conclusion about a treatment as the people?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from persona_test.core.errors import InputError
from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.stats import EFFECT_MARGIN, Effect, Pair, treatment_effect
from persona_test.surveys._questions import SurveyQuestion

# Where more agents than this gave no answer, those that did are no longer the sample that was randomised.
_MOST_UNANSWERED = 0.1


class Contrast(NamedTuple):
    item: str
    contrast: str
    treated: int
    control: int
    effect: Effect


def contrasts_of(
    item: str, arms: Mapping[str, Sequence[Pair | None]], *, control: str | None, margin: float
) -> Iterator[Contrast]:
    """Each condition against `control`, or else the first by name. None stands for an agent with no answer."""
    answered = {name: [pair for pair in arm if pair] for name, arm in arms.items()}
    control = min(arms, key=_control_first) if control is None else control
    for name in sorted(set(arms) - {control}, key=_control_first):
        both = answered[name], answered.get(control, [])
        if min(map(len, both)) > 1:
            effect = treatment_effect(*both, margin=margin)
            is_whole = all(len(answered[one]) >= (1 - _MOST_UNANSWERED) * len(arms[one]) for one in (name, control))
            effect = effect if is_whole else effect._replace(verdict="cannot tell")
            yield Contrast(item, f"{name} - {control}", len(both[0]), len(both[1]), effect)


def _control_first(name: str) -> tuple[bool, int, str]:
    return name.casefold() not in ("control", "placebo", "baseline"), len(name) * name.isdigit(), name


def effect_text(found: Contrast) -> str:
    people, agent = ("{:+.3g} ({:+.3g} to {:+.3g})".format(*side) for side in found.effect[:2])
    return f"{found.item}, {found.contrast}: {found.effect.verdict}. People {people}, agents {agent}."


@dataclass(frozen=True, kw_only=True)
class SameEffects(Analysis):
    """Passes when every effect on the agents is shown to be within `margin` standard deviations of that on people."""

    control: str | None = None
    margin: float = EFFECT_MARGIN
    gate: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.margin, int | float) or not 0 < self.margin <= 1:
            raise InputError(f"`margin` is in standard deviations, above 0 and up to 1, not {self.margin!r}.")

    @property
    def gates(self) -> bool:
        return self.gate

    def notes_on(self, case: object) -> Mapping[str, object]:
        if not isinstance(case, SurveyQuestion):
            raise InputError("SameEffects needs the questions of `survey.questions(condition=)` or `survey.versions`.")
        item, name = case.crowd.item, case.outcome or case.key
        scales: dict[str, dict[str, float] | None]
        if item.kind == "number":
            scales = {name: None}
        elif item.kind == "text":
            raise InputError(f"{case.key} is free text, which has no mean. Leave it out of a check of effects.")
        elif case.counted is not None:
            scales = {name: {case.counted: 1}}
        elif item.positions:
            scales = {name: dict(zip(item.options, item.positions, strict=True))}
        else:
            # Each option's share is an outcome. Of two that exclude each other, one says all.
            options = item.options[1:] if item.kind == "choice" and len(item.options) == 2 else item.options
            scales = {f"{name}: {option}": {option: 1} for option in options}
        kept = {"scales": scales, "kind": item.kind, "human": case.recorded, "weight": case.weight}
        return {"effect": kept | {"condition": case.condition}}

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        outcomes = _arms(cases)
        conditions = sorted({name for arms in outcomes.values() for name in arms})
        if len(conditions) < 2 or self.control not in (None, *conditions):
            raise InputError(
                f"An effect needs a control and another condition, and the cases have {conditions}. "
                "Name their column in `survey.questions(..., condition=)`, and one of its values as `control`."
            )
        by_outcome = {
            name: list(contrasts_of(name, arms, control=self.control, margin=self.margin))
            for name, arms in outcomes.items()
        }
        found = [contrast for own in by_outcome.values() for contrast in own]
        wrong = [one for one in found if one.effect.verdict not in ("matches", "cannot tell")]
        undecided = [effect_text(one) for one in found if one.effect.verdict == "cannot tell"]
        undecided += [
            f"{name} has too few answers in some condition."
            for name, own in by_outcome.items()
            if len(own) < max(1, len(outcomes[name]) - 1)
        ]
        verdict: Literal["pass", "fail", "inconclusive"] = "fail" if wrong else "inconclusive" if undecided else "pass"
        reason = " ".join(([*map(effect_text, wrong)] or undecided or [*map(effect_text, found)])[:3])
        figures = [
            Figure(
                name=f"effect on {one.item}, {one.contrast}",
                human=one.effect.people.score,
                headline=True,
                value=one.effect.agent.score,
                low=one.effect.agent.low,
                high=one.effect.agent.high,
                remark=one.effect.verdict,
            )
            for one in found
        ]
        exhibits = [_chart(found)] if found else []
        if self.gate:
            return Findings(figures=figures, exhibits=exhibits, verdict=verdict, reason=reason)
        return Findings(figures=figures, exhibits=exhibits, remarks=[reason])


def _arms(cases: Sequence[CaseResult]) -> dict[str, dict[str, list[Pair | None]]]:
    """By outcome and condition. A person's repeats are averaged."""
    repeats: dict[tuple[str, str, str], list[Pair]] = defaultdict(list)
    for case in cases:
        if "effect" not in case.notes or (case.choice is None and not case.no_answer):
            raise InputError(f"Case {case.id!r} has no answer to analyse. Ask with `question.put_to(agent)`.")
        kept, choice = case.notes["effect"], case.choice
        for name, scale in kept["scales"].items() if kept["condition"] else ():
            own = repeats[name, kept["condition"], case.persona]
            if choice is not None:
                person, agent = (_value(answer, scale, kept["kind"]) for answer in (kept["human"], choice))
                own.append(Pair(person, agent, kept["weight"]))
    outcomes: dict[str, dict[str, list[Pair | None]]] = defaultdict(lambda: defaultdict(list))
    for (name, condition, _), own in repeats.items():
        outcomes[name][condition].append(Pair(*map(fmean, zip(*own, strict=True))) if own else None)
    return outcomes


def _value(answer: str | float | Sequence[str], scale: Mapping[str, float] | None, kind: str) -> float:
    if isinstance(answer, int | float):
        return answer
    chosen = [answer] if isinstance(answer, str) else answer[:1] if kind == "rank" else answer
    return sum((scale or {}).get(option, 0) for option in chosen)


def _chart(found: Sequence[Contrast]) -> Exhibit:
    data = {
        "labels": [f"{one.item}, {one.contrast}" for one in found],
        "series": {
            "People": [list(one.effect.people) for one in found],
            "Agents": [list(one.effect.agent) for one in found],
        },
        "x_label": "Difference of means",
        "notes": [one.effect.verdict for one in found],
    }
    return Exhibit(kind="intervals", title="Treatment effects", data=data)
