"""The rules that decide whether a check got worse since its baseline. docs/statistics.md explains each of them."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from persona_test.stats._collapses import (
    CAST_ALPHA,
    CLEAR_DROP,
    COLLAPSE,
    NEARLY_ALL,
    PERSONA_ALPHA,
    POPULATION_ALPHA,
    ROUNDING,
    collapses,
    dropped_together,
    may_have_collapsed,
)
from persona_test.stats._intervals import Interval, clopper_pearson
from persona_test.stats._paired import POWER, Difference, paired_difference
from persona_test.stats._quantiles import fisher_test, normal_quantile, t_quantile
from persona_test.stats._samples import Clustered, by_unit, mean, variance_of_mean, weighted_mean

# A smaller change prints as 0.000. It is floating-point noise, whatever the check's tolerance.
NOISE = 0.0005
# With this many samples on each side, a drop from 0.9 to 0.4 is significant nine times in ten among 25 checks.
ENOUGH_SAMPLES = 48
# A baseline is topped up only for a check of at most this many cases.
SMALL_CHECK = 10

_SAMPLED_ALPHA = 0.02
_VITAL_SIGN_ALPHA = 0.002
_LARGE_DROP = 0.3
# Samples of one case that lie closer together than this cannot produce a large drop by chance.
_VARIATION = 0.1

Kind = Literal["population", "cast", "persona", "question"]


class PairedCase(NamedTuple):
    """One case in the baseline and in this run."""

    persona: Hashable
    question: Hashable
    # The check's score is a mean over clusters.
    cluster: Hashable
    # The mean of the baseline's declared repeats, and the score of each declared repeat in this run.
    before: float
    after: Sequence[float]
    repeats_before: int = 1
    extra_before: Sequence[float] = ()
    extra_after: Sequence[float] = ()
    weight: float = 1.0

    def means(self, extra: int | None = None) -> tuple[float, float]:
        """The mean before and after, with at most `extra` extra samples on each side."""
        if not (self.extra_before or self.extra_after):
            return self.before, mean(self.after)
        earlier = [*[self.before] * self.repeats_before, *self.extra_before[:extra]]
        return mean(earlier), mean([*self.after, *self.extra_after[:extra]])

    def matched_means(self) -> tuple[float, float]:
        """The means with as many extra samples on each side, so that by chance a gain is as likely as a drop."""
        return self.means(min(len(self.extra_before), len(self.extra_after)))

    @property
    def change(self) -> float:
        before, after = self.matched_means()
        return after - before

    @property
    def samples_before(self) -> int:
        return self.repeats_before + len(self.extra_before)

    @property
    def samples_after(self) -> int:
        return len(self.after) + len(self.extra_after)

    @property
    def is_sampled(self) -> bool:
        """Whether one release was seen to give this case different scores."""
        sides = [*self.after, *self.extra_after], [self.before, *self.extra_before]
        return any(map(varies, sides))


class Drop(NamedTuple):
    """A part of a check that got worse."""

    kind: Kind
    cases: Sequence[PairedCase]
    before: float
    after: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A check compared with its baseline. It is a regression if `drops` is not empty."""

    before: float
    change: float
    # The most specific first.
    drops: Sequence[Drop]
    # The smallest drop of the check's score that these rules would find.
    detectable: float
    # Every case fell far, but they are too few for any rule.
    suspicious: bool
    # The change, cluster and weight of each repeat.
    repeats: Sequence[tuple[float, Hashable, float]]

    def interval(self, alpha: float) -> Interval:
        """The change with one-sided bounds at `alpha`, uncorrected for the number of checks."""
        found = _difference(self.repeats, alpha)
        return Interval(found.mean, found.low, found.high)


@dataclass(frozen=True, kw_only=True)
class CheckChange:
    """A check that is no regression by itself, as the rules for the whole run see it."""

    before: float
    change: float
    tolerance: float
    # The change of each independent sample. Checks that read the same simulation use the same key for it.
    cases: Mapping[str, float]
    is_sampled: bool

    @property
    def is_tolerated(self) -> bool:
        return 0 < -self.change <= max(self.tolerance, NOISE) + ROUNDING


def compare(
    cases: Sequence[PairedCase],
    *,
    checks: int = 1,
    tolerance: float = 0,
    margin: float | None = None,
    graded: bool = False,
) -> Comparison:
    """Apply every regression rule to one check.

    Args:
        cases: The cases that the baseline and this run both scored.
        checks: The number of checks that share the run's false alarm rate.
        tolerance: A drop no larger than this is never a regression.
        margin: The margin of strict mode, which also acts as a tolerance.
        graded: Whether scores can lie between 0 and 1.
    """
    least = max(tolerance, margin or 0, NOISE) + ROUNDING
    before, after = zip(*(case.matched_means() for case in cases), strict=True)
    changes = [0.0 if abs(new - old) <= NOISE else new - old for old, new in zip(before, after, strict=True)]
    repeats = list(_changes_by_repeat(cases, changes))
    change = _difference(repeats, POPULATION_ALPHA / checks)
    whole = _Pool.of(cases)
    score = weighted_mean(before, whole.fractions)

    drops = list(_collapsed_parts(cases, changes, checks))
    if not drops:
        drops += _parts_whose_repeats_fell(cases, checks)
    if _fell_far(whole, checks) and all(drop.kind != "cast" for drop in drops):
        drops.append(Drop("cast", cases, whole.before, whole.after))
    if change.high < -(margin or 0):
        drops.append(Drop("population", cases, score, score + change.mean))
    drops = [drop for drop in drops if drop.before - drop.after > least]

    is_continuous = graded and any(0 < value < 1 for value in (*before, *after))
    by_population = _detectable_by_population([each for each, _, _ in repeats], change, checks, is_continuous)
    by_cast = _detectable_by_signs(changes, math.sqrt(math.log2(checks / CAST_ALPHA)), is_continuous)
    detectable = min(by_population, max(CLEAR_DROP, by_cast), _detectable_fall(whole, checks))
    # What this run has just found, or missed, overrides an estimate.
    if not drops:
        detectable = max(detectable, least, -change.mean + NOISE)
    elif change.mean < 0:
        detectable = min(max(detectable, least), -change.mean)
    suspicious = whole.drop > least and all(
        may_have_collapsed(case.means()[0], [*case.after, *case.extra_after]) for case in cases
    )
    return Comparison(
        before=score,
        change=change.mean,
        drops=drops,
        detectable=min(1.0, detectable),
        suspicious=suspicious,
        repeats=repeats,
    )


def run_dropped(checks: Sequence[CheckChange], *, tests: int = 1) -> bool:
    """Whether checks that each pass got worse together. `tests` is the number of models in the run."""
    counted = [check.cases for check in checks if not check.is_tolerated]
    samples = by_unit((change for cases in counted for change in cases.values()), (key for c in counted for key in c))
    changes = [change for change in map(mean, samples.values()) if abs(change) > NOISE]
    return dropped_together([0.0 if check.is_tolerated else check.change for check in checks], changes, tests=tests)


def halved_alone(checks: Sequence[CheckChange]) -> list[int]:
    """The positions of the deterministic checks that lost half their score while no case of another check improved.

    A harmless change often halves a low score, such as from 2 of 5 to 1 of 5, but it also improves cases elsewhere.
    """
    improved = {index for index, check in enumerate(checks) if max(check.cases.values(), default=0) > NOISE}
    return [
        index
        for index, check in enumerate(checks)
        if len(check.cases) > 1 and not (check.is_sampled or check.is_tolerated or improved - {index})
        if halved(check.before, check.before + check.change)
    ]


def extra_samples_for_baseline(samples: Sequence[int]) -> list[int]:
    """How many more samples each case needs before its check is saved, given how many each has."""
    each = math.ceil(ENOUGH_SAMPLES / len(samples)) if 0 < len(samples) <= SMALL_CHECK else 0
    return [max(0, each - count) for count in samples]


def extra_samples_for_comparison(cases: Sequence[PairedCase], *, checks: int = 1, tolerance: float = 0) -> list[int]:
    """How many more samples to draw of each case next. Call it again with their scores, until it asks for none.

    The samples are doubled for a check, persona or question while a large drop is neither confirmed nor ruled out.
    """
    whole, suspects = _Pool.of(cases), []
    unsettled = any(case.extra_before for case in cases) and whole.may_have_fallen_by(COLLAPSE)
    if whole.before > tolerance and (unsettled or whole.drop >= _LARGE_DROP or halved(whole.before, whole.after)):
        suspects.append(whole)
    for _, part, alpha in _fallen_parts(cases, checks):
        could_settle = part.p_value(samples_after=ENOUGH_SAMPLES) < alpha
        if part.drop > tolerance and could_settle and part.p_value() >= alpha:
            suspects.append(part)
    wanted: dict[int, int] = {}
    for suspect in suspects:
        if sum(case.samples_after for case in suspect.cases) < ENOUGH_SAMPLES:
            most = math.ceil(ENOUGH_SAMPLES / len(suspect.cases))
            for case in suspect.cases:
                more = min(case.samples_after, most - case.samples_after)
                wanted[id(case)] = max(wanted.get(id(case), 0), more)
    return [wanted.get(id(case), 0) for case in cases]


def vital_sign_jumped(before: tuple[int, int], now: tuple[int, int], *, checks: int = 1) -> bool:
    """Whether a symptom, such as an empty reply, became much more common.

    Args:
        before: The number of cases with the symptom and the number of all cases, in the baseline.
        now: The same two numbers in this run.
        checks: The number of checks that share the run's false alarm rate.
    """
    (had, cases_before), (has, cases_now) = before, now
    if min(cases_before, cases_now) < 2:
        return False
    rise = has / cases_now - had / cases_before + ROUNDING
    # From hardly any case to nearly all is a jump even in a check that is too small for a test.
    return rise >= 0.8 or (rise >= 0.1 and fisher_test(has, cases_now, had, cases_before) < _VITAL_SIGN_ALPHA / checks)


def halved(before: float, after: float) -> bool:
    """Whether a score lost half of its own size, and that is more than a stray case of a low score."""
    return after <= before / 2 + ROUNDING and before - after >= CLEAR_DROP - ROUNDING


def varies(samples: Sequence[float]) -> bool:
    """Whether the samples of one case differ enough to matter."""
    return len(samples) > 1 and max(samples) - min(samples) >= _VARIATION


class _Pool(NamedTuple):
    """All the samples of some cases, taken together."""

    cases: Sequence[PairedCase]
    before: float
    after: float
    # Each case's fraction of those means, and Kish's effective number of samples under these weights.
    fractions: Sequence[float]
    samples_before: float
    samples_after: float

    @classmethod
    def of(cls, cases: Sequence[PairedCase]) -> "_Pool":
        before, after = zip(*(case.means() for case in cases), strict=True)
        weights = [case.weight for case in cases]
        earlier = Clustered.of(before, [case.cluster for case in cases], weights if any(weights) else None)
        fractions = earlier.fractions
        weighed = list(zip(fractions, cases, strict=True))
        return cls(
            cases,
            earlier.mean,
            weighted_mean(after, fractions),
            fractions,
            1 / math.fsum(fraction**2 / case.samples_before for fraction, case in weighed),
            1 / math.fsum(fraction**2 / case.samples_after for fraction, case in weighed),
        )

    @property
    def drop(self) -> float:
        """Rounded up, so that a drop of exactly a limit reaches it."""
        return self.before - self.after + ROUNDING / 2

    @property
    def is_sampled(self) -> bool:
        return any(case.is_sampled for case in self.cases)

    @property
    def least_sampled_drop(self) -> float:
        """A harmless change can really flip one of several cases, which enough samples would call significant."""
        return _LARGE_DROP if len(self.cases) > 1 else CLEAR_DROP

    def p_value(self, *, samples_after: float = 0) -> float:
        """Fisher's exact test. It takes graded scores for passes and fails, which vary most, so it errs to green."""
        earlier, later = round(self.samples_before), round(max(self.samples_after, samples_after))
        return fisher_test(round(self.before * earlier), earlier, round(self.after * later), later)

    def may_have_fallen_by(self, drop: float) -> bool:
        return clopper_pearson(self.after, self.samples_after).low < self.before - drop


def _changes_by_repeat(
    cases: Sequence[PairedCase], changes: Sequence[float]
) -> Iterator[tuple[float, Hashable, float]]:
    """A change, cluster and weight for each declared repeat."""
    for case, change in zip(cases, changes, strict=True):
        # Repeats share the baseline's noise, and only a test over several cases allows for that.
        for score in case.after if len(cases) > 1 else case.after[:1]:
            is_plain = change and len(cases) > 1 and not (case.extra_before and case.extra_after)
            yield score - case.before if is_plain else change, case.cluster, case.weight


def _difference(repeats: Sequence[tuple[float, Hashable, float]], alpha: float) -> Difference:
    changes, clusters, weights = zip(*repeats, strict=True)
    return paired_difference(changes, clusters, alpha=alpha, weights=weights)


def _fell_far(whole: _Pool, checks: int) -> bool:
    """A large drop of the whole check. It is a fact for deterministic cases, and needs a test for sampled ones."""
    if whole.drop < CLEAR_DROP:
        return False
    if whole.is_sampled:
        return whole.drop >= whole.least_sampled_drop and whole.p_value() < _SAMPLED_ALPHA / checks
    if len(whole.cases) == 1:
        return whole.drop >= COLLAPSE and whole.p_value() < _SAMPLED_ALPHA / checks
    all_fell = all(mean(case.after) < case.before for case in whole.cases)
    return whole.drop >= COLLAPSE or (all_fell and halved(whole.before, whole.after))


def _collapsed_parts(cases: Sequence[PairedCase], changes: Sequence[float], checks: int) -> Iterator[Drop]:
    personas, questions = [case.persona for case in cases], [case.question for case in cases]
    for kind, label in collapses(changes, personas, questions, checks=checks):
        labels = personas if kind == "persona" else questions
        own = [case for case, its in zip(cases, labels, strict=True) if kind == "cast" or its == label]
        before, after = zip(*(case.matched_means() for case in own), strict=True)
        yield Drop(kind, own, mean(before), mean(after))


def _fallen_parts(cases: Sequence[PairedCase], checks: int) -> Iterator[tuple[Kind, _Pool, float]]:
    """Each persona and question with declared repeats that fell by a half, and the level of its test."""
    personas: dict[Hashable, list[PairedCase]] = {}
    questions: dict[Hashable, list[PairedCase]] = {}
    for case in cases:
        if len(case.after) > 1:
            personas.setdefault(case.persona, []).append(case)
            questions.setdefault(case.question, []).append(case)
    kinds: dict[Kind, dict[Hashable, list[PairedCase]]] = {"persona": personas, "question": questions}
    for kind, groups in kinds.items():
        for part in map(_Pool.of, groups.values()):
            if part.drop >= COLLAPSE:
                yield kind, part, PERSONA_ALPHA / (checks * len(groups))


def _parts_whose_repeats_fell(cases: Sequence[PairedCase], checks: int) -> list[Drop]:
    found = [
        Drop(kind, part.cases, part.before, part.after)
        for kind, part, alpha in _fallen_parts(cases, checks)
        if part.p_value() < alpha or _stands_out(part, cases, alpha)
    ]
    if found:
        # A persona with one question is that question too, and is named once.
        return [drop for drop in found if drop.kind == found[0].kind]
    single = (_Pool.of([case]) for case in cases if len(case.after) > 1)
    alpha = PERSONA_ALPHA / (checks * len(cases))
    fallen = (part for part in single if part.drop >= COLLAPSE and part.p_value() < alpha)
    return [Drop("question", part.cases, part.before, part.after) for part in fallen]


def _stands_out(part: _Pool, cases: Sequence[PairedCase], alpha: float) -> bool:
    """For a part that could not be sampled again: whether it fell by more than the other cases' noise explains."""
    if part.drop < NEARLY_ALL or part.p_value() >= PERSONA_ALPHA or any(case.extra_after for case in part.cases):
        return False
    own = set(map(id, part.cases))
    others = [mean(case.means()) for case in cases if id(case) not in own]
    variance = mean([score * (1 - score) for score in others]) if others else 0.25
    error = math.sqrt(variance * (1 / part.samples_before + 1 / part.samples_after))
    return part.drop > normal_quantile(1 - alpha) * error


def _detectable_by_population(changes: Sequence[float], change: Difference, checks: int, is_continuous: bool) -> float:
    """The smallest drop, spread over all cases, that the t test and the sign-flip test find with 80% power."""
    alpha, freedom = POPULATION_ALPHA / checks, change.units - 1
    by_clusters = change.detectable
    if is_continuous:
        t = t_quantile(1 - alpha, freedom) + t_quantile(POWER, freedom) if freedom else 0.0
        by_clusters = t * change.spread / math.sqrt(change.units)
    return max(by_clusters, _detectable_by_signs(changes, normal_quantile(1 - alpha), is_continuous))


def _detectable_by_signs(changes: Sequence[float], z: float, is_continuous: bool) -> float:
    """The same for a test of the changes' signs that needs `z` standard errors."""
    count, z_power = len(changes), normal_quantile(POWER)
    if count <= z**2:
        return math.inf
    if is_continuous:
        return (z + z_power) * math.sqrt(variance_of_mean(changes) * count / (count - z**2))
    # The x new failures must stand out from the cases that already flip both ways: x = z·sqrt(flips + x).
    needed = (z + z_power / 2) ** 2
    flips = max(0, math.fsum(value**2 for value in changes) + min(0, math.fsum(changes)))
    return (needed + math.sqrt(needed**2 + 4 * needed * flips)) / (2 * count)


def _detectable_fall(whole: _Pool, checks: int) -> float:
    """The smallest drop that `_fell_far` finds, with 80% power where the cases are sampled."""
    is_sampled = whole.is_sampled
    if not is_sampled and len(whole.cases) > 1:
        return COLLAPSE
    # With a topped-up baseline, a large drop is sampled again.
    samples = max(whole.samples_after, ENOUGH_SAMPLES if any(case.extra_before for case in whole.cases) else 0)
    error = math.sqrt(0.25 / whole.samples_before + 0.25 / samples) if is_sampled else 0.0
    for percent in range(round(100 * (whole.least_sampled_drop if is_sampled else COLLAPSE)), 101, 5):
        before = max(whole.before, percent / 100)
        fallen = whole._replace(before=before, after=before - percent / 100, samples_after=samples)
        if fallen.p_value() < _SAMPLED_ALPHA / checks:
            return percent / 100 + normal_quantile(POWER) * error
    return 1.0
