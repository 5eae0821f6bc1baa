"""The quality-weighted Hegselmann–Krause model of opinion change (appendix C of the paper)."""

from __future__ import annotations

import math
from collections.abc import Iterable

from persona_test.core.errors import InputError

EPSILON, ALPHA = 0.2, 0.3
# 0.4 - 0.25 exceeds 0.15 in floating point, and the bound is inclusive.
_ROUNDING = 1e-9


def hk_step(opinions: Iterable[float], quality: Iterable[float], *, epsilon: float, alpha: float) -> list[float]:
    """Move each opinion by `alpha` of the way to the quality-weighted mean of those within `epsilon`, its own included.

    The printed rule is undefined where those have no quality at all; such an opinion stays.
    """
    places, weights = [float(opinion) for opinion in opinions], [float(weight) for weight in quality]
    check_parameters(epsilon, alpha)
    if len(places) != len(weights):
        raise InputError(f"There are {len(places)} opinions and {len(weights)} qualities. Give one of each per agent.")
    if not all(0 <= place <= 1 for place in places) or not all(0 <= weight < math.inf for weight in weights):
        raise InputError("Opinions must lie from 0 to 1, and qualities must be finite and not negative.")

    def moved(own: float) -> float:
        near = [(x, q) for x, q in zip(places, weights, strict=True) if abs(x - own) <= epsilon + _ROUNDING]
        total = math.fsum(q for _, q in near)
        pull = math.fsum(q * (x - own) for x, q in near) / total if total else 0.0
        return min(1.0, max(0.0, own + alpha * pull))

    return [moved(place) for place in places]


def check_parameters(epsilon: float, alpha: float) -> None:
    if not (epsilon >= 0 and 0 <= alpha <= 1):
        raise InputError(f"epsilon must be 0 or more and alpha from 0 to 1, not {epsilon!r} and {alpha!r}.")
