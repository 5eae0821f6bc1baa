"""Dotted names rolled up: a parent is the unweighted mean of its children."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from persona_test.core.results import OUTCOMES
from persona_test.runs._entry import worst
from persona_test.runs._schema import CheckEntry, RollupEntry

# A score with its bounds, or None.
_Scores = tuple[float, ...] | None


def roll_up(checks: Sequence[CheckEntry]) -> list[RollupEntry]:
    by_model: dict[str | None, list[CheckEntry]] = defaultdict(list)
    for check in checks:
        by_model[check["model"]].append(check)
    rollups = []
    for entries in by_model.values():
        names = {entry["name"] for entry in entries}
        parents = {name[:end] for name in names for end, letter in enumerate(name) if letter == "."}
        rollups += [_rollup(parent, entries) for parent in sorted(parents - names)]
    return rollups


def _rollup(name: str, entries: Sequence[CheckEntry]) -> RollupEntry:
    below = [entry for entry in entries if entry["name"].startswith(f"{name}.")]
    trusted = [entry for entry in below if entry["trust"] != "failed"]
    score, low, high = _node(name, trusted) or (None, None, None)
    return RollupEntry(
        name=name,
        model=below[0]["model"],
        rollup=True,
        score=score,
        low=low,
        high=high,
        verdict=worst(entry["verdict"] for entry in below),
        counts={outcome: sum(entry["counts"][outcome] for entry in below) for outcome in OUTCOMES},
        left_out=[entry["name"] for entry in below if entry["trust"] == "failed"],
    )


def _node(name: str, entries: Sequence[CheckEntry]) -> _Scores:
    own = [_scores(entry) for entry in entries if entry["name"] == name]
    below = [entry["name"].removeprefix(f"{name}.") for entry in entries if entry["name"].startswith(f"{name}.")]
    children = [_node(f"{name}.{part}", entries) for part in sorted({rest.partition(".")[0] for rest in below})]
    return _mean([_mean(own), *children] if own else children)


def _scores(entry: CheckEntry) -> _Scores:
    return None if entry["score"] is None else (entry["score"], entry["low"] or 0.0, entry["high"] or 0.0)


def _mean(children: Sequence[_Scores]) -> _Scores:
    """Averaging the bounds treats the children as fully correlated, which errs wide.

    A child that was not measured leaves its parent without a score: a mean of the rest could flatter.
    """
    scored = [child for child in children if child]
    return tuple(map(fmean, zip(*scored, strict=True))) if scored and len(scored) == len(children) else None
