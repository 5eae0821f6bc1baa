"""The paired contrast between two conditions of an experiment, either of which may turn out better."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from persona_test.stats._intervals import TAIL
from persona_test.stats._paired import paired_difference

CONTRAST_METHOD = (
    "a 95% paired t interval over the clusters' mean differences, widened to that of a sign-flip test over the "
    "pairs where that is wider"
)


@dataclass(frozen=True, kw_only=True)
class PairedContrast:
    """The mean over clusters of one condition's score minus the other's."""

    mean: float
    # None if there is one cluster, or no pair differs: the data then say nothing about the spread.
    low: float | None
    high: float | None
    clusters: int

    @property
    def finding(self) -> str:
        """What the interval shows: "higher", "lower" or "not shown to differ"."""
        if self.low is not None and self.low > 0:
            return "higher"
        return "lower" if self.high is not None and self.high < 0 else "not shown to differ"

    def __str__(self) -> str:
        if self.low is None:
            return f"{self.mean:+.2f} (no interval: {'one cluster' if self.clusters < 2 else 'every pair is equal'})"
        return f"{self.mean:+.2f} ({self.low:+.2f} to {self.high:+.2f})"


def paired_contrast(differences: Sequence[float], clusters: Sequence[Hashable]) -> PairedContrast:
    """Summarize differences between paired scores from 0 to 1, by `CONTRAST_METHOD`."""
    ahead = paired_difference(differences, clusters, alpha=TAIL)
    count = len(set(clusters))
    if count < 2 or not any(round(difference, 9) for difference in differences):
        return PairedContrast(mean=ahead.mean, low=None, high=None, clusters=count)
    behind = paired_difference([-difference for difference in differences], clusters, alpha=TAIL)
    return PairedContrast(mean=ahead.mean, low=0 - behind.high, high=ahead.high, clusters=count)
