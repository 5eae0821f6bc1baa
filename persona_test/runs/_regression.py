"""A check against the same check in an earlier release, paired by case. docs/statistics.md has the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from persona_test import stats
from persona_test.core.results import CaseResult, Verdict
from persona_test.runs._baseline import Key, SavedCheck, judges_of, key_of, without_address
from persona_test.runs._check import Check
from persona_test.runs._releases import BaselineCheck, Baselines
from persona_test.runs._schema import GREEN, Broken, CheckEntry, Release, decide
from persona_test.runs._scores import difference_from, means_by, scores_of, units_of

_STRICT_ALPHA = 0.05
# The share of a baseline's cases that must be measured again.
_LEAST_PAIRED = 0.75
_SHOWN = 5


class _Pair(NamedTuple):
    """A case with all its repeats."""

    case: CaseResult
    before: float
    repeats: Sequence[float]

    @property
    def after(self) -> float:
        return fmean(self.repeats)

    @property
    def change(self) -> float:
        return self.after - self.before


class _Comparison(NamedTuple):
    verdict: Verdict
    reason: str
    figures: Release | None = None


def apply_releases(
    entry: CheckEntry, check: Check, cases: Sequence[CaseResult], baselines: Baselines, *, margin: float | None
) -> None:
    if baselines.last and baselines.last.saved:
        entry["remarks"] += _differences(cases, baselines.last.saved)
        verdict, reason, entry["release"] = _compare(check, cases, baselines.last, "the last release", margin)
        if baselines.replaced:
            change = f"from {baselines.replaced.mean:.3f} to {baselines.last.saved.mean:.3f}"
            entry["accepted"] = f"Accepted change: the baseline of {baselines.replaced.label} went {change}."
        if baselines.accepting and verdict not in GREEN:
            entry["accepted"] = f"Accepted change in {baselines.last.saved.label}. {reason}"
        else:
            _apply(entry, verdict, reason)
    elif baselines.last:
        entry["remarks"].append("It is not in the baseline, so it was not tested for regression.")
    if baselines.pinned and baselines.pinned.saved:
        verdict, reason, entry["pinned"] = _compare(check, cases, baselines.pinned, "the pinned release", margin)
        _apply(entry, verdict, reason)


def _apply(entry: CheckEntry, verdict: Verdict, reason: str) -> None:
    if verdict == "reported":
        entry["remarks"].append(reason)
    else:
        decide(entry, verdict, reason)


def _compare(
    check: Check, cases: Sequence[CaseResult], earlier: BaselineCheck, release: str, margin: float | None
) -> _Comparison:
    assert earlier.saved
    if reason := _other_judge(check, cases, earlier.saved, release):
        return _Comparison("incomplete", reason)
    paired = [case for case in cases if earlier.score_of(case) is not None]
    pairs = _pairs(paired, earlier.saved.scores)
    too_few = _too_few(len(pairs), len(earlier.saved.scores), release)
    if not pairs:
        return _Comparison("incomplete", too_few)
    # One persona or discussion shows nothing about a population, but its own cases can still get worse.
    over = check.over if len(set(units_of(paired, check.over))) > 1 else "cases"
    before = [earlier.score_of(case) or 0.0 for case in paired]
    alpha = stats.POPULATION_ALPHA / earlier.tests
    change = difference_from(paired, before, over, alpha=alpha)
    broken = _beyond(margin, _collapses(pairs, earlier.tests))
    if change.high < -(margin or 0.0):
        broken.append(_broken("population", "", pairs))
    bounds = f"({1 - 2 * alpha:.1%} interval of the change: {change.low:+.3f} to {change.high:+.3f})"
    power = f"The smallest drop that this run could detect is {change.detectable:.3f}."
    verdict: Verdict
    if broken:
        whole = f"dropped by {-change.mean:.3f}" if change.mean < 0 else f"changed by {change.mean:+.3f}"
        verdict, reason = "fail", f"Regression: {_causes(broken)}it {whole} since {release} {bounds}."
    elif too_few:
        verdict, reason = "incomplete", too_few
    elif unpaired_fall := _unpaired_fall(cases, earlier, release, margin):
        verdict, reason = "incomplete", unpaired_fall
    elif margin is not None:
        # A strict release passes only if every check does, so this bound needs no correction for their number.
        assured = difference_from(paired, before, over, alpha=_STRICT_ALPHA).low
        within = f"within {margin} of {release}: the change is {change.mean:+.3f}, and at worst {assured:+.3f} (95%)"
        if assured > -margin:
            verdict, reason = "pass", f"It is {within}. {power}"
        else:
            advice = "More personas or a wider margin would settle it."
            verdict, reason = "inconclusive", f"It is not shown to be {within}. {advice}"
    elif all(stats.may_have_collapsed(pair.before, pair.repeats) for pair in pairs):
        fell = f"Every case fell since {release}, by {-change.mean:.3f} on average"
        verdict, reason = "inconclusive", f"{fell}. With only {len(pairs)}, that may be chance: add cases or repeats."
    elif change.detectable >= 1:
        verdict = "reported"
        reason = "It has too few cases to detect less than a total collapse, so it is not called a pass."
    else:
        verdict, reason = "pass", f"No regression was found since {release}: {change.mean:+.3f} {bounds}. {power}"
    gains = [now - then for now, then in zip(scores_of(paired), before, strict=True)]
    figures = Release(
        before=fmean(means_by(units_of(paired, over), before).values()),
        change=change.mean,
        low=change.low,
        high=change.high,
        detectable=change.detectable,
        paired=len(paired),
        verdict=verdict,
        personas=_largest_drops([case.persona for case in paired], gains),
        cases=_largest_drops(units_of(paired, "cases"), gains),
        broken=broken,
    )
    return _Comparison(verdict, reason, figures)


def _pairs(cases: Sequence[CaseResult], before: Mapping[Key, float]) -> list[_Pair]:
    repeats = defaultdict(list)
    for case in cases:
        repeats[key_of(case)].append(case)
    return [_Pair(same[0], before[key], scores_of(same)) for key, same in repeats.items() if key in before]


def _unpaired_fall(cases: Sequence[CaseResult], earlier: BaselineCheck, release: str, margin: float | None) -> str:
    """A new id or wording must not hide a collapse, though it leaves open whether the release is its cause."""
    assert earlier.saved
    if not (forerunners := earlier.saved.forerunners({key_of(case) for case in cases})):
        return ""
    pairs = _pairs(cases, {**earlier.saved.scores, **forerunners})
    if not (broken := _beyond(margin, _collapses(pairs, earlier.tests))):
        return ""
    return (
        f"With its renamed or reworded cases, {_causes(broken)}it changed by "
        f"{fmean(pair.change for pair in pairs):+.3f} since {release}. Undo that edit to see whether the release is "
        "the cause, or take in the change with --persona-accept."
    )


def _beyond(margin: float | None, broken: Iterable[Broken]) -> list[Broken]:
    return [each for each in broken if each["before"] - each["after"] > (margin or 0)]


def _collapses(pairs: Sequence[_Pair], tests: int) -> Iterator[Broken]:
    personas, items = [pair.case.persona for pair in pairs], [pair.case.item or pair.case.id for pair in pairs]
    found = stats.collapses([pair.change for pair in pairs], personas, items, checks=tests)
    for kind, label in found:
        labels = personas if kind == "persona" else items
        own = [pair for pair, its in zip(pairs, labels, strict=True) if kind == "cast" or its == label]
        case = own[0].case
        names = {"persona": case.persona_name or case.persona, "question": case.question or case.id, "cast": ""}
        yield _broken(kind, names[kind], own)
    for pair in () if found else pairs:
        if stats.repeats_fell(pair.change, len(pair.repeats), tests=tests * len(pairs)):
            yield _broken("question", pair.case.question or pair.case.id, [pair])


def _broken(kind: Literal["population", "cast", "persona", "question"], name: str, pairs: Sequence[_Pair]) -> Broken:
    fallen = sorted((pair for pair in pairs if pair.change < 0), key=lambda pair: pair.change)[:_SHOWN]
    return Broken(
        kind=kind,
        name=name,
        before=fmean(pair.before for pair in pairs),
        after=fmean(pair.after for pair in pairs),
        cases=[[pair.case.persona, pair.case.id] for pair in fallen],
    )


def _causes(broken: Sequence[Broken]) -> str:
    """The personas and questions that broke, as the start of a sentence."""
    parts = []
    for kind in ("persona", "question"):
        own = [each for each in broken if each["kind"] == kind]
        for each in own[:_SHOWN]:
            name = each["name"] if kind == "persona" else f'the question "{" ".join(each["name"].split())}"'
            parts.append(f"{name} fell from {each['before']:.2f} to {each['after']:.2f}")
        parts += [f"so did {len(own) - _SHOWN} more {kind}s"] if len(own) > _SHOWN else []
    return f"{', '.join(parts)}. As a whole " if parts else ""


def _too_few(paired: int, saved: int, release: str) -> str:
    if paired and paired >= _LEAST_PAIRED * saved:
        return ""
    return (
        f"Only {paired} of the {saved} cases of {release} were measured again: the others were skipped, reworded or "
        "removed. Use the baseline's suite, size and seed, or take in the change with --persona-accept."
    )


def _other_judge(check: Check, cases: Sequence[CaseResult], saved: SavedCheck, release: str) -> str:
    now, then = sorted({name for name, _ in judges_of(cases)}), saved.judges
    # An assertion may turn to its judge only for a doubtful reply, so a run without any is no other judge.
    if set(map(without_address, now)) == set(map(without_address, then)) or not (check.graded or (now and then)):
        return ""
    return (
        f"Its judge is not that of {release} ({', '.join(now) or 'none'} now, {', '.join(then) or 'none'} then), so "
        "the scores cannot be compared. Use that judge, or save the baseline again from a good release."
    )


def _differences(cases: Sequence[CaseResult], saved: SavedCheck) -> list[str]:
    keys = {key_of(case) for case in cases}
    shared = len(keys & saved.scores.keys())
    new, gone = len(keys) - shared, len(saved.scores) - shared
    counts = f"{shared} are paired, {new} are new or changed, and {gone} of the baseline's are missing"
    return [f"Its cases differ from the baseline's: {counts}."] if new or gone else []


def _largest_drops(keys: Sequence[str], gains: Sequence[float]) -> list[tuple[str, float]]:
    drops = [(key, gain) for key, gain in means_by(keys, gains).items() if gain < 0]
    return sorted(drops, key=lambda drop: (drop[1], drop[0]))[:_SHOWN]
