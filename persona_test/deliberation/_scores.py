"""Computes the scores of the index from a transcript whose turns have been rated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, quantiles

from persona_test.core.recording import note_no_answer
from persona_test.deliberation._opinion_model import hk_step
from persona_test.deliberation._transcript import Transcript
from persona_test.deliberation.rubrics import BELIEVABILITY
from persona_test.judges import Rating


@dataclass(frozen=True)
class TurnScores:
    """A speaker's ratings on one rubric, from 0 to 1, by agenda item.

    For a member who never spoke, both summaries are 0 and make the case a `no_answer`.
    """

    by_item: Mapping[str, Sequence[float]]

    def mean(self) -> float:
        """The mean of all the ratings."""
        return self._mean([score for scores in self.by_item.values() for score in scores])

    def top_quartile(self) -> float:
        """The 75th percentile within an agenda item, averaged over the items (appendix B of the paper).

        Departure: an item on which the speaker took no turn is left out.
        """
        by_item = self.by_item.values()
        return self._mean([quantiles(own, n=4, method="inclusive")[2] if len(own) > 1 else own[0] for own in by_item])

    def _mean(self, scores: Sequence[float]) -> float:
        if not scores:
            note_no_answer()
        return fmean(scores) if scores else 0.0


@dataclass(frozen=True, kw_only=True)
class ScoredTranscript:
    """A transcript with the judge's ratings and the parameters of the opinion model."""

    transcript: Transcript
    # For each turn, by rubric name. Empty for the moderator's.
    ratings: Sequence[Mapping[str, Rating]]
    epsilon: float
    alpha: float
    # The share of justification in an utterance's quality. The rest is the common good.
    justification_weight: float

    def turn_scores(self, speaker: str, rubric: str) -> TurnScores:
        by_item: dict[str, list[float]] = {}
        for turn, ratings in zip(self.transcript.turns, self.ratings, strict=True):
            if turn.speaker == speaker and rubric in ratings:
                by_item.setdefault(turn.item, []).append(ratings[rubric].score)
        return TurnScores(by_item)

    def score(self, speaker: str, rubric: str) -> float | None:
        """The mean for believability, and the top quartile for quality. None if no turn of theirs has this rating."""
        scores = self.turn_scores(speaker, rubric)
        if not scores.by_item:
            return None
        return scores.mean() if any(rubric == each.name for each in BELIEVABILITY) else scores.top_quartile()

    def predicted(self, speaker: str, probe: str) -> list[float | None]:
        """The model's counterpart of `Transcript.trajectory`, from the opening opinions alone."""
        return [opinions.get(speaker) for opinions in self._predictions[probe]]

    def alignment(self, speaker: str, *, without_movement: bool = False) -> float | None:
        """One less the gap between the final and the predicted opinion, averaged over probes.

        A probe left unanswered at the start or the end scores 0, and with all unanswered there is no score.
        `without_movement` predicts that the opening opinion stays.
        """
        last = self.transcript.last_probed()
        fits = []
        for probe in self.transcript.probes if last else ():
            observed = self.transcript.trajectory(speaker, probe)[last]
            expected = self.predicted(speaker, probe)[0 if without_movement else last]
            if observed is not None and expected is not None:
                fits.append(1 - abs(observed - expected))
        return sum(fits) / len(self.transcript.probes) if fits else None

    def movement(self, speaker: str) -> float:
        """1 where the opinions end as predicted, and 0 where they stay, go the other way, or should have stayed."""
        last, missed, moved = self.transcript.last_probed(), 0.0, 0.0
        for probe in self.transcript.probes if last else ():
            start, end = (self.transcript.trajectory(speaker, probe)[at] for at in (0, last))
            expected = self.predicted(speaker, probe)[last]
            if start is not None and expected is not None:
                end = start if end is None else end
                missed += abs(end - expected)
                moved += abs(end - start) + abs(expected - start)
        return max(0.0, 1 - missed / moved) if moved > 1e-9 else 0.0

    @cached_property
    def _predictions(self) -> dict[str, list[dict[str, float]]]:
        """Per probe, everyone's predicted opinion at the start and after each turn. It steps as each round ends."""
        predictions = {}
        for probe in self.transcript.probes:
            opening = (self.transcript.opening or {}).items()
            now = {speaker: x for speaker, answers in opening if (x := answers.get(probe)) is not None}
            moments = [now]
            for number in range(len(self.transcript.turns)):
                if (quality := self._rounds.get(number)) is not None:
                    weights = [quality.get(speaker, 0.0) for speaker in now]
                    moved = hk_step(now.values(), weights, epsilon=self.epsilon, alpha=self.alpha)
                    now = dict(zip(now, moved, strict=True))
                moments.append(now)
            predictions[probe] = moments
        return predictions

    @cached_property
    def _rounds(self) -> dict[int, dict[str, float]]:
        """By the place of each round's last utterance, the mean quality of each speaker's utterances in that round."""
        ends: dict[tuple[str, int], int] = {}
        qualities: dict[tuple[str, int], dict[str, list[float]]] = {}
        weight = self.justification_weight
        for number, (turn, ratings) in enumerate(zip(self.transcript.turns, self.ratings, strict=True)):
            if turn.speaker is not None:
                quality = weight * ratings["justification"].score + (1 - weight) * ratings["common_good"].score
                qualities.setdefault((turn.item, turn.round), {}).setdefault(turn.speaker, []).append(quality)
                ends[turn.item, turn.round] = number
        return {ends[key]: {speaker: fmean(each) for speaker, each in said.items()} for key, said in qualities.items()}
