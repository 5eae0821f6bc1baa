"""Compares a check with the same check in a baseline, case by case. `stats.regression` has the rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from statistics import fmean
from typing import NamedTuple

from persona_test.core.results import CaseResult, Verdict
from persona_test.runs._baseline import Key, SavedCase, SavedCheck, judges_of, key_of, repeats_by_key, without_address
from persona_test.runs._check import Check, CheckResult
from persona_test.runs._releases import Baselines
from persona_test.runs._schema import GREEN, Broken, CheckEntry, Over, Release, decide
from persona_test.runs._scores import means_by, scores_of, units_of
from persona_test.stats import regression

# The fraction of a baseline's cases that must be measured again.
_LEAST_PAIRED = 0.75
_SHOWN = 5

# Runs each result's case again as the repeat with that number, and gives the scores. A skip or an error gives None.
Resample = Callable[[Sequence[tuple[CaseResult, int]]], Sequence[float | None]]
_Pairs = Mapping[Key, regression.PairedCase]


class _Finding(NamedTuple):
    verdict: Verdict
    reason: str
    metrics: Release | None = None


def apply_releases(
    entry: CheckEntry, check: Check, cases: Sequence[CaseResult], baselines: Baselines, *, margin: float | None
) -> None:
    """Add the comparisons with the last and the pinned release to a check's entry."""
    if last := baselines.last:
        entry["remarks"] += _differences(cases, last)
        verdict, reason, entry["release"] = _compare(check, cases, last, "the last release", baselines.tests, margin)
        if old := baselines.replaced:
            change = f"from {old.mean:.3f} to {last.mean:.3f}"
            entry["accepted"] = f"Accepted change: the baseline of {old.label} went {change}."
        if baselines.accepting and verdict not in GREEN:
            entry["accepted"] = f"Accepted change in {last.label}. {reason}"
        else:
            decide(entry, verdict, reason)
    elif baselines.is_new:
        entry["remarks"].append("It is not in the baseline, so it was not tested for regression.")
    if pinned := baselines.pinned:
        verdict, reason, entry["pinned"] = _compare(check, cases, pinned, "the pinned release", baselines.tests, margin)
        decide(entry, verdict, reason)


def draw_extra_samples(
    check: Check, cases: Sequence[CaseResult], baselines: Baselines, *, saving: bool, run: Resample
) -> None:
    """Fill in `extra_scores` where a check has too few samples to tell a large drop from chance."""
    if check.simulation or not (saving or baselines.earlier):
        return
    scored = [case for case in cases if case.score is not None]
    repeats = repeats_by_key(scored)
    first_unused = max((case.repeat for case in cases), default=0) + 1
    numbers = {key: count(first_unused) for key in repeats}

    def draw(keys: Iterable[Key], wanted: Sequence[int]) -> bool:
        counts = zip(keys, wanted, strict=True)
        requests = [(repeats[key][0], next(numbers[key])) for key, more in counts for _ in range(more)]
        scores = run(requests) if requests else []
        for (case, _), score in zip(requests, scores, strict=True):
            case.extra_scores += () if score is None else (score,)
        return any(score is not None for score in scores)

    if saving:
        draw(repeats, regression.extra_samples_for_baseline([len(same) for same in repeats.values()]))
    for saved in baselines.earlier:
        while pairs := _pairs(scored, saved, check.over):
            paired = list(pairs.values())
            wanted = regression.extra_samples_for_comparison(paired, checks=baselines.tests, tolerance=check.tolerance)
            if not draw(pairs, wanted):
                break


def run_regression(results: Sequence[CheckResult], *, margin: float | None) -> str:
    """A sentence if checks that each pass show a regression when they are taken together."""
    by_model: dict[str | None, list[tuple[str, regression.CheckChange]]] = defaultdict(list)
    for result in results:
        if (release := result.entry["release"]) and result.entry["verdict"] in GREEN and not result.entry["accepted"]:
            by_model[result.check.model].append((result.check.name, _check_change(result, release, margin)))
    for model, named in by_model.items():
        on_model = f" on {model}" if len(by_model) > 1 else ""
        changes = [check for _, check in named]
        drop = -fmean(check.change for check in changes)
        if drop > (margin or 0) and regression.run_dropped(changes, tests=len(by_model)):
            worst = sorted((check.change, name) for name, check in named)[:3]
            return (
                f"Regression of the run as a whole{on_model}: {sum(check.change < 0 for check in changes)} of "
                f"{len(changes)} checks dropped together, by {drop:.3f} on average. The largest drops: "
                f"{', '.join(f'{name} {change:+.2f}' for change, name in worst)}."
            )
        for name, check in (named[index] for index in regression.halved_alone(changes)):
            return (
                f"Regression{on_model}: {name} lost half of its score, from {check.before:.2f} to "
                f"{check.before + check.change:.2f}, and no other case improved. If that is acceptable, give the "
                "check a `tolerance`, or accept the change with --persona-accept."
            )
    return ""


def _check_change(result: CheckResult, release: Release, margin: float | None) -> regression.CheckChange:
    check = result.check
    cases = [case for case in result.cases if case.before is not None and case.outcome != "skipped"]
    # All that checks read from one simulation is a single sample.
    samples = [case.unit if check.simulation else f"{check.id}/{case.persona}/{case.id}" for case in cases]
    return regression.CheckChange(
        before=release["before"],
        change=release["change"],
        tolerance=max(check.tolerance, margin or 0),
        cases=means_by(samples, ((case.score or 0.0) - (case.before or 0.0) for case in cases)),
        is_sampled=any(regression.varies([*scores_of(same), *_extra(same)]) for same in repeats_by_key(cases).values()),
    )


def _compare(
    check: Check, cases: Sequence[CaseResult], saved: SavedCheck, release: str, tests: int, margin: float | None
) -> _Finding:
    if reason := _other_judge(check, cases, saved, release):
        return _Finding("incomplete", reason)
    pairs = _pairs(cases, saved, check.over)
    too_few = _too_few(len(pairs), len(saved.cases), release)
    if not pairs:
        return _Finding("incomplete", too_few)

    def compared(pairs: _Pairs) -> tuple[regression.Comparison, list[Broken]]:
        found = regression.compare(
            list(pairs.values()), checks=tests, tolerance=check.tolerance, margin=margin, graded=check.graded
        )
        return found, _broken(found.drops, pairs, cases)

    found, broken = compared(pairs)
    change = found.change
    _, low, high = found.interval(0.025)
    power = f"The smallest drop that this run could detect is {found.detectable:.3f}."
    # A new id or wording must not hide a collapse, though the release may not be its cause.
    old_scores = saved.scores_before_edits({key_of(case) for case in cases})
    with_edited, edited = compared(_pairs(cases, saved, check.over, old_scores)) if old_scores else (found, [])
    verdict: Verdict
    if broken:
        whole = f"dropped by {-change:.3f}" if change < 0 else f"changed by {change:+.3f}"
        verdict, reason = "fail", f"Regression: {_causes(broken)}it {whole} since {release}.{_samples(pairs)}"
    elif too_few:
        verdict, reason = "incomplete", too_few
    elif any(each["kind"] != "population" for each in edited):
        fell = f"{_causes(edited)}it changed by {with_edited.change:+.3f} since {release}"
        advice = "Undo that edit to see whether the release is the cause, or accept the change with --persona-accept."
        verdict, reason = "incomplete", f"With its renamed or reworded cases, {fell}. {advice}"
    elif margin is not None:
        # A strict release passes only if every check does, so this bound needs no correction for their number.
        limit, worst = max(margin, check.tolerance), found.interval(0.05).low
        within = f"within {limit} of {release}: the change is {change:+.3f}, and at worst {worst:+.3f} (95%)"
        verdict, reason = "pass", f"It is {within}. {power}"
        if worst <= -limit:
            verdict, reason = "inconclusive", f"It is not shown to be {within}. Add personas, or widen the margin."
    elif found.suspicious:
        fell = f"Every case fell since {release}, by {-change:.3f} on average"
        verdict, reason = "inconclusive", f"{fell}. With only {len(pairs)}, that may be chance: add cases or repeats."
    elif found.detectable >= 1:
        verdict = "reported"
        reason = "It has too few cases to detect less than a total collapse, so it is not called a pass."
    else:
        verdict = "pass"
        reason = f"No regression was found since {release}: {change:+.3f} (95%: {low:+.3f} to {high:+.3f}). {power}"
    gains = [pair.change for pair in pairs.values()]
    metrics = Release(
        before=found.before,
        change=change,
        low=low,
        high=high,
        detectable=found.detectable,
        paired=sum(key_of(case) in pairs for case in cases),
        verdict=verdict,
        personas=_largest_drops((persona for persona, _, _ in pairs), gains),
        cases=_largest_drops((f"{persona}/{case_id}" for persona, case_id, _ in pairs), gains),
        broken=broken,
    )
    return _Finding(verdict, reason, metrics)


def _extra(repeats: Sequence[CaseResult]) -> list[float]:
    return [score for case in repeats for score in case.extra_scores]


def _pairs(
    cases: Sequence[CaseResult], saved: SavedCheck, over: Over, old_scores: Mapping[Key, float] | None = None
) -> _Pairs:
    before = saved.cases | {key: SavedCase(*key, score) for key, score in (old_scores or {}).items()}
    repeats = repeats_by_key(case for case in cases if key_of(case) in before)
    # A skipped repeat is no miss if the case has scored ones, unless skips became much more common.
    scored = {key: [case for case in same if case.outcome != "skipped"] for key, same in repeats.items()}
    asked = sum(map(len, repeats.values()))
    then = sum(min(before[key].repeats or len(scored[key]), len(same)) for key, same in repeats.items())
    if not regression.vital_sign_jumped((asked - then, asked), (asked - sum(map(len, scored.values())), asked)):
        repeats = {key: scored[key] or same for key, same in repeats.items()}
    firsts = [same[0] for same in repeats.values()]
    # One persona or discussion shows nothing about a population, but its own cases can still get worse.
    clusters = units_of(firsts, over if len({case.unit for case in firsts}) > 1 else "cases")
    return {
        key: regression.PairedCase(
            persona=first.persona,
            question=first.item or first.id,
            cluster=cluster,
            before=before[key].score,
            after=scores_of(same),
            repeats_before=before[key].repeats or len(same),
            extra_before=before[key].extra_scores,
            extra_after=_extra(same),
            weight=first.weight,
        )
        for (key, same), first, cluster in zip(repeats.items(), firsts, clusters, strict=True)
    }


def _broken(drops: Sequence[regression.Drop], pairs: _Pairs, cases: Sequence[CaseResult]) -> list[Broken]:
    by_key = {key_of(case): case for case in cases} if drops else {}
    results = {id(pair): by_key.get(key) for key, pair in pairs.items()}
    broken = []
    for drop in drops:
        fallen = sorted((pair for pair in drop.cases if pair.change < 0), key=lambda pair: pair.change)[:_SHOWN]
        worst = [case for pair in fallen or drop.cases[:1] if (case := results[id(pair)])]
        names = {"persona": worst[0].persona_name or worst[0].persona, "question": worst[0].question or worst[0].id}
        shown = [[case.persona, case.id] for case in worst]
        broken.append(
            Broken(kind=drop.kind, name=names.get(drop.kind, ""), before=drop.before, after=drop.after, cases=shown)
        )
    return broken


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


def _samples(pairs: _Pairs) -> str:
    extra = [score for pair in pairs.values() for score in pair.extra_after]
    return f" Cases were run {len(extra)} more times to confirm it, and scored {fmean(extra):.2f}." if extra else ""


def _too_few(paired: int, saved: int, release: str) -> str:
    if paired and paired >= _LEAST_PAIRED * saved:
        return ""
    return (
        f"Only {paired} of the {saved} cases of {release} were measured again: the others were skipped, reworded or "
        "removed. Use the baseline's suite, size and seed, or accept the change with --persona-accept."
    )


def _other_judge(check: Check, cases: Sequence[CaseResult], saved: SavedCheck, release: str) -> str:
    now, then = sorted({name for name, _ in judges_of(cases)}), saved.judges
    # An assertion may ask its judge only about a doubtful reply, so a run that asked none has no other judge.
    if set(map(without_address, now)) == set(map(without_address, then)) or not (check.graded or (now and then)):
        return ""
    return (
        f"Its judge is not that of {release} ({', '.join(now) or 'none'} now, {', '.join(then) or 'none'} then), so "
        "the scores cannot be compared. Use that judge, or save the baseline again from a good release."
    )


def _differences(cases: Sequence[CaseResult], saved: SavedCheck) -> list[str]:
    keys = {key_of(case) for case in cases}
    shared = len(keys & saved.cases.keys())
    new, gone = len(keys) - shared, len(saved.cases) - shared
    counts = f"{shared} are paired, {new} are new or changed, and {gone} of the baseline's are missing"
    return [f"Its cases differ from the baseline's: {counts}."] if new or gone else []


def _largest_drops(keys: Iterable[str], gains: Sequence[float]) -> list[tuple[str, float]]:
    drops = [(key, gain) for key, gain in means_by(keys, gains).items() if gain < -regression.NOISE]
    return sorted(drops, key=lambda drop: (drop[1], drop[0]))[:_SHOWN]
