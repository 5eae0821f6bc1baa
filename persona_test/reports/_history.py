"""Each check's scores over earlier releases."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from persona_test import stats
from persona_test.reports._wording import decimal, label_of, signed
from persona_test.runs import SavedCheck, Summary, checks_of, load_baseline, load_record

# A score with its 95% interval, by a check's label.
_Scores = dict[str, Sequence[float]]


class Trend(NamedTuple):
    """One check over the releases."""

    check: str
    releases: list[str]
    # None where a release lacks the check.
    scores: list[Sequence[float] | None]

    @property
    def change(self) -> float:
        known = [score[0] for score in self.scores if score]
        return round(known[-1] - known[0], 3)

    def sentence(self) -> str:
        known = [(name, score) for name, score in zip(self.releases, self.scores, strict=True) if score]
        (start, first), (end, last) = known[0], known[-1]
        if len(known) == 1:
            return f"Only {start} has a score, {decimal(first[0])}, so there is no trend."
        if len({decimal(score[0]) for _, score in known}) == 1:
            return f"It stayed at {decimal(first[0])} from {start} to {end}."
        verb = "fell" if self.change < 0 else "rose" if self.change else "came back"
        text = f"It {verb} from {decimal(first[0])} in {start} to {decimal(last[0])} in {end} ({signed(self.change)})."
        if len(known) > 2:
            text += f" The last step was {signed(last[0] - known[-2][1][0])}."
        overlap = self.change and max(first[1], last[1]) <= min(first[2], last[2])
        return text + " The first and last intervals overlap, so this may be chance." * bool(overlap)


def load_history(paths: Sequence[Path], latest: Summary) -> list[Trend]:
    """A trend for each check in these records or baselines and in `latest`, the largest fall first."""
    if not paths:
        return []
    releases = [*map(_scores_in, paths), _of_summary(latest)]
    names = [*(path.name if _is_unique(path, paths) else str(path) for path in paths), "this run"]
    checks = dict.fromkeys(label for release in reversed(releases) for label in release)
    trends = [Trend(check, names, [release.get(check) for release in releases]) for check in checks]
    return sorted(trends, key=lambda trend: trend.change)


def _is_unique(path: Path, paths: Sequence[Path]) -> bool:
    return sum(other.name == path.name for other in paths) == 1


def _scores_in(path: Path) -> _Scores:
    if path.is_dir() or path.name == "summary.json":
        return _of_summary(load_record(path).summary)
    return {saved.label: _of_saved(saved) for saved in load_baseline(path).checks if saved.scores}


def _of_summary(summary: Summary) -> _Scores:
    """Of the first model, where it has several."""
    scores: _Scores = {}
    for check in checks_of(summary):
        if check["score"] is not None:
            scores.setdefault(label_of(check), (check["score"], check["low"] or 0.0, check["high"] or 0.0))
    return scores


def _of_saved(saved: SavedCheck) -> Sequence[float]:
    personas, scores = [persona for persona, _, _ in saved.scores], list(saved.scores.values())
    return stats.mean_interval(scores, personas) if len(set(personas)) > 1 else stats.case_interval(scores)
