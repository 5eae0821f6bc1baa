"""Arithmetic on the counts of calls, tokens and cost that model pools report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

Usage = Mapping[str, Any]

_COUNTS = ("made", "cached", "input_tokens", "output_tokens")


def total_usage(parts: Iterable[Usage | None]) -> dict[str, Any]:
    usages = [usage for usage in parts if usage]
    costs = [usage["cost"] for usage in usages]
    return {name: sum(usage[name] for usage in usages) for name in _COUNTS} | {
        "cost": None if None in costs else float(sum(costs)),
        "oldest_cached": min((usage["oldest_cached"] for usage in usages if usage["oldest_cached"]), default=None),
        "dropped_settings": sorted({name for usage in usages for name in usage["dropped_settings"]}),
    }


def usage_between(start: Usage, end: Usage) -> dict[str, Any]:
    counts = {name: end[name] - start[name] for name in _COUNTS}
    cost = None if end["cost"] is None or start["cost"] is None else end["cost"] - start["cost"]
    return {**end, **counts, "cost": cost if counts["made"] else 0.0}
