"""The three architectures on the same models, values and days, with paired intervals."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.recording import side_work, together
from persona_test.stats.contrast import CONTRAST_METHOD, PairedContrast, paired_contrast
from persona_test.values.checks._days import DayCase
from persona_test.values.checks._study import Study

if TYPE_CHECKING:
    from persona_test.agents import Cast
    from persona_test.judges import Judge

COMPARED = ("value-driven", "memory-with-value", "memory-driven")
CONTRASTS = ((COMPARED[0], COMPARED[2]), (COMPARED[0], COMPARED[1]), (COMPARED[1], COMPARED[2]))
CHECKS = ("human_likeness", "variety", "needs")


@dataclass(frozen=True, kw_only=True)
class MeasuredDay:
    """One day of one life."""

    model: str
    life: str
    architecture: str
    day: int
    human_likeness: float
    variety: float | None
    needs: float
    shared_minutes: float | None
    repeated_hours: float | None
    lost_hours: int
    asked: int
    unread: int
    calibration: str
    diary: str


def measure(study: Study, casts: Mapping[str, Cast], judge: Judge, *, at_once: int) -> list[MeasuredDay]:
    """Each life has its own samples, so that the memory-driven ones, which hold no value, are independent too."""
    days = {name: dataclasses.replace(study, architecture=name).day_cases() for name in COMPARED}
    jobs = [(model, case) for model in casts for cases in days.values() for case in cases]
    # Each life's first day runs it, so those start first.
    jobs.sort(key=lambda job: job[1].number)
    return together(lambda job: _measure(job[1], job[0], casts[job[0]], judge), jobs, most=at_once)


def _measure(case: DayCase, model: str, cast: Cast, judge: Judge) -> MeasuredDay:
    with side_work(seed=cast.seed) as work:
        likeness, unmet = case.human_likeness(cast, judge), case.unmet_needs(cast)
        variety = case.variety(cast) if case.number > 1 else None
    seen = work.observed()
    notes = seen.notes
    return MeasuredDay(
        model=model,
        life=case.unit,
        architecture=case.life.architecture,
        day=case.number,
        human_likeness=likeness,
        variety=variety,
        needs=float(not unmet),
        shared_minutes=notes.get("budget_yesterday"),
        repeated_hours=notes.get("hours_recent"),
        lost_hours=notes["lost_hours"],
        asked=notes["asked"],
        unread=len(notes["unread"]),
        calibration=seen.judgements[0].calibration,
        diary=notes["diary"],
    )


def tabulate(days: Sequence[MeasuredDay]) -> str:
    """Markdown: the means, their paired differences, and human likeness by value."""
    groups = {model: [day for day in days if day.model == model] for model in dict.fromkeys(day.model for day in days)}
    if len(groups) > 1:
        groups["all models"] = list(days)
    shown = (*CHECKS, "shared_minutes", "repeated_hours")
    means = [
        [
            model,
            name,
            *(_mean(own, key) for key in shown),
            f"{sum(d.unread for d in own)} of {sum(d.asked for d in own)}",
        ]
        for model, rows in groups.items()
        for name in COMPARED
        for own in [[day for day in rows if day.architecture == name]]
    ]
    differences = [
        [model, f"{first} − {second}", *(str(_contrast(rows, first, second, check) or "-") for check in CHECKS)]
        for model, rows in groups.items()
        for first, second in CONTRASTS
    ]
    by_value = [
        [life, *(_mean([d for d in days if (d.life, d.architecture) == (life, name)], CHECKS[0]) for name in COMPARED)]
        for life in dict.fromkeys(day.life for day in days)
    ]
    return "\n\n".join(
        [
            _markdown(["model", "architecture", *shown, "unread"], means),
            "Days are paired by model, value and date, and each life is one cluster. Each difference has "
            f"{CONTRAST_METHOD}. The intervals are not corrected for the number of comparisons.",
            _markdown(["model", "difference", *CHECKS], differences),
            _findings(days),
            f"Human likeness by value. The judge is {days[0].calibration}.",
            _markdown(["value", *COMPARED], by_value),
        ]
    )


def _mean(days: Sequence[MeasuredDay], key: str) -> str:
    values = [value for day in days if (value := getattr(day, key)) is not None]
    return f"{fmean(values):.2f}" if values else "-"


def _contrast(days: Sequence[MeasuredDay], first: str, second: str, check: str) -> PairedContrast | None:
    scores = {(day.architecture, day.model, day.life, day.day): getattr(day, check) for day in days}
    keys = [key[1:] for key, score in scores.items() if key[0] == first and score is not None]
    differences = [scores[first, *key] - scores[second, *key] for key in keys]
    return paired_contrast(differences, [(model, life) for model, life, _ in keys]) if keys else None


def _findings(days: Sequence[MeasuredDay]) -> str:
    """What the intervals show of the paper's claim, which is that the value-driven agent does better."""
    return "\n".join(
        f"- Against {rival}, the {COMPARED[0]} agent's {check.replace('_', ' ')} score is {contrast.finding}."
        for rival in COMPARED[1:]
        for check in CHECKS
        if (contrast := _contrast(days, COMPARED[0], rival, check))
    )


def _markdown(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
