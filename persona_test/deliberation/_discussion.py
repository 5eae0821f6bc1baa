"""Discussions as plans, and the seats in them that checks take as cases. Nothing here calls a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest, seeded
from persona_test.deliberation._floor import Moderator, TurnTaking, in_order
from persona_test.deliberation._prompts import DeliberationPrompts
from persona_test.deliberation._scenario import Scenario
from persona_test.deliberation._transcript import Transcript
from persona_test.suites import Persona


@dataclass(frozen=True, kw_only=True)
class Rules:
    # Per agenda item.
    rounds: int = 2
    # Of one utterance.
    max_tokens: int = 200
    # Of utterances. None leaves the model's own, at which a small model's members may all say the same.
    temperature: float | None = None
    turn_taking: TurnTaking = in_order
    moderator: Moderator | None = None
    # "turn", or "round" to probe only after each round's last turn.
    probe_every: str = "turn"
    prompts: DeliberationPrompts = field(default_factory=DeliberationPrompts)

    def __post_init__(self) -> None:
        _check_counts(rounds=self.rounds, max_tokens=self.max_tokens)
        if self.probe_every not in ("turn", "round"):
            raise InputError(f'probe_every is {self.probe_every!r}. Give "turn" or "round".')
        if not callable(self.turn_taking) or not (self.moderator is None or callable(self.moderator)):
            raise InputError("turn_taking and moderator are functions of a Floor, such as by_request and summing_up.")


@dataclass(frozen=True, kw_only=True)
class Discussion:
    id: str
    scenario: Scenario
    panel: tuple[Persona, ...]
    rules: Rules = field(default_factory=Rules)
    # The folder for its transcript.
    save_to: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "panel", tuple(self.panel))
        if not 2 <= len(self.panel) == len({member.id for member in self.panel}):
            raise InputError(f"The discussion {self.id} needs two or more personas with different ids.")


@dataclass(frozen=True, kw_only=True)
class Seat:
    """A case: one member of one discussion. Members sway each other, so the discussion is the unit."""

    id: str
    persona: Persona
    unit: str
    # A digest of what the discussion is about and who sits in it. Releases are paired only where it is equal.
    setup: str
    discussion: Discussion | Transcript = field(compare=False, repr=False)


def plan_discussions(
    scenarios: Iterable[Scenario],
    personas: Iterable[Persona],
    *,
    panels: int = 4,
    panel_size: int = 4,
    always: Sequence[Persona] = (),
    rules: Rules | None = None,
    seed: int = 0,
    save_to: str | Path | None = None,
) -> list[Discussion]:
    """`panels` discussions per scenario. Each panel is its own draw, and has the personas in `always` as members."""
    _check_counts(panels=panels, panel_size=panel_size)
    seated = {member.id for member in always}
    pool = sorted((persona for persona in personas if persona.id not in seated), key=lambda persona: persona.id)
    if not len(always) <= panel_size <= len(always) + len(pool):
        raise InputError(
            f"A panel of {panel_size} cannot be made of {len(always)} fixed members and {len(pool)} other personas. "
            "Change panel_size."
        )
    discussions = []
    for scenario in scenarios:
        for number in range(1, panels + 1):
            random = seeded(seed, "panel", scenario.id, number)
            panel = [*always, *random.sample(pool, panel_size - len(always))]
            random.shuffle(panel)
            discussions.append(
                Discussion(
                    id=f"{scenario.id}-{number}",
                    scenario=scenario,
                    panel=tuple(panel),
                    rules=rules or Rules(),
                    save_to=None if save_to is None else Path(save_to),
                )
            )
    return discussions


def seats_in(discussions: Iterable[Discussion | Transcript]) -> list[Seat]:
    """Every discussion's first seat, then every second seat and so on, so that discussions start side by side."""
    placed = []
    units = set()
    for discussion in discussions:
        if discussion.id in units:
            raise InputError(f"Two discussions have the id {discussion.id!r}. Rename one, or its scenario.")
        units.add(discussion.id)
        if isinstance(discussion, Transcript):
            members, setup = discussion.speakers, digest(discussion.id, discussion.title)
        else:
            members, rules = discussion.panel, discussion.rules
            setup = digest(repr(discussion.scenario), [member.id for member in members], rules.rounds, rules.max_tokens)
        for place, member in enumerate(members):
            seat = Seat(
                id=f"{discussion.id}.{place + 1}",
                persona=member,
                unit=discussion.id,
                setup=setup,
                discussion=discussion,
            )
            placed.append((place, seat))
    return [seat for _, seat in sorted(placed, key=lambda pair: pair[0])]


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise InputError(f"{name} is {count!r}. Give a whole number from 1 up.")
