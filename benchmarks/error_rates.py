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

import numpy as np
from scipy.special import ndtri

from persona_test import stats

CHECKS = 6
ALPHA = 0.05
# Graded or not, and sampled afresh or not.
KINDS = list(itertools.product((False, True), repeat=2))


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


def share(runs: int, happens: Callable[..., bool], *arguments: object) -> float:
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
        rates = [share(runs, covered, personas, graded, *setting) for setting in settings]
        name = f"coverage, {'graded' if graded else 'pass or fail'}, {personas} personas"
        yield Rate(name, min(rates), at_least=0.94, remark=f"worst of {len(rates)} settings; mean {np.mean(rates):.1%}")

    def covered_despite_failures() -> bool:
        skill = np.where(random.random((30, 1)) < 0.05, 0, 0.8)
        return covers(stats.mean_interval(*flat(random.random((30, 20)) < skill)), 0.95 * 0.8)

    yield Rate("coverage, 30 personas, 1 in 20 fails outright", share(runs, covered_despite_failures))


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
) -> tuple[np.ndarray, np.ndarray]:
    """Scores before and after a release that is worse or better by `change`.

    It moves each persona by its own amount, give or take 10 points, and a case keeps its luck. Or else every reply
    is `sampled` afresh. A graded score is the persona's skill, give or take 20 points.
    """
    skill, luck = random.uniform(0.4, 0.6, (personas, 1)), random.random((personas, questions))
    if sampled:
        return scores(skill, luck, graded), scores(skill + change, random.random(luck.shape), graded)
    moved = skill + change + random.normal(0, 0.1, (personas, 1)).clip(-0.25, 0.25)
    return scores(skill, luck, graded), scores(moved, luck, graded)


def scores(skill: np.ndarray | float, luck: np.ndarray, graded: bool) -> np.ndarray:
    return (skill - 0.2 * ndtri(luck)).clip(0, 1) if graded else (luck < skill).astype(float)


def difference(before: np.ndarray, after: np.ndarray, alpha: float) -> stats.Difference:
    return stats.paired_difference(*flat(after - before), alpha=alpha)


def regressed(before: np.ndarray, after: np.ndarray, checks: int = CHECKS) -> bool:
    changes, personas = flat(after - before)
    # The gate tests a single persona over its cases.
    units = personas if len(before) > 1 else range(len(changes))
    if stats.paired_difference(changes, units, alpha=stats.POPULATION_ALPHA / checks).high < 0:
        return True
    return bool(stats.collapses(changes, personas, list(range(before.shape[1])) * len(before), checks=checks))


def blocked(checks: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    if any(regressed(before, after, len(checks)) for before, after in checks):
        return True
    changes = [(after - before).ravel() for before, after in checks]
    return stats.dropped_together([float(each.mean()) for each in changes], np.concatenate(changes).tolist())


def kind(graded: bool, sampled: bool) -> str:
    return f"{'graded' if graded else 'pass or fail'}, {'resampled' if sampled else 'changed'}"


def false_alarms(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def alarm(checks: int, personas: int, questions: int, graded: bool, sampled: bool) -> bool:
        options = {"questions": questions, "graded": graded, "sampled": sampled}
        return blocked([releases(random, personas, 0, **options) for _ in range(checks)])

    sizes = [(CHECKS, personas, 20) for personas in (1, 3, 5, 10, 30, 100)]
    sizes += [(CHECKS, 100, 1), (CHECKS, 5, 5), (25, 1, 5), (1, 5, 20), (1, 30, 10)]
    for size, (graded, sampled) in itertools.product(sizes, KINDS):
        name = "false alarms, {} checks of {} personas × {}, ".format(*size) + kind(graded, sampled)
        if size[1] == 1 and graded and not sampled:
            remark = "no false alarm: a lone persona that moves with no noise has really changed"
            yield Rate(name, share(runs, alarm, *size, graded, sampled), remark=remark)
        else:
            yield Rate(name, share(runs, alarm, *size, graded, sampled), at_most=0.05)


def regression(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def caught(personas: int, graded: bool, sampled: bool) -> bool:
        return regressed(*releases(random, personas, -0.05, graded=graded, sampled=sampled))

    for personas, (graded, sampled) in itertools.product((30, 100), KINDS):
        name = f"5-point drop caught, {personas} personas × 20, {kind(graded, sampled)}"
        target = 0.9 if personas == 100 and not sampled else None
        yield Rate(name, share(runs, caught, personas, graded, sampled), at_least=target)

    def stated_drop_caught() -> bool:
        stated = difference(*releases(random, 100, 0), stats.POPULATION_ALPHA / CHECKS).detectable
        return regressed(*releases(random, 100, -stated))

    yield Rate("the stated smallest drop caught, 100 personas × 20", share(runs, stated_drop_caught), at_least=0.75)


def collapse(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def personas_die(dead: int, personas: int, questions: int, checks: int, graded: bool) -> bool:
        before, after = (scores(0.9, luck, graded) for luck in random.random((2, personas, questions)))
        after[:dead] = 0
        return regressed(before, after, checks)

    casts = [(2, 3, 20, CHECKS), (2, 5, 20, CHECKS), (1, 5, 20, 25), (1, 30, 20, 25), (1, 100, 20, 25)]
    for cast, graded in itertools.product([*casts, (2, 5, 5, CHECKS), (1, 30, 10, CHECKS)], (False, True)):
        name = "{} of {} personas × {} fall from 0.9 to 0, {} checks, ".format(*cast) + kind(graded, True)
        yield Rate(name, share(runs, personas_die, *cast, graded), at_least=0.98 if cast in casts else None)

    def question_dies(personas: int, graded: bool, sampled: bool) -> bool:
        before, after = releases(random, personas, 0, graded=graded, sampled=sampled)
        before[:, 0], after[:, 0] = 1, 0
        return regressed(before, after)

    for personas, (graded, sampled) in itertools.product((3, 5, 10, 30), KINDS):
        name = f"a question falls from 1 to 0, {personas} personas × 20, {kind(graded, sampled)}"
        sure = personas >= 10 or (personas == 5 and not sampled)
        yield Rate(name, share(runs, question_dies, personas, graded, sampled), at_least=0.99 if sure else None)

    def all_drop(checks: int, questions: int, drop: float, graded: bool) -> list[bool]:
        lucks = random.random((checks, 1, questions))
        run = [(scores(0.9, luck, graded), scores(0.9 - drop, luck, graded)) for luck in lucks]
        return [blocked(run), any(regressed(*check, checks) for check in run)]

    for size, graded in itertools.product([(25, 5, 0.15), (10, 5, 0.3), (CHECKS, 20, 0.15)], (False, True)):
        together, alone = np.mean([all_drop(*size, graded) for _ in range(runs)], axis=0)
        name = "{} checks of {} cases all drop by {}, ".format(*size) + kind(graded, False)
        yield Rate(name, together, at_least=0.9 if size[1] == 5 else None, remark=f"by one check alone {alone:.1%}")


def strict(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def passes(personas: int, change: float) -> bool:
        return difference(*releases(random, personas, change), ALPHA).low > -0.05

    def passes_despite_collapses(personas: int) -> bool:
        before = np.ones((personas, 1))
        return difference(before, before * (random.random(before.shape) >= 0.05), ALPHA).low > -0.05

    for personas in (30, 100):
        name = f"strict mode passes a drop at its 5-point margin, {personas} personas"
        yield Rate(f"{name} × 20", share(runs, passes, personas, -0.05), at_most=0.05)
        yield Rate(f"{name}, 1 in 20 collapses", share(runs, passes_despite_collapses, personas), at_most=0.05)
    for personas in (30, 100, 200):
        yield Rate(f"strict mode passes no change, {personas} personas × 20", share(runs, passes, personas, 0))


def beats(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def wins(personas: int, questions: int, agent: float) -> bool:
        theirs, ours = random.random((2, personas, questions))
        ours = ours < skills(random, personas, agent, 0.2)
        return difference((theirs < 0.58).astype(float), ours.astype(float), ALPHA / 2).low > 0

    for personas, questions in ((3, 1), (5, 20), (30, 20), (60, 1)):
        name = f"an equal agent beats the baseline, {personas} personas × {questions}"
        yield Rate(name, share(runs, wins, personas, questions, 0.58), at_most=0.025)
    yield Rate("90% beats a baseline of 58%, 60 personas × 1", share(runs, wins, 60, 1, 0.9))


def similar(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def verdicts(people: int, spread: float = 1, shift: float = 0) -> list[str]:
        found = []
        for seed in range(runs):
            human = random.normal(5, 2, people).round().clip(0, 10)
            agent = random.normal(5 + shift, 2 * spread, people).round().clip(0, 10)
            found.append(stats.similarity(agent.tolist(), human.tolist(), scale=(0, 10), seed=seed).verdict)
        return found

    for people in (20, 100, 400):
        half, same = verdicts(people, spread=0.5), verdicts(people)
        failed = f"failed {half.count('fail') / runs:.1%}"
        name = f"half the human spread called similar, {people} a side"
        yield Rate(name, half.count("pass") / runs, at_most=0.01, remark=failed)
        passed = f"passed {same.count('pass') / runs:.1%}"
        name = f"an identical agent called dissimilar, {people} a side"
        yield Rate(name, same.count("fail") / runs, at_most=0.05, remark=passed)
    yield Rate(
        "a shift at the margin called similar, 400 a side", verdicts(400, shift=1.02).count("pass") / runs, at_most=0.05
    )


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

    at_floor = [stopped(0.7).verdict for _ in range(runs)]
    yield Rate("early stopping passes a score at the floor", at_floor.count("pass") / runs, at_most=0.025)
    yield Rate("early stopping fails a score at the floor", at_floor.count("fail") / runs, at_most=0.025)
    for mean, side, right in ((0.8, "above", "pass"), (0.6, "below", "fail")):
        tests = [stopped(mean) for _ in range(runs)]
        yield Rate(
            f"early stopping is right 10 points {side} the floor",
            sum(test.verdict == right for test in tests) / runs,
            at_least=0.95,
            remark=f"after {np.mean([test.units for test in tests]):.0f} of 400 personas",
        )


def effects(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    """People's effect is half a standard deviation. An agent's answer correlates with its person's."""

    def verdicts(people: int, agents_effect: float, *, follows: float = 0.5, binary: bool = False) -> list[str]:
        found = []
        for _ in range(runs):
            theirs, noise = random.normal(size=(2, 2, people))
            ours = follows * theirs + math.sqrt(1 - follows**2) * noise + [[agents_effect], [0]]
            both = np.stack([theirs + np.array([[0.5], [0]]), ours], axis=-1)
            arms = ([stats.Pair(*pair) for pair in arm] for arm in ((both > 0) * 1.0 if binary else both).tolist())
            found.append(stats.treatment_effect(*arms).verdict)
        return found

    for people, binary in ((15, False), (15, True), (100, False), (300, True)):
        wrong = np.mean([one not in ("matches", "cannot tell") for one in verdicts(people, 0.5, binary=binary)])
        yield Rate(
            f"an equal effect is called different, {people} in an arm{', yes or no' * binary}", wrong, at_most=ALPHA
        )
    edge = verdicts(300, 0.5 + stats.EFFECT_MARGIN, follows=0.9)
    yield Rate("an effect at the margin is said to match", edge.count("matches") / runs, at_most=ALPHA)
    close = verdicts(300, 0.5, follows=0.9)
    yield Rate("an equal effect matches, 300 in an arm, correlation 0.9", close.count("matches") / runs, at_least=0.9)
    for verdict, size in (("exaggerated", 1.0), ("flattened", 0.1), ("reversed", -0.4)):
        yield Rate(f"{verdict} is named, 300 in an arm", verdicts(300, size).count(verdict) / runs, at_least=0.9)


_PARTS = (effects, coverage, crossed, false_alarms, regression, collapse, strict, beats, similar, judged, stopping)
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
