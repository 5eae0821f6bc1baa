"""Sign tests that find a broken persona, question or cast, which a test of the population's mean can miss.

Each takes one change per case: the new score minus the old score.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from persona_test.stats._quantiles import binomial_tail, t_quantile
from persona_test.stats._samples import Units, by_unit, check_lengths, mean, variance_of_mean

# How a run's 5% false alarm rate is divided. Each level but the last is shared by all its checks. They add up to more,
# because a rule that also needs a large drop spends a small part of its level.
POPULATION_ALPHA = 0.04
CAST_ALPHA = 0.005
PERSONA_ALPHA = 0.005
_QUESTION_ALPHA = 0.01
_RUN_ALPHA = 0.002

CLEAR_DROP = 0.15
COLLAPSE = 0.5
NEARLY_ALL = 0.7
# Two samples of one case fall by more than a half at most this often, whatever their distribution.
_MOST_CHURN = 0.25
_FEWEST_FOR_A_PERSONA = 3
_FEWEST_REPEATS = 3
# One lucky repeat of three is chance.
_OVER_A_THIRD = 0.35
ROUNDING = 1e-9


class Collapse(NamedTuple):
    kind: Literal["cast", "persona", "question"]
    # The persona's or question's label. None for the cast.
    label: Hashable


def collapses(changes: Sequence[float], personas: Units, questions: Units, *, checks: int = 1) -> list[Collapse]:
    """What broke in one of `checks` checks."""
    check_lengths(changes=changes, personas=personas, questions=questions)
    flips = _flips(changes)

    def by_churn(group: Sequence[float]) -> float:
        """The chance that so many of these cases fall, at the rate at which the check's other cases do."""
        churn = (flips - _flips(group) + 1) / (len(changes) - len(group) + 2) / 2
        return binomial_tail(_falls(group), len(group), min(churn, _MOST_CHURN))

    found = []
    by_persona, by_question = by_unit(changes, personas), by_unit(changes, questions)
    alpha = PERSONA_ALPHA / checks
    for label, group in by_persona.items():
        if _dropped(group, NEARLY_ALL):
            beyond_churn = _falls(group) >= _FEWEST_FOR_A_PERSONA and by_churn(group) < alpha / len(by_persona)
            broke = beyond_churn or sign_test(group) < alpha
        else:
            broke = _dropped(group, COLLAPSE) and sign_test(group) < alpha / len(by_persona)
        if broke:
            found.append(Collapse("persona", label))
    for label, group in by_question.items():
        if _dropped(group, COLLAPSE) and by_churn(group) < _QUESTION_ALPHA / (checks * len(by_question)):
            found.append(Collapse("question", label))
    if _dropped(changes, CLEAR_DROP) and sign_test(changes) < CAST_ALPHA / checks:
        found.append(Collapse("cast", None))
    return found


def may_have_collapsed(before: float, repeats: Sequence[float]) -> bool:
    """Whether one case fell so far that it must not go green, though no test can show it.

    A score near a half cannot fall by more than that, so it is also compared with its own size.
    """
    drop = before - mean(repeats)
    all_halved = len(repeats) >= _FEWEST_REPEATS and max(repeats) < before / 2
    return drop > COLLAPSE or (all_halved and drop > _OVER_A_THIRD)


def dropped_together(of_checks: Sequence[float], of_cases: Sequence[float], *, tests: int = 1) -> bool:
    """Whether a run got worse as a whole, from each check's mean change and each independent case's change."""
    alpha = _RUN_ALPHA / tests
    if len(of_checks) < 2 or sign_test(of_cases) >= alpha:
        return False
    error = math.sqrt(variance_of_mean(of_checks))
    return _dropped(of_checks, CLEAR_DROP) or mean(of_checks) + t_quantile(1 - alpha, len(of_checks) - 1) * error < 0


def sign_test(changes: Sequence[float]) -> float:
    """The exact chance of at least so many drops among the cases that changed, if a gain were as likely."""
    drops, gains = sum(change < -ROUNDING for change in changes), sum(change > ROUNDING for change in changes)
    return binomial_tail(drops, drops + gains, 0.5)


def _dropped(changes: Sequence[float], size: float) -> bool:
    return mean(changes) <= ROUNDING - size


def _falls(changes: Sequence[float]) -> int:
    return sum(change <= ROUNDING - COLLAPSE for change in changes)


def _flips(changes: Sequence[float]) -> int:
    return sum(abs(change) >= COLLAPSE - ROUNDING for change in changes)
