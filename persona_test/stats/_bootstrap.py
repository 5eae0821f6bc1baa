"""Bootstrap resampling of whole clusters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from persona_test.core.seeding import seeded

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray

    Array = NDArray[Any]

RESAMPLES = 1000


def generator(*parts: object) -> Generator:
    import numpy as np

    return np.random.default_rng(seeded(*parts).getrandbits(64))


def numbered(labels: Iterable[Hashable]) -> list[int]:
    """Each label's number, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def draw_counts(random: Generator, units: int, resamples: int) -> Array:
    """How often each cluster (a column) is drawn in each resample (a row)."""
    import numpy as np

    drawn = random.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=resamples * units).reshape(resamples, units).astype(float)
