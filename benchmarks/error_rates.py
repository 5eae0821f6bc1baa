"""How often the statistics behind a verdict are wrong, on simulated personas whose truth is known.

    python benchmarks/error_rates.py [--runs 1000] [--seed 0] [--only coverage regression ...]

It exits 1 if a rate misses its target by more than simulation error.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.special import ndtri

from persona_test import stats
from persona_test.stats import regression as rules

CHECKS = 6
ALPHA = 0.05
# Graded or not, and sampled afresh or not.
KINDS = list(itertools.product((False, True), repeat=2))

# Draws this many more scores of a case.
Draw = Callable[[rules.PairedCase, int], list[float]]


@dataclass(frozen=True)
class Rate:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    remark: str = ""

    def holds(self, runs: int) -> bool:
        """Within two standard errors of a simulation whose true rate is the target."""
        target = self.at_most if self.at_least is None else self.at_least
        if target is None:
            return True
        shortfall = self.value - target if self.at_least is None else target - self.value
        return shortfall <= 2 * math.sqrt(target * (1 - target) / runs)

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f"at least {self.at_least:.1%}"
        return "" if self.at_most is None else f"at most {self.at_most:.1%}"


def frequency(runs: int, happens: Callable[..., bool], *arguments: object) -> float:
    return sum(bool(happens(*arguments)) for _ in range(runs)) / runs


def flat(table: np.ndarray) -> tuple[list[float], list[int]]:
    """A table of personas by questions, as scores and their units."""
    return table.ravel().tolist(), np.arange(len(table)).repeat(table.shape[1]).tolist()


def covers(interval: stats.Interval, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def skills(random: np.random.Generator, personas: int, mean: float, correlation: float) -> np.ndarray:
    """Each persona's true score. Two passes or fails of one persona then have this correlation."""
    size = 1 / correlation - 1
    return random.beta(mean * size, (1 - mean) * size, (personas, 1)).clip(1e-6, 1 - 1e-6)


def coverage(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def covered(personas: int, graded: bool, questions: int, mean: float, correlation: float) -> bool:
        skill, shape = skills(random, personas, mean, correlation), (personas, questions)
        drawn = random.beta(4 * skill, 4 * (1 - skill), shape) if graded else random.random(shape) < skill
        return covers(stats.mean_interval(*flat(drawn)), mean)

    settings = list(itertools.product((1, 20), (0.5, 0.8, 0.95), (0.05, 0.3)))
    for graded, personas in itertools.product((False, True), (5, 30, 100)):
        rates = [frequency(runs, covered, personas, graded, *setting) for setting in settings]
        name = f"coverage, {'graded' if graded else 'pass or fail'}, {personas} personas"
        yield Rate(name, min(rates), at_least=0.94, remark=f"worst of {len(rates)} settings; mean {np.mean(rates):.1%}")

    def covered_despite_failures() -> bool:
        skill = np.where(random.random((30, 1)) < 0.05, 0, 0.8)
        return covers(stats.mean_interval(*flat(random.random((30, 20)) < skill)), 0.95 * 0.8)

    yield Rate("coverage, 30 personas, 1 in 20 fails outright", frequency(runs, covered_despite_failures))

    def fixed_cases_covered(cases: int, repeats: int) -> bool:
        rates = random.beta(2, 0.5, (cases, 1))
        return covers(stats.case_interval(*flat(random.random((cases, repeats)) < rates)), rates.mean())

    for cases, repeats in ((1, 30), (6, 5)):
        name = f"coverage, {cases} fixed cases × {repeats} repeats"
        yield Rate(name, frequency(runs, fixed_cases_covered, cases, repeats), at_least=0.94)

    def weighted_covered(personas: int) -> bool:
        is_heavy = random.random(personas) < 0.1
        passed = random.random(personas) < np.where(is_heavy, 0.5, 0.9)
        return covers(stats.mean_interval(passed, range(personas), weights=np.where(is_heavy, 9, 1)), 0.7)

    for personas in (100, 400):
        name = f"coverage, {personas} personas of whom a tenth has half the weight"
        yield Rate(name, frequency(runs, weighted_covered, personas), at_least=0.94)


def crossed(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    for personas, questions in ((30, 5), (30, 20), (100, 10)):
        both = one = 0
        for _ in range(runs):
            skill = 0.65 + random.uniform(-0.1, 0.1, (personas, 1)) + random.uniform(-0.25, 0.25, questions)
            scores, units = flat(random.random(skill.shape) < skill)
            both += covers(stats.crossed_interval(scores, units, list(range(questions)) * personas), 0.65)
            one += covers(stats.mean_interval(scores, units), 0.65)
        name = f"coverage over both, {personas} personas × {questions} shared questions"
        yield Rate(name, both / runs, at_least=0.94, remark=f"over personas alone {one / runs:.1%}")


def releases(
    random: np.random.Generator,
    personas: int,
    change: float,
    *,
    questions: int = 20,
    sampled: bool = False,
    graded: bool = False,
    skill: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores before and after a release that is worse or better by `change`.

    It moves each persona by its own amount, give or take 10 points, and a case keeps its luck. Or else every reply
    is `sampled` afresh. A graded score is the persona's skill, give or take 20 points.
    """
    skill = random.uniform(0.4, 0.6, (personas, 1)) if skill is None else skill
    luck = random.random((personas, questions))
    if sampled:
        return scores(skill, luck, graded), scores(skill + change, random.random(luck.shape), graded)
    moved = skill + change + random.normal(0, 0.1, (personas, 1)).clip(-0.25, 0.25)
    return scores(skill, luck, graded), scores(moved, luck, graded)


def scores(skill: np.ndarray | float, luck: np.ndarray, graded: bool) -> np.ndarray:
    return (skill - 0.2 * ndtri(luck)).clip(0, 1) if graded else (luck < skill).astype(float)


def difference(before: np.ndarray, after: np.ndarray, alpha: float) -> stats.Difference:
    return stats.paired_difference(*flat(after - before), alpha=alpha)


def paired(before: np.ndarray, after: np.ndarray) -> list[rules.PairedCase]:
    # The gate tests a single persona over its cases.
    return [
        rules.PairedCase(persona, question, persona if len(before) > 1 else question, old, (new,))
        for persona, rows in enumerate(zip(before.tolist(), after.tolist(), strict=True))
        for question, (old, new) in enumerate(zip(*rows, strict=True))
    ]


def topped_up(cases: list[rules.PairedCase], before: Draw, after: Draw, checks: int) -> list[rules.PairedCase]:
    """The cases with the extra samples that a save and then a gated run draw."""
    for_baseline = rules.extra_samples_for_baseline([case.samples_before for case in cases])
    cases = [case._replace(extra_before=before(case, more)) for case, more in zip(cases, for_baseline, strict=True)]
    while any(wanted := rules.extra_samples_for_comparison(cases, checks=checks)):
        cases = [
            case._replace(extra_after=[*case.extra_after, *after(case, more)])
            for case, more in zip(cases, wanted, strict=True)
        ]
    return cases


def deterministic(cases: list[rules.PairedCase], checks: int) -> list[rules.PairedCase]:
    return topped_up(cases, lambda case, n: [case.before] * n, lambda case, n: [case.after[0]] * n, checks)


def sampler(random: np.random.Generator, skill: np.ndarray, graded: bool = False) -> Draw:
    """Draws new scores from each persona's skill."""
    return lambda case, count: scores(skill[case.persona], random.random(count), graded).tolist() if count else []


def is_red(comparison: rules.Comparison) -> bool:
    return bool(comparison.drops) or comparison.suspicious


def regressed(before: np.ndarray, after: np.ndarray, checks: int = CHECKS) -> bool:
    return is_red(rules.compare(paired(before, after), checks=checks))


def blocked(checks: list[list[rules.PairedCase]], tolerance: float = 0) -> bool:
    """Whether a run of these checks is red, by a check's rules or by those of the whole run."""
    changes = []
    for cases in checks:
        comparison = rules.compare(cases, checks=len(checks), tolerance=tolerance)
        if is_red(comparison):
            return True
        changes.append(
            rules.CheckChange(
                before=comparison.before,
                change=comparison.change,
                tolerance=tolerance,
                cases={f"{len(changes)}/{index}": fmean(case.after) - case.before for index, case in enumerate(cases)},
                is_sampled=any(rules.varies([*case.after, *case.extra_after]) for case in cases),
            )
        )
    return rules.run_dropped(changes) or bool(rules.halved_alone(changes))


def kind(graded: bool, sampled: bool) -> str:
    return f"{'graded' if graded else 'pass or fail'}, {'resampled' if sampled else 'changed'}"


def false_alarms(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def unchanged(checks: int, personas: int, questions: int, graded: bool, sampled: bool) -> list[rules.PairedCase]:
        skill = random.uniform(0.4, 0.6, (personas, 1))
        cases = paired(*releases(random, personas, 0, questions=questions, graded=graded, sampled=sampled, skill=skill))
        if len(cases) >= rules.ENOUGH_SAMPLES:
            return cases
        draw = sampler(random, skill, graded)
        return topped_up(cases, draw, draw, checks) if sampled else deterministic(cases, checks)

    def alarm(checks: int, *setting: int) -> bool:
        return blocked([unchanged(checks, *setting) for _ in range(checks)])

    def alarm_without_fall(checks: int, *setting: int) -> bool:
        run = [unchanged(checks, *setting) for _ in range(checks)]
        return all(fmean(case.before - case.after[0] for case in cases) < 0.5 for cases in run) and blocked(run)

    sizes = [(CHECKS, personas, 20) for personas in (1, 3, 5, 10, 30, 100)]
    sizes += [(CHECKS, 100, 1), (CHECKS, 5, 5), (25, 1, 5), (1, 5, 20), (1, 30, 10)]
    for size, (graded, sampled) in itertools.product(sizes, KINDS):
        name = "false alarms, {} checks of {} personas × {}, ".format(*size) + kind(graded, sampled)
        if size[1] == 1 and graded and not sampled:
            remark = "no false alarm: a lone persona that moves with no noise has really changed"
            yield Rate(name, frequency(runs, alarm, *size, graded, sampled), remark=remark)
        elif size[1:] == (1, 5) and not sampled:
            # Two targets conflict here: a deterministic check that loses 0.5 must always block the run.
            remark = "over 5%, since a deterministic check that loses 0.5 always blocks"
            yield Rate(name, frequency(runs, alarm, *size, graded, sampled), remark=remark)
            rate = frequency(runs, alarm_without_fall, *size, graded, sampled)
            yield Rate(f"{name}, though no check lost 0.5", rate, at_most=0.05)
        else:
            yield Rate(name, frequency(runs, alarm, *size, graded, sampled), at_most=0.05)


def regression(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def caught(personas: int, graded: bool, sampled: bool) -> bool:
        return regressed(*releases(random, personas, -0.05, graded=graded, sampled=sampled))

    for personas, (graded, sampled) in itertools.product((30, 100), KINDS):
        name = f"5-point drop caught, {personas} personas × 20, {kind(graded, sampled)}"
        target = 0.9 if personas == 100 and not sampled else None
        yield Rate(name, frequency(runs, caught, personas, graded, sampled), at_least=target)

    def stated_drop_caught() -> bool:
        stated = rules.compare(paired(*releases(random, 100, 0)), checks=CHECKS).detectable
        return regressed(*releases(random, 100, -stated))

    yield Rate("the stated smallest drop caught, 100 personas × 20", frequency(runs, stated_drop_caught), at_least=0.75)


def collapse(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def personas_die(dead: int, personas: int, questions: int, checks: int, graded: bool) -> bool:
        before, after = (scores(0.9, luck, graded) for luck in random.random((2, personas, questions)))
        after[:dead] = 0
        return regressed(before, after, checks)

    casts = [(2, 3, 20, CHECKS), (2, 5, 20, CHECKS), (1, 5, 20, 25), (1, 30, 20, 25), (1, 100, 20, 25)]
    for cast, graded in itertools.product([*casts, (2, 5, 5, CHECKS), (1, 30, 10, CHECKS)], (False, True)):
        name = "{} of {} personas × {} fall from 0.9 to 0, {} checks, ".format(*cast) + kind(graded, True)
        yield Rate(name, frequency(runs, personas_die, *cast, graded), at_least=0.98 if cast in casts else None)

    def question_dies(personas: int, graded: bool, sampled: bool) -> bool:
        before, after = releases(random, personas, 0, graded=graded, sampled=sampled)
        before[:, 0], after[:, 0] = 1, 0
        return regressed(before, after)

    for personas, (graded, sampled) in itertools.product((3, 5, 10, 30), KINDS):
        name = f"a question falls from 1 to 0, {personas} personas × 20, {kind(graded, sampled)}"
        sure = personas >= 10 or (personas == 5 and not sampled)
        yield Rate(name, frequency(runs, question_dies, personas, graded, sampled), at_least=0.99 if sure else None)

    def all_drop(checks: int, questions: int, drop: float, graded: bool) -> list[bool]:
        lucks = random.random((checks, 1, questions))
        run = [(scores(0.9, luck, graded), scores(0.9 - drop, luck, graded)) for luck in lucks]
        return [blocked([paired(*check) for check in run]), any(regressed(*check, checks) for check in run)]

    for size, graded in itertools.product([(25, 5, 0.15), (10, 5, 0.3), (CHECKS, 20, 0.15)], (False, True)):
        together, alone = np.mean([all_drop(*size, graded) for _ in range(runs)], axis=0)
        name = "{} checks of {} cases all drop by {}, ".format(*size) + kind(graded, False)
        yield Rate(name, together, at_least=0.9 if size[1] == 5 else None, remark=f"by one check alone {alone:.1%}")


def small_checks(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    """Extra samples are drawn as the runner draws them. Each case is a persona of its own."""

    def sampled(before: np.ndarray, after: np.ndarray, checks: int, repeats: int = 1) -> list[rules.PairedCase]:
        old, new = sampler(random, before), sampler(random, after)
        cases = [rules.PairedCase(persona, 0, persona, 0, (), repeats) for persona in range(len(before))]
        cases = [case._replace(before=fmean(old(case, repeats)), after=new(case, repeats)) for case in cases]
        return topped_up(cases, old, new, checks)

    def fixed(before: np.ndarray, after: np.ndarray, checks: int) -> list[rules.PairedCase]:
        return deterministic(paired(before[:, None] * 1.0, after[:, None] * 1.0), checks)

    def halving_caught(of_its_own_score: bool) -> bool:
        size, checks = int(random.integers(2, 13)), int(random.integers(1, 26))
        while True:
            before, after = random.random((2, size)) < random.random((2, 1))
            old, new = before.mean(), after.mean()
            if (old >= 0.3 and new <= old / 2) if of_its_own_score else (old - new >= 0.5):
                others = [fixed(np.ones(6), np.ones(6), checks)] * (checks - 1)
                return blocked([fixed(before, after, checks), *others])

    name = "2 to 12 deterministic cases lose {}, 1 to 25 checks"
    yield Rate(name.format("0.5 or more"), frequency(runs, halving_caught, False), at_least=1)
    yield Rate(name.format("half of a score of 0.3 or more"), frequency(runs, halving_caught, True), at_least=1)

    def persona_caught(personas: int, others: float, asked_again: bool) -> bool:
        before, after = np.full((2, personas), others)
        before[0], after[0] = 1, 0
        cases = sampled(before, after, 25, repeats=5)
        if not asked_again:
            cases = [case._replace(extra_before=(), extra_after=()) for case in cases]
        return is_red(rules.compare(cases, checks=25))

    for personas, others in itertools.product((6, 30), (1.0, 0.9, 0.5)):
        name = f"1 of {personas} personas falls from 1 to 0 in five repeats, the others at {others}, 25 checks"
        remark = f"with no extra samples, as in a merge, {frequency(runs, persona_caught, personas, others, False):.1%}"
        yield Rate(name, frequency(runs, persona_caught, personas, others, True), at_least=0.95, remark=remark)

    def fall_caught(size: int, checks: int) -> bool:
        return is_red(rules.compare(sampled(np.full(size, 0.9), np.full(size, 0.4), checks), checks=checks))

    for size, checks in itertools.product(range(1, 7), (1, 25)):
        name = f"{size} sampled cases fall from 0.9 to 0.4, {checks} checks"
        yield Rate(name, frequency(runs, fall_caught, size, checks), at_least=0.9)

    def tolerated_drop_blocked() -> bool:
        size, checks, tolerance = int(random.integers(1, 40)), int(random.integers(1, 7)), random.uniform(0, 0.6)
        before = random.uniform(tolerance, 1, (checks, size))
        after = before - tolerance * random.random(before.shape) ** 0.1
        return blocked([fixed(old, new, checks) for old, new in zip(before, after, strict=True)], tolerance)

    yield Rate(
        "no drop is larger than the tolerance, and it is blocked", frequency(runs, tolerated_drop_blocked), at_most=0
    )

    for size, rate, repeats in [(1, 0.5, 1), (2, 0.9, 1), (6, 0.5, 1), (6, 0.9, 1), (6, 0.5, 5), (15, 0.5, 1)]:
        skill, alarms, samples = np.full(size, rate), 0, 0
        for _ in range(runs):
            checks = [sampled(skill, skill, 25, repeats) for _ in range(25)]
            alarms += blocked(checks)
            samples += sum(len(case.extra_after) for cases in checks for case in cases)
        name = f"false alarms, 25 checks of {size} sampled cases at {rate}, {repeats} repeats"
        yield Rate(name, alarms / runs, at_most=0.05, remark=f"{samples / runs / 25:.1f} extra samples per check")

    def redrawn(checks: int) -> list[rules.PairedCase]:
        before, anew = random.random((2, 6)) < 0.85
        return fixed(before, np.where(random.random(6) < 0.2, anew, before), checks)

    for checks in (1, CHECKS, 25):
        name = f"false alarms, {checks} checks of 6 deterministic cases at 0.85, a fifth redrawn"
        alarms = sum(blocked([redrawn(checks) for _ in range(checks)]) for _ in range(runs))
        yield Rate(name, alarms / runs, at_most=0.05)


def vital_signs(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def alarm(cases: int, rate: float) -> bool:
        counts = random.binomial(cases, rate, (CHECKS, 2)).tolist()
        return any(rules.vital_sign_jumped((old, cases), (new, cases), checks=CHECKS) for old, new in counts)

    for cases, rate in itertools.product((2, 6, 20, 100), (0.02, 0.1, 0.5)):
        name = f"a vital sign at {rate} jumps by chance, {CHECKS} checks of {cases} cases"
        if cases == 2 and rate > 0.02:
            yield Rate(name, frequency(runs, alarm, cases, rate), remark="none of two to both must block")
        else:
            yield Rate(name, frequency(runs, alarm, cases, rate), at_most=0.05)


def strict(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def passes(personas: int, change: float) -> bool:
        return difference(*releases(random, personas, change), ALPHA).low > -0.05

    def passes_despite_collapses(personas: int) -> bool:
        before = np.ones((personas, 1))
        return difference(before, before * (random.random(before.shape) >= 0.05), ALPHA).low > -0.05

    for personas in (30, 100):
        name = f"strict mode passes a drop at its 5-point margin, {personas} personas"
        yield Rate(f"{name} × 20", frequency(runs, passes, personas, -0.05), at_most=0.05)
        yield Rate(f"{name}, 1 in 20 collapses", frequency(runs, passes_despite_collapses, personas), at_most=0.05)
    for personas in (30, 100, 200):
        yield Rate(f"strict mode passes no change, {personas} personas × 20", frequency(runs, passes, personas, 0))


def beats(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def wins(personas: int, questions: int, agent: float) -> bool:
        theirs, ours = random.random((2, personas, questions))
        ours = ours < skills(random, personas, agent, 0.2)
        return difference((theirs < 0.58).astype(float), ours.astype(float), ALPHA / 2).low > 0

    for personas, questions in ((3, 1), (5, 20), (30, 20), (60, 1)):
        name = f"an equal agent beats the reference, {personas} personas × {questions}"
        yield Rate(name, frequency(runs, wins, personas, questions, 0.58), at_most=0.025)
    yield Rate("90% beats a reference of 58%, 60 personas × 1", frequency(runs, wins, 60, 1, 0.9))


def judged(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    corrected = alone = 0
    for _ in range(runs):
        skill = skills(random, 50, 0.6, 0.1)
        human = random.beta(4 * skill, 4 * (1 - skill), (50, 20))
        judge, units = flat((0.8 * human + 0.22 + random.normal(0, 0.1, human.shape)).clip(0, 1))
        labelled = set(random.choice(human.size, 100, replace=False).tolist())
        labels = [label if row in labelled else None for row, label in enumerate(human.ravel().tolist())]
        corrected += covers(stats.ppi_mean(judge, labels, units), 0.6)
        alone += covers(stats.mean_interval(judge, units), 0.6)
    name = "coverage of a biased judge corrected by 100 labels"
    yield Rate(name, corrected / runs, at_least=0.94, remark=f"the judge alone {alone / runs:.1%}")


def stopping(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def stopped(mean: float) -> stats.SequentialTest:
        test = stats.SequentialTest(0.7)
        for score in (random.binomial(20, skills(random, 400, mean, 0.3)) / 20).ravel().tolist():
            if test.add(score):
                break
        return test

    at_threshold = [stopped(0.7).verdict for _ in range(runs)]
    yield Rate("early stopping passes a score at the threshold", at_threshold.count("pass") / runs, at_most=0.025)
    yield Rate("early stopping fails a score at the threshold", at_threshold.count("fail") / runs, at_most=0.025)
    for mean, side, right in ((0.8, "above", "pass"), (0.6, "below", "fail")):
        tests = [stopped(mean) for _ in range(runs)]
        yield Rate(
            f"early stopping is right 10 points {side} the threshold",
            sum(test.verdict == right for test in tests) / runs,
            at_least=0.95,
            remark=f"after {np.mean([test.units for test in tests]):.0f} of 400 personas",
        )


_PARTS = (
    coverage,
    crossed,
    false_alarms,
    regression,
    collapse,
    small_checks,
    vital_signs,
    strict,
    beats,
    judged,
    stopping,
)
PARTS = {part.__name__: part for part in _PARTS}


def measure(part: str, *, runs: int, seed: int) -> Iterator[Rate]:
    """Each part has a generator of its own, so its rates do not depend on which others run."""
    return PARTS[part](np.random.default_rng([seed, *part.encode()]), runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs per setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    missed = 0
    print("| Event | Rate | Target | Remark |\n|---|---|---|---|")
    for part in options.only:
        for rate in measure(part, runs=options.runs, seed=options.seed):
            held = rate.holds(options.runs)
            missed += not held
            print(
                f"| {rate.name} | {rate.value:.1%} | {rate.target}{'' if held else ' MISSED'} | {rate.remark} |",
                flush=True,
            )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
