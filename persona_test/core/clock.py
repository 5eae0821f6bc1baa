"""The clock for time limits and waits."""

import time
from collections.abc import Callable


def now(_monotonic: Callable[[], float] = time.monotonic) -> float:
    """Seconds on a monotonic clock. freezegun replaces every module's name for it, but cannot reach a default."""
    return _monotonic()
