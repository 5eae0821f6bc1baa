"""Dotted names rolled up: a parent is the unweighted mean of its children."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from persona_test.core.results import OUTCOMES
from persona_test.runs._gate import worst

Entry = Mapping[str, Any]


def roll_up(checks: Sequence[Entry]) -> list[dict[str, Any]]:
    by_model: dict[str | None, list[Entry]] = defaultdict(list)
    for check in checks:
        by_model[check["model"]].append(check)
    rollups = []
    for model, entries in by_model.items():
        names = {entry["name"] for entry in entries}
        parents = {name[:end] for name in names for end, letter in enumerate(name) if letter == "."}
        for parent in sorted(parents - names):
            rollups.append({"name": parent, "model": model, "rollup": True} | _node(parent, entries))
    return rollups


def _node(name: str, entries: Sequence[Entry]) -> dict[str, Any]:
    own = [entry for entry in entries if entry["name"] == name]
    below = [entry["name"].removeprefix(f"{name}.") for entry in entries if entry["name"].startswith(f"{name}.")]
    children = [_node(f"{name}.{part}", entries) for part in sorted({rest.partition(".")[0] for rest in below})]
    return _mean([_mean(own), *children] if own else children)


def _mean(entries: Sequence[Entry]) -> dict[str, Any]:
    """Averaging the bounds treats the children as fully correlated, which errs wide.

    A child without a score leaves its parent without one: a mean of the rest could flatter.
    """
    scored = all(entry["score"] is not None for entry in entries)
    means = {key: fmean(entry[key] for entry in entries) if scored else None for key in ("score", "low", "high")}
    counts = {outcome: sum(entry["counts"][outcome] for entry in entries) for outcome in OUTCOMES}
    return means | {"verdict": worst(entry["verdict"] for entry in entries), "counts": counts}
