"""Summary figures of real people. `benchmarks/values_humans.py` derives each from its source's files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.values.motives import SCHWARTZ_VALUES


@dataclass(frozen=True, kw_only=True)
class Norms:
    """The means and covariances of people's value priorities, each centred on the person's own mean rating."""

    source: str
    people: int
    values: Sequence[str]
    means: Sequence[float]
    covariances: Sequence[Sequence[float]]


GSS_2012 = Norms(
    source="the PVQ-21 in the General Social Survey 2012 (NORC)",
    people=1255,
    values=tuple(value.name for value in SCHWARTZ_VALUES),
    means=(0.527, -0.435, -0.507, -0.399, -1.150, 0.218, -0.230, 0.174, 0.825, 0.651),
    covariances=(
        (0.664, 0.061, -0.032, -0.088, -0.065, -0.165, -0.314, -0.166, 0.024, 0.054),
        (0.061, 1.063, 0.254, 0.030, -0.090, -0.382, -0.438, -0.302, -0.104, -0.061),
        (-0.032, 0.254, 0.856, 0.033, 0.043, -0.192, -0.325, -0.231, -0.134, -0.182),
        (-0.088, 0.030, 0.033, 1.034, 0.220, -0.096, -0.234, -0.346, -0.164, -0.260),
        (-0.065, -0.090, 0.043, 0.220, 0.790, -0.084, -0.092, -0.222, -0.149, -0.234),
        (-0.165, -0.382, -0.192, -0.096, -0.084, 0.806, 0.206, 0.090, -0.083, -0.067),
        (-0.314, -0.438, -0.325, -0.234, -0.092, 0.206, 1.125, 0.251, -0.045, -0.089),
        (-0.166, -0.302, -0.231, -0.346, -0.222, 0.090, 0.251, 0.788, 0.074, 0.043),
        (0.024, -0.104, -0.134, -0.164, -0.149, -0.083, -0.045, 0.074, 0.431, 0.101),
        (0.054, -0.061, -0.182, -0.260, -0.234, -0.067, -0.089, 0.043, 0.101, 0.464),
    ),
)

# The share of minutes that a person's successive recorded days have in common, in the diaries of Calastri, Crastes dit
# Sourd and Hess (2020): its mean, and every fifth percentile.
DAY_OVERLAP = 0.694
DAY_OVERLAP_PERCENTILES = (
    *(0.000, 0.262, 0.383, 0.466, 0.526, 0.561, 0.590, 0.613, 0.639, 0.667, 0.703),
    *(0.737, 0.781, 0.817, 0.852, 0.883, 0.921, 0.952, 0.980, 1.000, 1.000),
)

# Minutes a day of adults in the American Time Use Survey 2014, unweighted: the 5th percentile, the mean and the 95th.
# Its "personal care" is sleeping, washing and dressing.
PERSONAL_CARE = (375, 578, 820)
EATING = (5, 66, 155)
INSIDE_BOTH = 0.82
