"""A treatment's effect on people, on their agents, and the difference between the two."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from persona_test.stats._bootstrap import Array
    from persona_test.stats._estimates import Estimate, Sample

EffectVerdict = Literal["matches", "exaggerated", "flattened", "reversed", "cannot tell"]

# In standard deviations of the people's answers: Cohen's small effect.
EFFECT_MARGIN = 0.2
_FEWEST_IN_AN_ARM = 10


class Arms(NamedTuple):
    """One side's answers by row of a `Sample`, with NaN in the rows outside each arm."""

    treated: Array
    control: Array


class Effect(NamedTuple):
    """The treated arm's mean less the control arm's, in the answers' own units."""

    people: Estimate
    agent: Estimate
    difference: Estimate
    verdict: EffectVerdict
    # The largest difference that counts as a match.
    margin: float
    # Each side's pooled standard deviation.
    people_spread: float
    agent_spread: float


def treatment_effect(
    sample: Sample, people: Arms, agents: Arms, *, margin: float = EFFECT_MARGIN, comparisons: int = 1
) -> Effect:
    """Compare the effect on agents with that on people. A verdict of a difference is corrected for `comparisons`."""
    theirs, ours = ([sample.mean(arm) for arm in side] for side in (people, agents))
    spread = _pooled_spread(sample, people)
    # A few agents that all equal their people do not prove that every agent would.
    treated, control = (
        (agent - person).with_variance_at_least(3 * (spread / (person.freedom + 1)) ** 2)
        for person, agent in zip(theirs, ours, strict=True)
    )
    on_people, on_agents, difference = theirs[0] - theirs[1], ours[0] - ours[1], treated - control
    allowed = margin * spread
    if _is_clear(on_people):
        # Otherwise an agent that ignores the treatment would match every effect that is smaller than the margin.
        allowed = min(allowed, abs(on_people.value) / 2)
    _, low, high = difference.interval()
    verdict: EffectVerdict
    if min(sample.size(arm) for arm in (*people, *agents)) < _FEWEST_IN_AN_ARM:
        verdict = "cannot tell"
    elif max(-low, high) < allowed:
        verdict = "matches"
    elif not _is_clear(difference, 0.05 / comparisons):
        verdict = "cannot tell"
    elif on_people.value * on_agents.value < 0 and _is_clear(on_agents):
        verdict = "reversed"
    else:
        verdict = "exaggerated" if on_people.value * difference.value >= 0 else "flattened"
    return Effect(on_people, on_agents, difference, verdict, allowed, spread, _pooled_spread(sample, agents))


def _is_clear(estimate: Estimate, alpha: float = 0.05) -> bool:
    _, low, high = estimate.interval(alpha)
    return not low <= 0 <= high


def _pooled_spread(sample: Sample, arms: Arms) -> float:
    import numpy as np

    freedoms = [max(1, int(np.count_nonzero(~np.isnan(arm))) - 1) for arm in arms]
    return math.sqrt(np.average([sample.deviation(arm) ** 2 for arm in arms], weights=freedoms))


def tetrachoric(both: float, first_only: float, second_only: float, neither: float) -> float | None:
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
