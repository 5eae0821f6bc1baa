"""A check against the same check in the last release, paired by case."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

from persona_test.core.results import CaseResult, Verdict
from persona_test.runs._baseline import Earlier
from persona_test.runs._check import Over
from persona_test.runs._scores import difference_from, means_by, scores_of, units_of

if TYPE_CHECKING:
    from persona_test.stats import Difference

FALSE_ALARM_RATE = 0.05
_CHANGES_SHOWN = 5


@dataclass(kw_only=True)
class Comparison:
    verdict: Verdict | None = None
    reason: str = ""
    remarks: list[str] = field(default_factory=list)
    figures: dict[str, Any] | None = None


def judges_of(cases: Sequence[CaseResult]) -> list[tuple[str, str]]:
    """The name of each judge that scored these cases, with what is known of its calibration."""
    noted = [case.notes["judge"] for case in cases if isinstance(case.notes.get("judge"), dict)]
    entries = [entry for by_rubric in noted for entry in by_rubric.values() if isinstance(entry, dict)]
    return sorted({(str(entry.get("name")), str(entry.get("calibration"))) for entry in entries})


def compare_with_release(
    cases: Sequence[CaseResult], over: Over, earlier: Earlier, *, margin: float | None
) -> Comparison:
    if earlier.scores is None:
        return Comparison(remarks=["It is not in the baseline, so it was not tested for regression."])
    paired = [case for case in cases if earlier.score_of(case) is not None]
    remarks = _differences(cases, paired, earlier)
    if not paired:
        reason = (
            "None of its cases is in the baseline, so nothing was compared. Use the baseline's suite, size and seed"
        )
        return Comparison(verdict="incomplete", reason=f"{reason}, or save a new baseline.", remarks=remarks)
    if len(set(units_of(paired, over))) == 1:
        # One persona or discussion shows nothing about a population, but its own cases can still get worse.
        over = "cases"
    before = [earlier.score_of(case) or 0.0 for case in paired]
    alpha = FALSE_ALARM_RATE / earlier.check_count
    change = difference_from(paired, before, over, alpha=alpha)
    gains = [now - then for now, then in zip(scores_of(paired), before, strict=True)]
    # A strict release passes only if every check does, so that bound needs no correction for their number.
    assured = change.low if margin is None else difference_from(paired, before, over, alpha=FALSE_ALARM_RATE).low
    verdict, reason = _verdict(change, alpha, margin, assured)
    figures = {
        "before": fmean(means_by(units_of(paired, over), before).values()),
        "change": change.mean,
        "low": change.low,
        "high": change.high,
        "detectable": change.detectable,
        "paired": len(paired),
        "verdict": verdict,
        "personas": _largest_drops([case.persona for case in paired], gains),
        "cases": _largest_drops(units_of(paired, "cases"), gains),
    }
    if verdict == "pass" and margin is None and change.detectable >= 1:
        remarks.append("It has too few cases to detect less than a total collapse, so it is not called a pass.")
        return Comparison(remarks=remarks, figures=figures | {"verdict": "reported"})
    return Comparison(verdict=verdict, reason=reason, remarks=remarks, figures=figures)


def _verdict(change: Difference, alpha: float, margin: float | None, assured: float) -> tuple[Verdict, str]:
    bounds = f"({1 - 2 * alpha:.1%} interval of the change: {change.low:+.3f} to {change.high:+.3f})"
    power = f"The smallest drop that this run could detect is {change.detectable:.3f}."
    strict = f"within {margin} of the last release: the change is {change.mean:+.3f}, and at worst {assured:+.3f} (95%)"
    if margin is not None and assured > -margin:
        return "pass", f"It is {strict}. {power}"
    if change.high < -(margin or 0.0):
        return "fail", f"Regression: it dropped by {-change.mean:.3f} since the last release {bounds}. {power}"
    if margin is not None:
        return "inconclusive", f"It is not shown to be {strict}. More personas or a wider margin would settle it."
    if change.units == 1 and change.mean < 0:
        return "inconclusive", f"Its one case dropped by {-change.mean:.3f}, which may be chance. Add cases."
    return "pass", f"No regression was found: {change.mean:+.3f} {bounds}. {power}"


def _differences(cases: Sequence[CaseResult], paired: Sequence[CaseResult], earlier: Earlier) -> list[str]:
    remarks = []
    shared = len({(case.persona, case.id) for case in paired})
    new = len({(case.persona, case.id) for case in cases}) - shared
    gone = len(earlier.scores or ()) - shared
    if new or gone:
        remarks.append(
            f"Its cases differ from the baseline's: {shared} are paired, {new} are new or changed, "
            f"and {gone} of the baseline's are missing."
        )
    judges = sorted({name for name, _ in judges_of(cases)})
    if judges != sorted(earlier.judges):
        remarks.append(
            f"Its judge differs from the baseline's ({', '.join(judges) or 'none'} now, "
            f"{', '.join(earlier.judges) or 'none'} then), so a change may be the judge's."
        )
    return remarks


def _largest_drops(keys: Sequence[str], gains: Sequence[float]) -> list[tuple[str, float]]:
    drops = [(key, gain) for key, gain in means_by(keys, gains).items() if gain < 0]
    return sorted(drops, key=lambda drop: (drop[1], drop[0]))[:_CHANGES_SHOWN]
