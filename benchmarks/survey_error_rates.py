"""How often the survey verdicts, corrected estimates and plans are wrong, in seeded simulations.

    python benchmarks/survey_error_rates.py [--runs 400] [--only invalid effects similar corrected plans]

The part `invalid` splits real people in two, and needs PERSONA_TEST_DATA. It makes a quarter as many runs.
"""

import argparse
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from persona_test import stats
from persona_test.surveys import compare_answers


class Rate(NamedTuple):
    name: str
    value: float
    at_least: float = 0.0
    at_most: float = math.inf

    def holds(self, runs: float) -> bool:
        """Within two standard errors of the simulation."""
        target = self.at_least or min(1.0, self.at_most)
        slack = 2 * math.sqrt(target * (1 - target) / runs)
        return self.at_least - slack <= self.value <= self.at_most + slack


NEUROTICISM = ["N1", "N2", "N3", "N4", "N5"]


def personality_agents(half: pd.DataFrame, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Agents made from one half of bfi.csv. Only the first is valid."""
    answers = half[NEUROTICISM]
    by_group = half.groupby("gender")[NEUROTICISM]
    made = {
        "the other half": answers,
        "collapsed": (answers.mean() + (answers - answers.mean()) / 3).round(),
        "stereotyped": (answers + 6 * (by_group.transform("mean") - answers.mean())).round().clip(1, 6),
        "independent across items": answers.apply(lambda column: random.permutation(column.to_numpy())),
        "biased in one group": answers.add(half["gender"] == 1, axis=0).clip(1, 6),
    }
    return {name: half.assign(**own) for name, own in made.items()}


def invalid(random: np.random.Generator, runs: int, data: Path | None = None) -> Iterator[Rate]:
    data = data or Path(os.environ["PERSONA_TEST_DATA"])
    bfi, conjoint = pd.read_csv(data / "scales/bfi.csv"), pd.read_csv(data / "conjoint/immigration.csv")
    factors = ["Gender", "JobPlans", "Education", "LanguageSkills"]
    bfi, conjoint = bfi[["gender", *NEUROTICISM]], conjoint[["CaseID", "ChosenImmigrant", *factors]]
    failed: dict[str, list[bool]] = {}
    for seed in range(max(1, runs // 4)):
        first = random.permutation(len(bfi)) % 2 == 0
        for name, agents in personality_agents(bfi[~first], random).items():
            study = compare_answers(bfi[first], agents, groups="gender", scales={"N": NEUROTICISM}, seed=seed)
            failed.setdefault(f"personality: {name}", []).append(bool(study.tables.findings))
        people = conjoint["CaseID"].unique()
        first = conjoint["CaseID"].isin(random.permutation(people)[: len(people) // 2])
        other = conjoint[~first]
        blind = other.assign(ChosenImmigrant=random.permutation(other["ChosenImmigrant"].to_numpy()))
        for name, agents in (("the other half", other), ("blind to the treatment", blind)):
            study = compare_answers(conjoint[first], agents, cluster="CaseID", condition=factors, seed=seed)
            failed.setdefault(f"conjoint: {name}", []).append(bool(study.tables.findings))
    for name, own in failed.items():
        target = {"at_most": 0.06} if name.endswith("other half") else {"at_least": 0.99}
        yield Rate(f"{name} fails", float(np.mean(own)), **target)


def effect_of(people: np.ndarray, agents: np.ndarray):
    """Each has the treated arm in row 0 and the control arm in row 1."""
    treated = np.arange(people.size) < people.shape[1]
    arms = (
        stats.Arms(*(np.where(arm, side.ravel(), np.nan) for arm in (treated, ~treated))) for side in (people, agents)
    )
    return stats.treatment_effect(stats.Sample(np.ones(people.size), np.arange(people.size)), *arms)


def experiment(random, people, effect, agents_effect, follows, cut=None):
    theirs, noise = random.normal(size=(2, 2, people))
    ours = follows * theirs + math.sqrt(1 - follows**2) * noise + [[agents_effect], [0]]
    sides = theirs + np.array([[effect], [0]]), ours
    return effect_of(*(side if cut is None else (side > cut) * 1.0 for side in sides))


def effects(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def share(verdicts: set[str], *design: float | None) -> float:
        return float(np.mean([experiment(random, *design).verdict in verdicts for _ in range(runs)]))

    for people, cut in ((15, None), (15, 0), (100, None), (300, 0)):
        name = f"an equal effect is called different, {people} in an arm{', yes or no' * (cut is not None)}"
        yield Rate(name, share({"exaggerated", "flattened", "reversed"}, people, 0.5, 0.5, 0.5, cut), at_most=0.05)
    yield Rate("an effect at the margin matches", share({"matches"}, 300, 0.5, 0.7, 0.9), at_most=0.05)
    yield Rate("an equal effect matches, 300 in an arm", share({"matches"}, 300, 0.5, 0.5, 0.9), at_least=0.9)
    for verdict, size in (("exaggerated", 1.0), ("flattened", 0.1), ("reversed", -0.4)):
        yield Rate(f"{verdict} is named, 300 in an arm", share({verdict}, 300, 0.5, size, 0.5), at_least=0.9)
    # The first is the size of Bertrand and Mullainathan's study: 9.7% against 6.4% of 2,435 applications.
    for people, effect, follows, cut in ((2435, 0.22, 0, 1.52), (2000, 0.07, 0.95, None), (500, 0.15, 0.7, None)):
        found = [experiment(random, people, effect, 0, follows, cut) for _ in range(runs)]
        matched = [one.verdict == "matches" for one in found if one.people.interval().low > 0]
        name = f"a blind agent matches a significant effect, {people} in an arm, correlation {follows}"
        yield Rate(name, float(np.mean(matched)), at_most=0.025)


def similar(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    def share(verdict: str, people: int, spread: float = 1, shift: float = 0) -> float:
        found = 0
        for seed in range(runs):
            human, agent = (
                random.normal(*shape, people).round().clip(0, 10) for shape in ((5, 2), (5 + shift, 2 * spread))
            )
            found += stats.similarity(agent.tolist(), human.tolist(), scale=(0, 10), seed=seed).verdict == verdict
        return found / runs

    for people in (20, 100, 400):
        yield Rate(f"half the spread is called similar, {people} a side", share("pass", people, 0.5), at_most=0.01)
        yield Rate(f"an identical agent is called dissimilar, {people} a side", share("fail", people), at_most=0.05)
    yield Rate("a shift at the margin is called similar, 400 a side", share("pass", 400, shift=1.02), at_most=0.05)


def corrected_interval(people, agents, weights, answered, *, is_share):
    """The people's interval alone, and the corrected one."""
    sample, known = stats.Sample(weights, np.arange(len(people))), np.where(answered, 0, np.nan)
    alone = sample.mean(people + known)
    return alone, stats.corrected_mean(alone, sample.mean(agents + known), sample.mean(agents), is_share=is_share)


def corrected(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    """100 people among 2,000 agents. The agents are biased, and their answers vary too little."""
    from scipy.stats import norm

    answered = np.arange(2000) < 100
    for kind in ("a mean", "a weighted mean", "a share of 0.5", "a share of 0.1", "an effect"):
        for follows in (0, 0.7, 0.97):
            covered, widths = [], []
            for _ in range(runs):
                cut = norm.isf(float(kind.split()[-1])) if "share" in kind else None
                found = []
                for _ in range(2 if kind == "an effect" else 1):
                    people, noise = random.normal(size=(2, 2000))
                    agents = 0.6 * (follows * people + math.sqrt(1 - follows**2) * noise) + 0.3
                    weights = random.lognormal(0, 0.6 * ("weighted" in kind), 2000)
                    people, agents = (
                        side if cut is None else (side > cut * own) * 1.0 for side, own in ((people, 1), (agents, 0.8))
                    )
                    arm = answered & (np.arange(2000) < 50) if kind == "an effect" else answered
                    found.append(corrected_interval(people, agents, weights, arm, is_share=cut is not None))
                estimates = found[0] if len(found) == 1 else [a - b for a, b in zip(*found, strict=True)]
                alone, both = (one.interval() if cut is None else one.share_interval() for one in estimates)
                covered.append(both.low <= (0 if cut is None else norm.sf(cut)) <= both.high)
                widths.append((both.high - both.low) / (alone.high - alone.low))
            yield Rate(f"coverage of {kind}, correlation {follows}", float(np.mean(covered)), at_least=0.94)
            yield Rate(
                f"width over the people's alone, {kind}, correlation {follows}", float(np.mean(widths)), at_most=1.05
            )


def plans(random: np.random.Generator, runs: int) -> Iterator[Rate]:
    """Each test is run at the size that `plan` gives for a power of 80%."""
    size = stats.units_for_floor(0.7, 0.8, power=0.8)
    passed = [stats.mean_interval((random.random(size) < 0.8).tolist(), range(size)).low >= 0.7 for _ in range(runs)]
    yield Rate(f"a score of 0.8 passes 0.7 with {size} personas", float(np.mean(passed)), at_least=0.8)
    chances = [0.1, 0.2, 0.4, 0.2, 0.1]
    for ordered in (True, False):
        size = stats.people_for_similarity(chances, ordered=ordered, margin=0.1, items=1, power=0.8)
        samples = random.choice(5, (runs, 2, size), p=chances).tolist()
        passed = [
            stats.similarity(*sides, ordered=ordered, seed=seed).verdict == "pass" for seed, sides in enumerate(samples)
        ]
        name = f"a faithful agent is similar with {size} people, {'on a scale' if ordered else 'unordered'}"
        yield Rate(name, float(np.mean(passed)), at_least=0.8)
    size = stats.people_for_match(0.3, correlation=0.6, power=0.8)
    passed = [experiment(random, size, 0.3, 0.3, 0.6).verdict == "matches" for _ in range(runs)]
    yield Rate(f"a faithful agent matches an effect of 0.3 with {size} in an arm", float(np.mean(passed)), at_least=0.8)

    def estimate(people: int) -> stats.Estimate:
        theirs, noise = random.normal(size=(2, 1000))
        return corrected_interval(
            theirs, 0.7 * theirs + 0.71 * noise, np.ones(1000), np.arange(1000) < people, is_share=False
        )[1]

    size = stats.people_for_effect(0.3, power=0.8, agents=1000, correlation=0.7)
    passed = [(estimate(size) - estimate(size)).interval().low > -0.3 for _ in range(runs)]
    yield Rate(f"a corrected effect of 0.3 is found with {size} in an arm", float(np.mean(passed)), at_least=0.8)
    size = stats.people_for_precision(0.15, power=0.8, agents=1000, correlation=0.7)
    passed = [np.ptp(estimate(size).interval()) <= 0.3 for _ in range(runs)]
    yield Rate(f"a corrected mean is within 0.15 with {size} people", float(np.mean(passed)), at_least=0.8)


PARTS = {part.__name__: part for part in (invalid, effects, similar, corrected, plans)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=400, help="simulated studies for each setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    missed = 0
    print("| Event | Rate | Target |\n|---|---|---|")
    for part in options.only:
        for rate in PARTS[part](np.random.default_rng([options.seed, *part.encode()]), options.runs):
            target = f"at least {rate.at_least:.1%}" if rate.at_least else f"at most {rate.at_most:.1%}"
            missed += not (held := rate.holds(options.runs))
            print(f"| {rate.name} | {rate.value:.1%} | {target}{'' if held else ' MISSED'} |", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
