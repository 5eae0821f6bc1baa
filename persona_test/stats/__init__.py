"""Intervals and tests as pure functions. Importing this package imports neither numpy nor scipy."""

from persona_test.stats._agreement import auc, ppi_mean, rank_correlation
from persona_test.stats._bootstrap import draw_counts, generator, numbered
from persona_test.stats._collapses import (
    POPULATION_ALPHA,
)
from persona_test.stats._effects import EFFECT_MARGIN, Effect, Pair, tetrachoric, treatment_effect
from persona_test.stats._intervals import Interval, case_interval, crossed_interval, mean_interval, rate_at_most
from persona_test.stats._paired import Difference, difference_interval, paired_difference
from persona_test.stats._planning import units_for_drop, units_for_floor
from persona_test.stats._sequential import SequentialTest
from persona_test.stats._similarity import (
    SPREAD_RATIOS,
    Similarity,
    distance_of,
    similarity,
    variance_of,
)

__all__ = [
    "EFFECT_MARGIN",
    "POPULATION_ALPHA",
    "SPREAD_RATIOS",
    "Difference",
    "Effect",
    "Interval",
    "Pair",
    "SequentialTest",
    "Similarity",
    "auc",
    "case_interval",
    "crossed_interval",
    "difference_interval",
    "distance_of",
    "draw_counts",
    "generator",
    "mean_interval",
    "numbered",
    "paired_difference",
    "ppi_mean",
    "rank_correlation",
    "rate_at_most",
    "similarity",
    "tetrachoric",
    "treatment_effect",
    "units_for_drop",
    "units_for_floor",
    "variance_of",
]
