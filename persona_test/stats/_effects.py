"""A treatment's effect on people, on their agents, and the difference between the two."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from persona_test.stats._intervals import Interval

EffectVerdict = Literal["matches", "exaggerated", "flattened", "reversed", "cannot tell"]

# In standard deviations of the people's answers: Cohen's small effect.
EFFECT_MARGIN = 0.2
_FEWEST_IN_AN_ARM = 10


class Pair(NamedTuple):
    person: float
    agent: float
    weight: float = 1.0


class Effect(NamedTuple):
    """Treated less control, in the answers' own units, with 95% intervals."""

    people: Interval
    agent: Interval
    difference: Interval
    verdict: EffectVerdict
    # Cohen's d, each on its own side's pooled standard deviation.
    people_d: float | None
    agent_d: float | None


def treatment_effect(treated: Sequence[Pair], control: Sequence[Pair], *, margin: float = EFFECT_MARGIN) -> Effect:
    """Each arm needs two people. A person stays with their agent, so the difference's interval is paired."""
    arms = treated, control
    people = [_Arm([pair.person for pair in arm], arm) for arm in arms]
    agent = [_Arm([pair.agent for pair in arm], arm) for arm in arms]
    spread, agent_spread = _pooled(*people), _pooled(*agent)
    # A few agents that all equal their people do not prove that every agent would.
    gaps = [_Arm([pair.agent - pair.person for pair in arm], arm, least=3 * spread**2 / len(arm)) for arm in arms]
    theirs, ours, difference = _welch(*people), _welch(*agent), _welch(*gaps)
    verdict: EffectVerdict
    if min(map(len, arms)) < _FEWEST_IN_AN_ARM:
        verdict = "cannot tell"
    elif max(-difference.low, difference.high) < margin * spread:
        verdict = "matches"
    elif difference.low <= 0 <= difference.high:
        verdict = "cannot tell"
    elif theirs.score * ours.score < 0 and not ours.low <= 0 <= ours.high:
        verdict = "reversed"
    else:
        verdict = "exaggerated" if theirs.score * difference.score >= 0 else "flattened"
    sizes = (effect.score / own if own else None for effect, own in ((theirs, spread), (ours, agent_spread)))
    return Effect(theirs, ours, difference, verdict, *sizes)


def tetrachoric(both: int, first_only: int, second_only: int, neither: int) -> float | None:
    """The correlation of the bivariate normal that gives this 2×2 table. An empty cell counts as a half."""
    from scipy import integrate, optimize, special

    if not all((both + first_only, both + second_only, neither + first_only, neither + second_only)):
        return None
    cells = [cell or 0.5 for cell in (both, first_only, second_only, neither)]
    joint, first, second = (count / sum(cells) for count in (cells[0], cells[0] + cells[1], cells[0] + cells[2]))
    h, k = special.ndtri([first, second])

    def density(angle: float) -> float:
        return math.exp(-(h * h - 2 * h * k * math.sin(angle) + k * k) / (2 * math.cos(angle) ** 2)) / (2 * math.pi)

    def excess(angle: float) -> float:
        return first * second + integrate.quad(density, 0, angle)[0] - joint

    return math.sin(optimize.brentq(excess, -math.pi / 2, math.pi / 2))


class _Arm:
    def __init__(self, values: Sequence[float], pairs: Sequence[Pair], *, least: float = 0.0) -> None:
        self.size, total = len(values), sum(pair.weight for pair in pairs)
        weighed = [(value, pair.weight / total) for value, pair in zip(values, pairs, strict=True)]
        self.mean = sum(value * share for value, share in weighed)
        unbiased = self.size / (self.size - 1)
        self.variance = unbiased * sum(share * (value - self.mean) ** 2 for value, share in weighed)
        of_mean = unbiased * sum((share * (value - self.mean)) ** 2 for value, share in weighed)
        self.variance_of_mean = max(of_mean, least / self.size)


def _pooled(first: _Arm, second: _Arm) -> float:
    squares = sum((arm.size - 1) * arm.variance for arm in (first, second))
    return math.sqrt(round(squares, 12) / (first.size + second.size - 2))


def _welch(treated: _Arm, control: _Arm) -> Interval:
    from scipy.special import stdtrit

    effect, variance = round(treated.mean - control.mean, 12), treated.variance_of_mean + control.variance_of_mean
    if variance < 1e-24:
        return Interval(effect, effect, effect)
    freedom = variance**2 / sum(arm.variance_of_mean**2 / (arm.size - 1) for arm in (treated, control))
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return Interval(effect, effect - reach, effect + reach)
