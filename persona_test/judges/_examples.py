"""Rates a text by its likeness to a rubric's example sentences."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from persona_test.judges._features import Array, Embed, pieces, sentence_features

# Chosen on five of Europolis's ten groups.
_STRENGTH = 3.0
_SHARPNESS = 4
# What one sentence earns that shows the quality as clearly as most examples do, and the most that any can.
_CLEAR, _MOST = 0.75, 0.9


@dataclass(frozen=True)
class SentenceHead:
    weights: Array
    # The probability that all but a quarter of the examples with the quality reach.
    clear: float

    @classmethod
    def fitted(cls, examples: Mapping[str, bool], embed: Embed) -> "SentenceHead":
        """A logistic regression in which both kinds of example weigh the same."""
        rows, present = _with_bias(sentence_features(list(examples), embed)), np.array(list(examples.values()))
        shares = np.where(present, 1 / present.mean(), 1 / (1 - present.mean())) * _STRENGTH / 2

        def loss(weights: Array) -> tuple[float, Array]:
            logits, penalised = rows @ weights, np.append(weights[:-1], 0)
            value = shares @ (np.logaddexp(0, logits) - present * logits) + penalised @ penalised / 2
            return float(value), rows.T @ (shares * (expit(logits) - present)) + penalised

        weights = minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
        return cls(weights, float(np.quantile(expit(rows[present] @ weights), 0.25)))

    def score(self, text: str, embed: Embed) -> tuple[float, str]:
        """The chance that some sentence shows the quality, and the likeliest one. Saying it twice adds nothing."""
        sentences = list(dict.fromkeys(pieces(text)))
        chances = expit(_with_bias(sentence_features(sentences, embed)) @ self.weights)
        earned = np.minimum(_CLEAR * (chances / self.clear) ** _SHARPNESS, _MOST)
        return float(1 - np.prod(1 - earned)), sentences[int(chances.argmax())]


def _with_bias(rows: Array) -> Array:
    return np.hstack([rows, np.ones((len(rows), 1))])
