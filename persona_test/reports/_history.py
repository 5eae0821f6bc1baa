"""Each check's scores over earlier releases."""

from collections.abc import Sequence
from pathlib import Path

from persona_test import stats
from persona_test.reports._wording import label_of
from persona_test.runs import SavedCheck, Summary, checks_of, load_baseline, load_record

# A score with its 95% interval, by a check's label.
_Scores = dict[str, Sequence[float | None]]
# A chart's data, by a check's label.
History = dict[str, dict[str, object]]


def load_history(paths: Sequence[Path], latest: Summary) -> History:
    if not paths:
        return {}
    releases = [*map(_scores_in, paths), _of_summary(latest)]
    labels = [*(path.name if _is_unique(path, paths) else str(path) for path in paths), "this run"]
    checks = dict.fromkeys(label for release in reversed(releases) for label in release)
    return {check: {"labels": labels, "scores": [release.get(check) for release in releases]} for check in checks}


def _is_unique(path: Path, paths: Sequence[Path]) -> bool:
    return sum(other.name == path.name for other in paths) == 1


def _scores_in(path: Path) -> _Scores:
    if path.is_dir() or path.name == "summary.json":
        return _of_summary(load_record(path).summary)
    return {saved.label: _of_saved(saved) for saved in load_baseline(path).checks if saved.scores}


def _of_summary(summary: Summary) -> _Scores:
    """Of the first model, where it has several."""
    scored = [check for check in reversed(checks_of(summary)) if check["score"] is not None]
    return dict(reversed({label_of(check): (check["score"], check["low"], check["high"]) for check in scored}.items()))


def _of_saved(saved: SavedCheck) -> Sequence[float]:
    personas, scores = [persona for persona, _, _ in saved.scores], list(saved.scores.values())
    return stats.mean_interval(scores, personas) if len(set(personas)) > 1 else stats.case_interval(scores)
