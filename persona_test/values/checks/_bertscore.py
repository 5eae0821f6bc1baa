"""BERTScore between all pairs of texts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pairwise_f1(tokens: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """The F1 of each pair, from each text's unit token vectors, whose first and last are its start and end tokens.

    Zhang et al. (2019), with no IDF weights and no rescaling. As in the bert-score package, the start and end tokens
    can be matched but count for nothing themselves.
    """
    stacked = np.concatenate(tokens)
    starts = np.cumsum([0, *map(len, tokens[:-1])])
    precision = np.zeros((len(tokens), len(tokens)))
    for row, own in enumerate(tokens):
        if len(own) > 2:
            precision[row] = np.maximum.reduceat(own[1:-1] @ stacked.T, starts, axis=1).mean(axis=0)
    precision = precision.clip(0, 1)
    total = precision + precision.T
    return np.divide(2 * precision * precision.T, total, out=np.zeros_like(total), where=total > 0)
