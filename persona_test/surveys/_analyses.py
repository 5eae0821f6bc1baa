"""What a check of survey questions adds to its score. Each analysis shows its own part of one study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from persona_test.core.errors import InputError
from persona_test.core.personas import Question
from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.stats import EFFECT_MARGIN
from persona_test.surveys._notes import note_on
from persona_test.surveys.study.results import DISTANCE_MARGIN, StudySettings, SurveyStudy, Verdict

_MOST_REASONS = 3


class _SurveyAnalysis(Analysis):
    def notes_on(self, case: Question) -> Mapping[str, object]:
        """Keep the real person's answer with the case. The agent's is the last one that it gave."""
        return note_on(case)


@dataclass(frozen=True, kw_only=True)
class AgainstPeople(_SurveyAnalysis):
    """Reports the whole study of a check's answers, and gates nothing.

    That is the ranked findings, the tables of items, groups and effects, corrected estimates where some people did
    not answer, and the figures over all items: accuracy, distance, spread, gaps between groups and correlations.
    """

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        study = _study(cases, StudySettings(), seed, overall=True)
        shown = "items", "groups", "effects", "estimates", "answers", "correlations"
        largest = [f"The largest difference from the people: {one.text}" for one in study.tables.findings[:1]]
        return Findings(
            figures=study.tables.overall, exhibits=_exhibits(study, *shown), remarks=[*largest, *study.notes]
        )


@dataclass(frozen=True, kw_only=True)
class SimilarToPeople(_SurveyAnalysis):
    """Passes when the agents' answers are shown to be distributed like the people's, on every item and scale.

    It also fails if a group of the survey is shown to be off by more than the margin, or if two items are shown to
    correlate otherwise than among the people.

    Args:
        margin: The largest distance that counts as similar, as a share of the scale's range.
        gate: Whether the verdict decides the check. Otherwise it is only reported.
        as_score: Whether the check's score becomes 1 less the mean distance.
        scales: The items of each scale, as in `{"warmth": ["A2", "A3", "-A1"]}`. A minus reverses an item.

    Raises:
        InputError: The margin is not between 0 and 1, or a scale is not a list of names.
    """

    margin: float = DISTANCE_MARGIN
    gate: bool = True
    as_score: bool = False
    scales: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.margin, int | float) or not 0 < self.margin < 1:
            raise InputError(f"`margin` is a share of the scale's range, above 0 and below 1, not {self.margin!r}.")
        if not isinstance(self.scales, Mapping) or any(isinstance(items, str) for items in self.scales.values()):
            raise InputError('`scales` gives each scale a list of items, as in {"warmth": ["A2", "A3", "-A1"]}.')

    @property
    def gates(self) -> bool:
        """Whether its findings carry a verdict."""
        return self.gate

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        import numpy as np

        from persona_test.surveys.study.cases import panel_of
        from persona_test.surveys.study.figures import distribution_figures
        from persona_test.surveys.study.items import similarity_of

        study = _study(cases, StudySettings(distance_margin=self.margin, scales=self.scales), seed)
        if not study.tables.items:
            raise InputError("SimilarToPeople needs questions that people answered, and no person answered these.")
        panel = panel_of(cases, seed=seed).compared()
        with np.errstate(invalid="ignore", divide="ignore"):
            distance, spread = distribution_figures(panel)
        verdict, summary, details = self._verdict(study)
        if verdict == "pass" and (distance.shuffled or 0) < self.margin:
            summary += " Random answers would be within the margin too, so this shows little."
        figures = [replace(one, headline=one is distance) for one in (distance, spread) if one.value is not None]
        findings = Findings(figures=figures, exhibits=_exhibits(study, "items", "scales", "groups", "answers"))
        if self.as_score:
            wider = [
                similarity_of(panel, column, margin=self.margin, alpha=0.025) for column in range(len(panel.items))
            ]
            mean, low, high = map(fmean, zip(*(found.distance for found in wider), strict=True))
            findings = replace(findings, score=(1 - mean, 1 - high, 1 - low))
            if distance.shuffled is not None:
                findings = replace(findings, beside={"chance": 1 - distance.shuffled})
        if self.gate:
            return replace(findings, verdict=verdict, reason=f"{summary} {details}".strip())
        return replace(findings, remarks=[summary])

    def _verdict(self, study: SurveyStudy) -> tuple[Verdict, str, str]:
        """The verdict, a sentence that states it, and the figures that decided it."""
        items, scales = study.tables.items, study.tables.scales
        if faults := [one.text for one in study.tables.findings if one.dissimilar]:
            failed = sum(row.similar == "fail" for row in items)
            where = f" on {failed} of {len(items)} items" if failed else ""
            return "fail", f"Not similar to the people{where}.", " ".join(faults[:_MOST_REASONS])
        furthest = sorted(items, key=lambda row: (row.similar == "pass", -(row.distance_high or 0)))[:_MOST_REASONS]
        details = " ".join(
            f"{row.item}: a distance of {row.distance:.3f} ({row.distance_low:.3f} to {row.distance_high:.3f}) against "
            f"a margin of {self.margin:g}."
            for row in furthest
        )
        undecided = [f"{count} of {len(items)} items"] if (count := sum(row.similar != "pass" for row in items)) else []
        undecided += [f"the scale {row.scale}" for row in scales if row.verdict != "pass"]
        if undecided:
            advice = "Even a faithful agent needs about 400 people to show both its distance and its spread."
            return "inconclusive", f"Similarity is undecided on {' and '.join(undecided)}. {advice}", details
        return "pass", f"Similar to the people on {len(items)} of {len(items)} items.", details


@dataclass(frozen=True, kw_only=True)
class SameEffects(_SurveyAnalysis):
    """Passes when every treatment's effect on the agents is shown to match its effect on the people.

    Args:
        control: The condition that the others are compared with. By default it is `control`, or the first by name.
        margin: The largest difference that matches, in standard deviations of the people's answers. Where the people's
            effect is significant, the difference must also be under half of that effect.
        gate: Whether the verdict decides the check. Otherwise it is only reported.

    Raises:
        InputError: The margin is not above 0 and up to 1.
    """

    control: str | None = None
    margin: float = EFFECT_MARGIN
    gate: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.margin, int | float) or not 0 < self.margin <= 1:
            raise InputError(f"`margin` is in standard deviations, above 0 and up to 1, not {self.margin!r}.")

    @property
    def gates(self) -> bool:
        """Whether its findings carry a verdict."""
        return self.gate

    def notes_on(self, case: Question) -> Mapping[str, object]:
        """Keep the real person's answer and condition with the case."""
        if not hasattr(case, "condition"):
            raise InputError("SameEffects needs the questions of `survey.questions(condition=)` or `survey.versions`.")
        return note_on(case)

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        from persona_test.surveys.study.effects import effect_text

        study = _study(
            cases,
            StudySettings(controls=[] if self.control is None else [self.control], effect_margin=self.margin),
            seed,
        )
        if not (effects := study.tables.effects):
            raise InputError(
                "An effect needs people's answers in a control and in another condition. Name the column of "
                "conditions in `survey.questions(..., condition=)`, or use `survey.versions`."
            )
        wrong = [one.text for one in study.tables.findings if one.about == "effects"]
        undecided = [effect_text(row) for row in effects if row.verdict == "cannot tell"]
        undecided += [
            f"{one.item} was asked in only one condition."
            for one in study.tables.items
            if not any(row.item == one.item or row.item.startswith(f"{one.item}: ") for row in effects)
        ]
        verdict: Verdict = "fail" if wrong else "inconclusive" if undecided else "pass"
        reason = " ".join((wrong or undecided or [*map(effect_text, effects)])[:_MOST_REASONS])
        figures = [
            Figure(
                name=f"effect on {row.item}, {row.contrast}",
                value=row.agent,
                low=row.agent_low,
                high=row.agent_high,
                human=row.people,
                remark=row.verdict,
                headline=True,
            )
            for row in effects
            if row.agent is not None
        ]
        findings = Findings(figures=figures, exhibits=_exhibits(study, "effects", "estimates"))
        return replace(findings, verdict=verdict, reason=reason) if self.gate else replace(findings, remarks=[reason])


def _study(cases: Sequence[CaseResult], settings: StudySettings, seed: int, *, overall: bool = False) -> SurveyStudy:
    from persona_test.surveys.study.analysis import analyse
    from persona_test.surveys.study.cases import panel_of

    return analyse(panel_of(cases, seed=seed), settings, overall=overall)


def _exhibits(study: SurveyStudy, *names: str) -> list[Exhibit]:
    """The findings, then the named charts and tables, then the method."""
    from persona_test.surveys.study.exhibits import findings_table, tables_of

    charts = [chart for name, chart in study.charts.items() if name.partition("-")[0] in names]
    tables = [table for name, table in tables_of(study.tables).items() if name in names]
    method = Exhibit(
        kind="table", title="Method", data={"columns": ["Summary"], "rows": [[study.summary]]}, remark=study.method
    )
    return [*findings_table(study.tables), *charts, *tables, method]
