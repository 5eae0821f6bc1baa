"""What one member said in a discussion, and how it was rated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, quantiles

from persona_test.agents import Cast
from persona_test.core.recording import note_no_answer
from persona_test.deliberation._discussion import Seat
from persona_test.deliberation._simulation import simulate
from persona_test.deliberation._transcript import Transcript


@dataclass(frozen=True)
class Contribution:
    seat: Seat
    transcript: Transcript
    cast: Cast = field(repr=False)

    @property
    def texts(self) -> list[str]:
        return [turn.text for turn in self.transcript.turns if turn.speaker == self.seat.persona.id]


def take_part(seat: Seat, cast: Cast) -> Contribution:
    """Holds the seat's discussion, once for all its seats and checks. A transcript is taken as it is."""
    source = seat.discussion
    return Contribution(seat, source if isinstance(source, Transcript) else simulate(source, cast), cast)


@dataclass(frozen=True)
class TurnScores:
    """A speaker's ratings on one rubric, from 0 to 1, by agenda item. One who never spoke gave no answer."""

    by_item: Mapping[str, Sequence[float]]

    def mean(self) -> float:
        return self._mean([score for scores in self.by_item.values() for score in scores])

    def top_quartile(self) -> float:
        """The 75th percentile within an agenda item, averaged over the items (appendix B of the paper).

        Departure: an item on which the speaker never had the floor is left out.
        """
        by_item = self.by_item.values()
        return self._mean([quantiles(own, n=4, method="inclusive")[2] if len(own) > 1 else own[0] for own in by_item])

    def _mean(self, scores: Sequence[float]) -> float:
        if not scores:
            note_no_answer()
        return fmean(scores) if scores else 0.0
