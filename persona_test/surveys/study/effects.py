"""Whether the agents would have led to the same conclusion about each treatment as the people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from persona_test.core.errors import InputError
from persona_test.files.problems import listed
from persona_test.files.text import fold
from persona_test.stats import Arms, treatment_effect
from persona_test.surveys.study.panel import MOST_UNANSWERED, NOT_ASKED, Mask, Panel, outcomes_of, values_of
from persona_test.surveys.study.results import EffectRow, StudySettings, SurveyFinding, interval_columns


class LevelContrast(NamedTuple):
    factor: str
    name: str
    treated: Mask
    control: Mask


def check_controls(panel: Panel, controls: Sequence[str]) -> None:
    levels = [(factor, level) for factor, grouping in panel.factors.items() for level in grouping.levels]
    for control in controls:
        if not any(_names(control, *level) for level in levels):
            known = listed(level for _, level in levels) if levels else "there are none"
            raise InputError(f"The control {control!r} is not among the conditions: {known}.")


def contrasts_of(panel: Panel, column: int, controls: Sequence[str]) -> Iterator[LevelContrast]:
    """For each factor, each level in which the item was asked against the control, which by default is the first."""
    asked = (panel.human[:, column] >= 0) | (panel.agent[:, column] != NOT_ASKED)
    for factor, grouping in panel.factors.items():
        arms = {level: rows for level, rows in grouping.members() if (rows & asked).any()}
        levels = sorted(arms, key=_control_first)
        # FACTOR=LEVEL wins over a bare level that another factor has too.
        ordered = sorted(controls, key=lambda control: not fold(control).startswith(f"{fold(factor)}="))
        named = (level for control in ordered for level in levels if _names(control, factor, level))
        control = next(named, levels[0] if levels else "")
        for level in levels:
            if level != control:
                yield LevelContrast(factor, f"{level} - {control}", arms[level], arms[control])


def compare_effects(panel: Panel, settings: StudySettings) -> tuple[list[EffectRow], list[SurveyFinding]]:
    tests = [
        (column, outcome, by_option, contrast)
        for column, item in enumerate(panel.items)
        for outcome, by_option in outcomes_of(item).items()
        for contrast in contrasts_of(panel, column, settings.controls)
    ]
    rows, findings = [], []
    for column, outcome, by_option, contrast in tests:
        arms = contrast.treated, contrast.control
        treated, control = (panel.codes(column, arm) for arm in arms)
        people, agents = (
            Arms(values_of(by_option, treated[side]), values_of(by_option, control[side])) for side in (0, 1)
        )
        sizes = [int(np.isfinite(arm).sum()) for arm in people]
        row = EffectRow(
            item=outcome, contrast=contrast.name, factor=contrast.factor, n_treated=sizes[0], n_control=sizes[1]
        )
        if min(panel.sample.size(arm) for arm in (*people, *agents)) < 2:
            rows.append(row)
            continue
        effect = treatment_effect(panel.sample, people, agents, margin=settings.effect_margin, comparisons=len(tests))
        is_whole = all(panel.unanswered(column, arm) <= MOST_UNANSWERED for arm in arms)
        row = replace(
            row,
            **interval_columns("people", effect.people.interval()),
            **interval_columns("agent", effect.agent.interval()),
            **interval_columns("difference", effect.difference.interval()),
            verdict=effect.verdict if is_whole else "cannot tell",
            people_d=effect.people.value / effect.people_spread if effect.people_spread else None,
            agent_d=effect.agent.value / effect.agent_spread if effect.agent_spread else None,
            people_se=effect.people.error,
            agent_se=effect.agent.error,
            margin=effect.margin,
        )
        rows.append(row)
        if row.differs:
            size = abs(effect.difference.value) / (effect.people_spread or float(np.ptp(by_option)) / 2)
            findings.append(SurveyFinding(text=effect_text(row), size=round(size, 3), about="effects"))
    return rows, findings


def effect_text(row: EffectRow) -> str:
    if row.people is None:
        return f"{row.item}, {row.contrast}: cannot tell, because a condition has too few answers."
    people = f"{row.people:+.3g} ({row.people_low:+.3g} to {row.people_high:+.3g})"
    agents = f"{row.agent:+.3g} ({row.agent_low:+.3g} to {row.agent_high:+.3g})"
    return f"{row.item}, {row.contrast}: {row.verdict}. People {people}, agents {agents}."


def _names(control: str, factor: str, level: str) -> bool:
    return fold(control) in (fold(level), fold(f"{factor}={level}"))


def _control_first(level: str) -> tuple[bool, int, str]:
    return level.casefold() not in ("control", "placebo", "baseline"), len(level) * level.isdigit(), level
