"""The statistical rules for a regression."""

from scipy.special import comb


def vital_sign_jumped(*, before: tuple[int, int], now: tuple[int, int], checks: int) -> bool:
    """Whether a sign is much commoner than before. Each pair is (cases with the sign, all cases)."""
    (old, old_total), (new, total) = before, now
    if not old and new == total > 1:
        return True
    tail = sum(comb(total, k, exact=True) * comb(old_total, old + new - k, exact=True) for k in range(new, total + 1))
    return tail / comb(total + old_total, old + new, exact=True) < 0.005 / checks
