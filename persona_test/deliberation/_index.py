"""The LLM-Deliberation Quality Index: from a seat in a discussion to its scores."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from persona_test.agents import Cast
from persona_test.core.errors import InputError, Skip
from persona_test.core.recording import note, note_no_answer, note_turn, side_work, together
from persona_test.core.seeding import digest
from persona_test.deliberation._discussion import Seat
from persona_test.deliberation._europolis import load_europolis
from persona_test.deliberation._opinion_model import ALPHA, EPSILON, check_parameters
from persona_test.deliberation._scores import ScoredTranscript, TurnScores
from persona_test.deliberation._simulation import Contribution, take_part
from persona_test.deliberation._transcript import Transcript, Turn, display_names
from persona_test.deliberation._transcript_files import load_transcripts
from persona_test.deliberation._turn_analyses import OWN_PEOPLE, NotedTurn
from persona_test.deliberation.rubrics import BELIEVABILITY, QUALITY, RUBRICS
from persona_test.judges import Judge, Rating, Rubric
from persona_test.replies.substance import is_copy, is_loop, is_word_salad

_TURNS_AT_ONCE = 4


class QualityIndex:
    """Scores discussions with one judge.

    Args:
        judge: Rates each turn.
        rubrics: Rubrics that replace the built-in ones of the same name, or add to them.
        epsilon: The opinion model's confidence bound: how near another opinion must be to count.
        alpha: The fraction of the way that the model moves an opinion in one round.
        justification_weight: The weight of justification in a turn's quality. The common good has the rest.
        europolis: The path of the Europolis table. The judge then rates its turns too, for `LikePeople`.
        people: Your own human discussions as the standard, in place of Europolis: a path that `load_transcripts`
            reads, or its result. `LikePeople` then compares with their turns, and `OpinionChange` with their opinions
            if they have any.

    Raises:
        InputError: If a number is out of range, a file cannot be read, both standards are given, or a transcript in
            `people` was simulated.
    """

    def __init__(
        self,
        judge: Judge,
        *,
        rubrics: Iterable[Rubric] = (),
        epsilon: float = EPSILON,
        alpha: float = ALPHA,
        justification_weight: float = 0.5,
        europolis: str | Path | None = None,
        people: str | Path | Iterable[Transcript] | None = None,
    ) -> None:
        check_parameters(epsilon, alpha)
        if not 0 <= justification_weight <= 1:
            raise InputError(f"justification_weight is {justification_weight!r}. Give a number from 0 to 1.")
        if europolis is not None and people is not None:
            raise InputError("Give either `europolis` or `people` as the human standard, not both.")
        self._people = () if people is None else _human_transcripts(people)
        self._judge = judge
        self._rubrics = {rubric.name: rubric for rubric in (*RUBRICS, *rubrics)}
        self._model = {"epsilon": epsilon, "alpha": alpha, "justification_weight": justification_weight}
        self._europolis = None if europolis is None else load_europolis(europolis)
        self._fingerprints = tuple(map(judge.fingerprint, self._rubrics.values()))
        self._europolis_path = europolis
        self._people_digest = digest([(one.speakers, one.turns) for one in self._people])

    def rate(self, transcript: Transcript) -> ScoredTranscript:
        """Rate every turn on every rubric. A speaker without a profile gets no rating for consistency.

        Args:
            transcript: The discussion.

        Returns:
            The rated transcript. Its `score(speaker, rubric)` is the paper's summary of one speaker's ratings.
        """
        profiles = {one.id: one.profile and f"{one.name}. {one.profile}" for one in transcript.speakers}

        def rate(turn: Turn) -> dict[str, Rating]:
            if turn.speaker is None:
                return {}
            context = profiles[turn.speaker]
            rubrics = [rubric for rubric in self._rubrics.values() if context or rubric.name != "consistency"]
            if reason := _why_empty(turn, transcript):
                return {rubric.name: Rating(score=0.0, value=rubric.low, reason=reason) for rubric in rubrics}
            return self._rate(turn.text, rubrics, context)

        ratings = together(rate, transcript.turns, most=_TURNS_AT_ONCE)
        return ScoredTranscript(transcript=transcript, ratings=ratings, **self._model)

    def rate_turns(self, said: Contribution, rubric: str | Rubric) -> TurnScores:
        """Rate one member's turns on one rubric, and keep the ratings with the running case.

        Args:
            said: What `take_part` returned.
            rubric: A `Rubric`, or the name of one of this index's rubrics.

        Returns:
            The ratings, from 0 to 1. Summarize them with `.mean()` or `.top_quartile()`.

        Raises:
            InputError: If no rubric has that name.
            Skip: If the rubric is consistency and the member has no profile.
        """
        if isinstance(rubric, Rubric) and rubric not in (*RUBRICS, *self._rubrics.values()):
            other = copy.copy(self)
            other._rubrics = {**self._rubrics, rubric.name: rubric}
            return other.rate_turns(said, rubric.name)
        name, seat = rubric if isinstance(rubric, str) else rubric.name, said.seat
        if name not in self._rubrics:
            raise InputError(f"There is no rubric {name!r}. Choose from {', '.join(self._rubrics)}.")
        if name == "consistency" and not seat.persona.profile:
            raise Skip(f"{seat.persona.name} has no profile to be consistent with.")
        scored = self._scored(said)
        note(rubric=name)
        self._note_seat(seat, scored, name)
        if self._europolis and any(name == quality.name for quality in QUALITY):
            people = said.cast.once(("europolis", self._europolis_path, self._judging), self._rate_europolis)
            note(people=people[name])
        elif self._people:
            people = said.cast.once(("people", self._people_digest, self._judging), self._rate_people)
            note(people=people[name], people_source=OWN_PEOPLE)
        return scored.turn_scores(seat.persona.id, name)

    def score(self, rubric: str, seat: Seat, cast: Cast) -> float:
        """Run the discussion, rate the member's turns and summarize them as the paper does.

        Args:
            rubric: The name of a rubric.
            seat: The case.
            cast: The `cast` fixture.

        Returns:
            The mean rating for believability, or the top quartile for quality, from 0 to 1.

        Raises:
            InputError: If no rubric has that name.
            Skip: If the rubric is consistency and the member has no profile.
        """
        scores = self.rate_turns(take_part(seat, cast), rubric)
        return scores.mean() if any(rubric == each.name for each in BELIEVABILITY) else scores.top_quartile()

    def movement(self, said: Contribution) -> float:
        """Measure how much of a member's opinion change the Hegselmann–Krause model predicts.

        Args:
            said: What `take_part` returned.

        Returns:
            1 if the opinions end where the model predicts, and 0 if they never move or move the other way.

        Raises:
            Skip: If a transcript has no opinions from before and after.
        """
        self.alignment(said.seat, said.cast)
        return self._scored(said).movement(said.seat.persona.id)

    def alignment(self, seat: Seat, cast: Cast) -> float:
        """Compute the paper's alignment. An agent that never moves beats real people on it, so prefer `movement`.

        Args:
            seat: The case.
            cast: The `cast` fixture.

        Returns:
            1 minus the mean gap between the final and the predicted opinions.

        Raises:
            Skip: If a transcript has no opinions from before and after.
        """
        if isinstance(seat.discussion, Transcript) and not (seat.discussion.probes and seat.discussion.last_probed()):
            raise Skip(f"{seat.unit} records no opinions before and after.")
        scored = self._scored(take_part(seat, cast))
        transcript, speaker = scored.transcript, seat.persona.id
        self._note_seat(seat, scored, None)
        for name in ("justification", "common_good"):
            self._judge.note_credentials(self._rubrics[name])
        paths = {
            probe: {
                "observed": _rounded(transcript.trajectory(speaker, probe)),
                "predicted": _rounded(scored.predicted(speaker, probe)),
            }
            for probe in transcript.probes
        }
        note(
            trajectories=paths,
            last_probed=transcript.last_probed(),
            alignment=scored.alignment(speaker) or 0.0,
            no_movement=scored.alignment(speaker, without_movement=True) or 0.0,
            hk={**self._model, "steps": len({(turn.item, turn.round) for turn in transcript.turns if turn.speaker})},
        )
        if moves := _moves_by_speaker(self._people):
            note(people_moves=moves)
        return _or_no_answer(scored.alignment(speaker))

    @property
    def _judging(self) -> tuple[object, ...]:
        return self._judge.name, self._judge.model.name, *self._rubrics.values()

    def _scored(self, said: Contribution) -> ScoredTranscript:
        key = ("scored", said.transcript, self._judging, self._fingerprints, *self._model.values())
        return said.cast.once(key, lambda: self.rate(said.transcript))

    def _rate(self, text: str, rubrics: Sequence[Rubric], context: str = "") -> dict[str, Rating]:
        # Each case notes the ratings that it uses, so the judge's own notes are not kept.
        with side_work(samples=()):
            ratings = self._judge.rate_all(text, rubrics, context=context)
        return {rubric.name: given for rubric, given in zip(rubrics, ratings, strict=True)}

    def _rate_people(self) -> dict[str, dict[str, list[float]]]:
        """By rubric and speaker, the scores of the user's human turns, which are rated exactly as the agents' are."""
        scores: dict[str, dict[str, list[float]]] = {name: {} for name in self._rubrics}
        for number, transcript in enumerate(self._people, 1):
            for turn, ratings in zip(transcript.turns, self.rate(transcript).ratings, strict=True):
                place = [speaker.id for speaker in transcript.speakers].index(turn.speaker) if turn.speaker else 0
                for name, given in ratings.items():
                    scores[name].setdefault(_anonymous(number, place), []).append(round(given.score, 4))
        return scores

    def _rate_europolis(self) -> dict[str, dict[str, list[float]]]:
        """By rubric and speaker, the scores of Europolis's turns."""
        assert self._europolis is not None
        rubrics = [self._rubrics[rubric.name] for rubric in QUALITY]
        scores: dict[str, dict[str, list[float]]] = {rubric.name: {} for rubric in rubrics}
        texts = list(dict.fromkeys(self._europolis.texts))
        rated = dict(
            zip(texts, together(lambda text: self._rate(text, rubrics), texts, most=_TURNS_AT_ONCE), strict=True)
        )
        # Ten groups are too few for any sample to be shown similar to them, so the 150 speakers are the clusters.
        for speaker, text in zip(self._europolis.units or (), self._europolis.texts, strict=True):
            for name, given in rated[text].items():
                scores[name].setdefault(speaker, []).append(round(given.score, 3))
        return scores

    def _note_seat(self, seat: Seat, scored: ScoredTranscript, rubric: str | None) -> None:
        transcript = scored.transcript
        turns, moderator = [], []
        for number, (turn, ratings) in enumerate(zip(transcript.turns, scored.ratings, strict=True), 1):
            entry = NotedTurn(number=number, item=turn.item, text=turn.text)
            if turn.speaker is None:
                moderator.append(entry)
            elif turn.speaker == seat.persona.id:
                entry["scores"] = {name: round(given.score, 4) for name, given in ratings.items()}
                turns.append(entry)
                asked = [{"role": "user", "content": f"Turn {number} of {transcript.label}. {turn.item}"}]
                note_turn(asked, turn.text)
                if rubric:
                    self._judge.note_rating(turn.text, self._rubrics[rubric], ratings[rubric], seat.persona.profile)
        name = display_names(transcript.speakers)[seat.persona.id]
        note(speaker=name, turns=turns, discussion_turns=len(transcript.turns))
        if seat.arm:
            note(arm=seat.arm)
        if moderator:
            note(moderator=moderator)
        if transcript.shortened_prompts:
            note(shortened_prompts=transcript.shortened_prompts)


def _human_transcripts(people: str | Path | Iterable[Transcript]) -> Sequence[Transcript]:
    transcripts = load_transcripts(people) if isinstance(people, str | os.PathLike) else list(people)
    if not transcripts or not all(isinstance(transcript, Transcript) for transcript in transcripts):
        raise InputError("`people` must be a path, or one or more transcripts from load_transcripts.")
    if simulated := [transcript.label for transcript in transcripts if transcript.provenance]:
        raise InputError(
            f"The discussion {simulated[0]} in `people` was simulated, so it cannot be the human standard. "
            "Keep the human transcripts in a folder of their own."
        )
    return transcripts


def _anonymous(meeting: int, place: int) -> str:
    """The record names no real speaker."""
    return f"meeting {meeting}, speaker {place + 1}"


def _moves_by_speaker(transcripts: Sequence[Transcript]) -> dict[str, list[float]]:
    """How far each opinion moved that was given both before and after its discussion."""
    moves: dict[str, list[float]] = {}
    for number, transcript in enumerate(transcripts, 1):
        last = transcript.last_probed()
        for place, speaker in enumerate(transcript.speakers if last else ()):
            for probe in transcript.probes:
                path = transcript.trajectory(speaker.id, probe)
                if (before := path[0]) is not None and (after := path[last]) is not None:
                    moves.setdefault(_anonymous(number, place), []).append(round(abs(after - before), 4))
    return moves


def _why_empty(turn: Turn, transcript: Transcript) -> str:
    """Departure: a turn that adds nothing is at the bottom of every scale, however well it would read alone."""
    if not turn.text.strip():
        return "The speaker said nothing."
    if is_word_salad(turn.text) or is_loop(turn.text):
        return "The turn is word salad, or stuck in a loop."
    place = next(at for at, other in enumerate(transcript.turns) if other is turn)
    own_later = [other for other in transcript.turns[place + 1 :] if other.speaker == turn.speaker]
    if is_copy(turn.text, (other.text for other in transcript.turns[:place])):
        return "The turn repeats what had been said."
    only_line = own_later and all(other.text == turn.text for other in own_later)
    return "The speaker says nothing else from here on." if only_line else ""


def _or_no_answer(score: float | None) -> float:
    if score is None:
        note_no_answer()
    return score or 0.0


def _rounded(values: Sequence[float | None]) -> list[float | None]:
    return [None if value is None else round(value, 4) for value in values]
