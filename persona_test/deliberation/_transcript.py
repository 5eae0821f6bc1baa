"""What was said in a discussion and what its members thought, from a simulation or from elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from persona_test.files.provenance import Provenance
from persona_test.suites import Persona

# By speaker's id and probe's id: from 0 to 1, or None where the speaker gave no answer.
Opinions = Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One turn of a discussion.

    Args:
        speaker: The speaker's id, or None for the moderator, who is not scored.
        text: What was said.
        item: The agenda item.
        round: The round within that item, from 1.
        opinions: Everyone's opinions after this turn, as `{speaker: {probe: 0 to 1 or None}}`, if they were probed.
    """

    speaker: str | None
    text: str
    item: str = ""
    round: int = 1
    opinions: Opinions | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Transcript:
    """A discussion that was held, by agents or by people.

    Args:
        id: The discussion's id.
        speakers: The members, without the moderator.
        turns: What was said, in order.
        title: The topic.
        opening: Everyone's opinions before the first turn, in the form of `Turn.opinions`.
        shortened_prompts: How many prompts lost their oldest turns to fit the model's context length.
        arm: The experimental arm that it belongs to, if any.
        provenance: For a simulated discussion, the `version`, `seed` and `settings` that made it.
    """

    id: str
    speakers: Sequence[Persona]
    turns: Sequence[Turn] = field(repr=False)
    title: str = ""
    opening: Opinions | None = field(default=None, repr=False)
    shortened_prompts: int = 0
    arm: str = ""
    provenance: Provenance | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        """The id, followed by the arm if there is one."""
        return discussion_label(self.id, self.arm)

    @property
    def names(self) -> dict[str, str]:
        """A distinct name for each speaker, by id."""
        return display_names(self.speakers)

    @property
    def probes(self) -> list[str]:
        """The ids of the probes that were asked before the first turn."""
        return list(dict.fromkeys(probe for opinions in (self.opening or {}).values() for probe in opinions))

    def trajectory(self, speaker: str, probe: str) -> list[float | None]:
        """Follow one opinion through the discussion.

        Args:
            speaker: The speaker's id.
            probe: The probe's id.

        Returns:
            The opinion before the first turn and after each one. It is None where it was not asked or not answered.
        """
        moments = [self.opening, *(turn.opinions for turn in self.turns)]
        return [(opinions or {}).get(speaker, {}).get(probe) for opinions in moments]

    def last_probed(self) -> int:
        """The index of the final opinions in a trajectory, or 0 if no turn was followed by a probe."""
        return max((number for number, turn in enumerate(self.turns, 1) if turn.opinions), default=0)


def discussion_label(discussion: str, arm: str) -> str:
    return f"{discussion} ({arm})" if arm else discussion


def display_names(speakers: Sequence[Persona], *, taken: Sequence[str] = ()) -> dict[str, str]:
    """By id, a name that no one else in the room has."""
    names: dict[str, str] = {}
    for speaker in speakers:
        name = plain = " ".join((speaker.name or speaker.id).split())
        number = 1
        while name in taken or name in names.values():
            number += 1
            name = f"{plain} ({number})"
        names[speaker.id] = name
    return names
