"""How well the agents' answers to one item agree with their people's, and in which ways they fail."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from persona_test.stats import EFFECT_MARGIN, SPREAD_RATIOS, Interval, case_interval, tetrachoric
from persona_test.surveys.recorded.outcomes import Outcome

Floats = NDArray[np.float64]

# With fewer people, figures are given and nothing is concluded.
FEWEST_TO_CONCLUDE = 20
_Z = 1.959964


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """A row of items.csv or groups.csv."""

    item: str
    group: str = ""
    n: int
    unanswered: int
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    # What the people's median or commonest answer gets.
    baseline: float | None = None
    exact: float | None = None
    correlation: float | None = None
    correlation_low: float | None = None
    correlation_high: float | None = None
    tetrachoric: float | None = None
    people_mean: float | None = None
    agent_mean: float | None = None
    people_sd: float | None = None
    agent_sd: float | None = None
    range: float | None = None
    coding: str = ""
    failures: str = ""


def agreement_of(
    outcome: Outcome, *, span: float | None, among: Collection[str] | None = None, whole: Agreement | None = None
) -> Agreement:
    """For a group, `among` has its people, and `whole` is everyone's agreement."""
    asked = [who for who in outcome.people if among is None or who in among]
    pairs = [(outcome.people[who], outcome.agents[who]) for who in asked if who in outcome.agents]
    found = Agreement(item=outcome.name, n=len(pairs), unanswered=len(asked) - len(pairs), coding=outcome.coding)
    failures = [f"no answer for {found.unanswered} of {len(asked)}"] * (found.unanswered > 0.1 * len(asked))
    if len(pairs) < 2:
        return replace(found, failures="; ".join(failures))
    people, agents = np.array(pairs).T
    values = {*outcome.people.values(), *outcome.agents.values()}
    theirs, both = float(np.ptp(list(outcome.people.values()))), max(values) - min(values)
    # One wild answer must not make all others look close.
    span = span or (theirs if 0 < 2 * theirs < both else both) or 1.0
    if outcome.options:
        commonest = np.bincount(people.astype(int)).argmax()
        scores, guessed = (people == agents).astype(float), (people == commonest).astype(float)
    else:
        scores, guessed = (np.maximum(0, 1 - np.abs(people - guess) / span) for guess in (agents, np.median(people)))
        found = _with_moments(replace(found, range=span), people, agents, is_binary=len(values) == 2)
    accuracy = case_interval(scores.tolist())
    found = replace(
        found,
        accuracy=accuracy.score,
        accuracy_low=accuracy.low,
        accuracy_high=accuracy.high,
        baseline=float(guessed.mean()),
        exact=float(np.isclose(people, agents).mean()),
    )
    if len(pairs) >= FEWEST_TO_CONCLUDE:
        failures += ["less accurate than one answer for all"] * (_mean(scores - guessed).high < 0)
        failures += ["less accurate than for others"] * bool(whole and accuracy.high < (whole.accuracy or 0) - 0.05)
        failures += () if outcome.options else _departures(people, agents, found)
    return replace(found, failures="; ".join(failures))


def _with_moments(found: Agreement, people: Floats, agents: Floats, *, is_binary: bool) -> Agreement:
    found = replace(
        found,
        people_mean=float(people.mean()),
        agent_mean=float(agents.mean()),
        people_sd=float(people.std(ddof=1)),
        agent_sd=float(agents.std(ddof=1)),
    )
    if not (np.ptp(people) and np.ptp(agents)):
        return found
    correlation = float(np.corrcoef(people, agents)[0, 1])
    reach = _Z / math.sqrt(len(people) - 3) if len(people) > 3 else math.inf
    middle = math.atanh(max(-1 + 1e-12, min(1 - 1e-12, correlation)))
    theirs, ours = people == people.max(), agents == agents.max()
    cells = [int((first & second).sum()) for first in (theirs, ~theirs) for second in (ours, ~ours)]
    return replace(
        found,
        correlation=correlation,
        correlation_low=math.tanh(middle - reach),
        correlation_high=math.tanh(middle + reach),
        tetrachoric=tetrachoric(*cells) if is_binary else None,
    )


def _departures(people: Floats, agents: Floats, found: Agreement) -> Iterator[str]:
    if not (spread := found.people_sd):
        return
    if found.correlation_high is None or found.correlation_high < 0.3:
        yield "hardly follows the person"
    bias = _mean(agents - people)
    if abs(bias.score) > EFFECT_MARGIN * spread and bias.low * bias.high > 0:
        yield "too high" if bias.score > 0 else "too low"
    # Of two options, the mean says all.
    if len({*people, *agents}) > 2:
        ours, theirs = (agents - agents.mean()) ** 2, (people - people.mean()) ** 2
        if _mean(ours - SPREAD_RATIOS[0] ** 2 * theirs).high < 0:
            yield "too alike"
        if _mean(ours - SPREAD_RATIOS[1] ** 2 * theirs).low > 0:
            yield "too varied"


def _mean(values: Floats) -> Interval:
    mean, reach = float(values.mean()), _Z * float(values.std(ddof=1)) / math.sqrt(len(values))
    return Interval(mean, mean - reach, mean + reach)
