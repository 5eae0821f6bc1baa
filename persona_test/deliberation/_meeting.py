"""The scores of one meeting and of each of its speakers, with intervals from resampling their turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.seeding import seeded
from persona_test.deliberation._scores import ScoredTranscript
from persona_test.deliberation.rubrics import BELIEVABILITY, QUALITY, RUBRICS
from persona_test.stats import Interval, mean_interval

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    # Two rows with a score for each resample: one for the lower bound, and one for the upper.
    Draws = NDArray[np.float64]

TOTAL = "total"
OPINION_MEASURES = ("hk_alignment", "no_movement")
MEASURES = (*(rubric.name for rubric in RUBRICS), TOTAL, *OPINION_MEASURES)
MEETING_METHOD = (
    "Scores run from 0 to 1. A speaker's score is the mean rating for consistency and plausibility, and the 75th "
    "percentile within an agenda item for the six quality rubrics. The total is the mean of those six, and a meeting's "
    "score is the mean over its speakers. Their 95% intervals are percentile bootstrap intervals that hold for these "
    "speakers: each speaker's turns are resampled together with one worst or one best possible turn. An opinion "
    "measure has a 95% Korn–Graubard interval over the speakers."
)
_RESAMPLES = 2000


@dataclass(frozen=True, kw_only=True)
class MeetingScores:
    scored: ScoredTranscript
    # By the speaker's id and the measure. None where the speaker has no such score.
    speakers: Mapping[str, Mapping[str, float | None]]
    # By the speaker's id and the measure, for the rubrics and the total.
    bounds: Mapping[str, Mapping[str, tuple[float, float]]]
    # By the measure, for those that any speaker has.
    means: Mapping[str, Interval]

    def scores(self, measure: str) -> dict[str, float]:
        """By the id of each speaker that has one."""
        return _known(self.speakers, measure)


def score_meeting(scored: ScoredTranscript, *, seed: int) -> MeetingScores:
    import numpy as np

    speakers = {speaker: _scores_of(scored, speaker) for speaker in scored.transcript.names}
    draws = {speaker: _resample(scored, speaker, seed) for speaker in speakers}
    means = {}
    for measure in MEASURES:
        if not (scores := _known(speakers, measure)):
            continue
        if measure in OPINION_MEASURES:
            means[measure] = mean_interval(list(scores.values()), list(scores))
        else:
            together = np.mean([draws[speaker][measure] for speaker in scores], axis=0)
            means[measure] = Interval(fmean(scores.values()), *_bounds(together))
    bounds = {speaker: {measure: _bounds(own[measure]) for measure in own} for speaker, own in draws.items()}
    return MeetingScores(scored=scored, speakers=speakers, bounds=bounds, means=means)


def _known(speakers: Mapping[str, Mapping[str, float | None]], measure: str) -> dict[str, float]:
    return {speaker: score for speaker, own in speakers.items() if (score := own[measure]) is not None}


def _scores_of(scored: ScoredTranscript, speaker: str) -> dict[str, float | None]:
    scores = {rubric.name: scored.score(speaker, rubric.name) for rubric in RUBRICS}
    quality = [score for rubric in QUALITY if (score := scores[rubric.name]) is not None]
    return scores | {
        TOTAL: fmean(quality) if quality else None,
        "hk_alignment": scored.alignment(speaker),
        "no_movement": scored.alignment(speaker, without_movement=True),
    }


def _resample(scored: ScoredTranscript, speaker: str, seed: int) -> dict[str, Draws]:
    import numpy as np

    def drawn(ratings: Sequence[float], item: str | None) -> NDArray[np.float64]:
        """All rubrics draw the same turns. The extra turn keeps a few equal ratings from looking certain."""
        random = np.random.default_rng(seeded(seed, "turns", speaker, item).getrandbits(64))
        turns = random.integers(len(ratings) + 1, size=(_RESAMPLES, len(ratings)))
        return np.array([[*ratings, 0.0], [*ratings, 1.0]])[:, turns]

    draws = {}
    for rubric in RUBRICS:
        if not (by_item := scored.turn_scores(speaker, rubric.name).by_item):
            continue
        if rubric in BELIEVABILITY:
            draws[rubric.name] = drawn([score for own in by_item.values() for score in own], None).mean(axis=-1)
        else:
            quartiles = [np.quantile(drawn(own, item), 0.75, axis=-1) for item, own in by_item.items()]
            draws[rubric.name] = np.mean(quartiles, axis=0)
    if draws:
        draws[TOTAL] = np.mean([draws[rubric.name] for rubric in QUALITY], axis=0)
    return draws


def _bounds(draws: Draws) -> tuple[float, float]:
    import numpy as np

    return float(np.quantile(draws[0], 0.025)), float(np.quantile(draws[1], 0.975))
