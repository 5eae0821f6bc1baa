"""Intervals and tests as pure functions. Importing this package imports neither numpy nor scipy."""

from persona_test.stats._agreement import auc, ppi_mean, rank_correlation
from persona_test.stats._bootstrap import draw_counts, generator, numbered
from persona_test.stats._collapses import (
    POPULATION_ALPHA,
)
from persona_test.stats._effects import EFFECT_MARGIN, Arms, tetrachoric, treatment_effect
from persona_test.stats._estimates import FEWEST_TO_CORRECT, Estimate, Sample, corrected_mean
from persona_test.stats._intervals import Interval, case_interval, crossed_interval, mean_interval, rate_at_most
from persona_test.stats._paired import Difference, difference_interval, paired_difference
from persona_test.stats._planning import (
    people_for_effect,
    people_for_match,
    people_for_precision,
    people_for_similarity,
    units_for_drop,
    units_for_floor,
)
from persona_test.stats._quantiles import normal_quantile
from persona_test.stats._sequential import SequentialTest
from persona_test.stats._similarity import (
    SPREAD_RATIOS,
    Similarity,
    distance_of,
    similarity,
    variance_of,
)

__all__ = [
    "Difference",
    "Interval",
    "SequentialTest",
    "Similarity",
    "auc",
    "case_interval",
    "crossed_interval",
    "mean_interval",
    "paired_difference",
    "ppi_mean",
    "rank_correlation",
    "similarity",
    "units_for_drop",
    "units_for_floor",
]
