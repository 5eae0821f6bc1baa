"""Intervals and tests as pure functions. Importing this package imports neither numpy nor scipy."""

from persona_test.stats._agreement import auc, ppi_mean, rank_correlation
from persona_test.stats._intervals import Interval, case_interval, crossed_interval, mean_interval
from persona_test.stats._paired import Difference, paired_difference
from persona_test.stats._planning import units_for_drop, units_for_floor
from persona_test.stats._sequential import SequentialTest
from persona_test.stats._similarity import Similarity, similarity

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
