"""A test against a threshold that may be read after every cluster."""

from typing import Literal

from persona_test.stats._samples import check_values, mean

_STAKES = (0.05, 0.1, 0.2, 0.4, 0.8)
# By Ville's inequality a fair bet ever reaches 40 times its start with a probability of at most 1/40.
_ENOUGH = 40


class SequentialTest:
    """Decide whether a mean score is above or below a threshold, from as few clusters as possible.

    This is testing by betting (Waudby-Smith and Ramdas 2024), with a mixture of fixed stakes on each side. Add whole
    clusters in a seeded order, not in the order in which they finish.

    Args:
        floor: The threshold, from 0 to 1.

    Attributes:
        units: The number of clusters that the test has used.
        verdict: `"pass"` or `"fail"` once the test has decided, and `None` before.

    Raises:
        InputError: The threshold is outside 0 to 1.
    """

    def __init__(self, floor: float) -> None:
        self.floor = check_values("floor", [floor], 0, 1)[0]
        self.units = 0
        self.verdict: Literal["pass", "fail"] | None = None
        self._above = [1.0] * len(_STAKES)
        self._below = [1.0] * len(_STAKES)

    def add(self, score: float) -> Literal["pass", "fail"] | None:
        """Add one cluster.

        Args:
            score: The cluster's mean score, from 0 to 1.

        Returns:
            The verdict, or `None` if the test needs more clusters. The first verdict never changes.

        Raises:
            InputError: The score is outside 0 to 1.
        """
        check_values("score", [score], 0, 1)
        if self.verdict is None:
            self.units += 1
            self.verdict = self._bet(score)
        return self.verdict

    def _bet(self, score: float) -> Literal["pass", "fail"] | None:
        if self.floor == 0:
            return "pass"
        if self.floor == 1:
            return "fail" if score < 1 else None
        for index, stake in enumerate(_STAKES):
            self._above[index] *= 1 + stake / self.floor * (score - self.floor)
            self._below[index] *= 1 - stake / (1 - self.floor) * (score - self.floor)
        if mean(self._above) >= _ENOUGH:
            return "pass"
        return "fail" if mean(self._below) >= _ENOUGH else None
