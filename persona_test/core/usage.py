"""Counts of calls, tokens and cost."""

from collections.abc import Iterable
from typing import TypedDict


class Usage(TypedDict):
    # Calls that reached a model, and calls that the cache answered.
    made: int
    cached: int
    input_tokens: int
    output_tokens: int
    # US dollars. None if a price is unknown.
    cost: float | None
    # When the oldest reply that was replayed was made, in Unix time.
    oldest_cached: float | None
    # Default settings that a model refused.
    dropped_settings: list[str]


def total_usage(parts: Iterable[Usage | None]) -> Usage:
    usages = [usage for usage in parts if usage]
    costs = [usage["cost"] for usage in usages if usage["cost"] is not None]
    return Usage(
        made=sum(usage["made"] for usage in usages),
        cached=sum(usage["cached"] for usage in usages),
        input_tokens=sum(usage["input_tokens"] for usage in usages),
        output_tokens=sum(usage["output_tokens"] for usage in usages),
        cost=float(sum(costs)) if len(costs) == len(usages) else None,
        oldest_cached=min((usage["oldest_cached"] for usage in usages if usage["oldest_cached"]), default=None),
        dropped_settings=sorted({name for usage in usages for name in usage["dropped_settings"]}),
    )


def usage_between(start: Usage, end: Usage) -> Usage:
    usage = end.copy()
    for name in ("made", "cached", "input_tokens", "output_tokens"):
        usage[name] -= start[name]
    usage["cost"] = None if end["cost"] is None or start["cost"] is None else end["cost"] - start["cost"]
    return usage if usage["made"] else usage | {"cost": 0.0}
