"""Plans discussions, and lists their seats as the cases of a check. Nothing here calls a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest, seeded
from persona_test.deliberation._prompts import DeliberationPrompts
from persona_test.deliberation._scenario import Scenario
from persona_test.deliberation._transcript import Transcript
from persona_test.deliberation._turn_taking import Moderator, TurnTaking, in_order
from persona_test.suites import Persona


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How a discussion is run.

    Args:
        rounds: The number of rounds for each agenda item. A round has at most as many turns as the panel has members.
        max_tokens: The token limit of one turn. A truncated reply ends at its last whole sentence.
        temperature: The temperature of the turns, or None for the model's own. At 0, the members that a small model
            plays tend to say the same.
        turn_taking: A function from a `Floor` to the next speaker, or to None to end the round. The built-in ones are
            `in_order`, `at_random` and `by_request`.
        moderator: A function from a `Floor` to the text that opens a round, or to None for silence, such as
            `summing_up`. The moderator is not scored.
        probe_every: "turn" asks for everyone's opinions after each turn, and "round" after each round.
        prompts: The wording of all prompts.

    Raises:
        InputError: If a value is out of range or of the wrong kind.
    """

    rounds: int = 2
    max_tokens: int = 200
    temperature: float | None = None
    turn_taking: TurnTaking = in_order
    moderator: Moderator | None = None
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
    """A discussion that has not been held yet. `plan_discussions` makes these.

    Args:
        id: A name that no other discussion of the check has, except for its own other arms.
        scenario: What is discussed.
        panel: The members, in their speaking order.
        rules: How it is run.
        save_to: The folder for its transcript, or None to save nothing.
        arm: The experimental arm that it belongs to, if any.

    Raises:
        InputError: If the panel has fewer than two members, or two with the same id.
    """

    id: str
    scenario: Scenario
    panel: tuple[Persona, ...]
    rules: Rules = field(default_factory=Rules)
    save_to: Path | None = None
    arm: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "panel", tuple(self.panel))
        if not 2 <= len(self.panel) == len({member.id for member in self.panel}):
            raise InputError(f"The discussion {self.id} needs two or more personas with different ids.")


@dataclass(frozen=True, kw_only=True)
class Seat:
    """One member of one discussion, as the case of a check. `seats_in` makes these.

    Args:
        id: The discussion's id, its arm and the member's place in it.
        persona: The member.
        unit: The discussion's id. Members influence each other, so intervals treat a discussion as one cluster.
        setup: A digest of the scenario, the panel and the length. Releases are paired only where it is equal.
        discussion: The plan, or the transcript of a discussion that was held elsewhere.
        arm: The discussion's experimental arm, if any. All arms of a discussion are in one cluster.
    """

    id: str
    persona: Persona
    unit: str
    setup: str
    discussion: Discussion | Transcript = field(compare=False, repr=False)
    arm: str = field(default="", compare=False)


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
    arms: Mapping[str, Rules] | None = None,
) -> list[Discussion]:
    """Draw panels of personas for each scenario.

    Args:
        scenarios: What the panels discuss.
        personas: The population that members are drawn from. Its order does not matter.
        panels: The number of panels for each scenario. Each is drawn independently.
        panel_size: The number of members of a panel.
        always: Personas that sit on every panel, such as your own agent's.
        rules: How the discussions are run. The default is `Rules()`.
        seed: The seed of the draws.
        save_to: The folder for the transcripts, or None to save nothing.
        arms: For an experiment, the rules of each arm by its name, in place of `rules`. Every panel meets once in
            each arm.

    Returns:
        One discussion for each scenario, panel and arm.

    Raises:
        InputError: If there are too few personas for a panel, a count is not a positive whole number, or `arms`
            is invalid.
    """
    _check_counts(panels=panels, panel_size=panel_size)
    if arms is not None:
        _check_arms(arms, rules)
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
            discussions += [
                Discussion(
                    id=f"{scenario.id}-{number}",
                    scenario=scenario,
                    panel=tuple(panel),
                    rules=arm_rules,
                    save_to=None if save_to is None else Path(save_to),
                    arm=arm,
                )
                for arm, arm_rules in (arms or {"": rules or Rules()}).items()
            ]
    return discussions


def seats_in(discussions: Iterable[Discussion | Transcript]) -> list[Seat]:
    """List the cases of a deliberation check.

    Args:
        discussions: Plans from `plan_discussions`, or transcripts from `load_transcripts`.

    Returns:
        Every discussion's first seat, then every second seat and so on, so that all discussions start at once.

    Raises:
        InputError: If two discussions have the same id and arm.
    """
    placed = []
    names = set()
    for discussion in discussions:
        name = f"{discussion.id}.{discussion.arm}" if discussion.arm else discussion.id
        if name in names:
            raise InputError(f"Two discussions have the id {name!r}. Rename one, or its scenario.")
        names.add(name)
        if isinstance(discussion, Transcript):
            members, setup = discussion.speakers, digest(discussion.id, discussion.title)
        else:
            members, rules = discussion.panel, discussion.rules
            setup = digest(repr(discussion.scenario), [member.id for member in members], rules.rounds, rules.max_tokens)
        for place, member in enumerate(members):
            seat = Seat(
                id=f"{name}.{place + 1}",
                persona=member,
                unit=discussion.id,
                setup=setup,
                discussion=discussion,
                arm=discussion.arm,
            )
            placed.append((place, seat))
    return [seat for _, seat in sorted(placed, key=lambda pair: pair[0])]


def _check_arms(arms: Mapping[str, Rules], rules: Rules | None) -> None:
    if rules is not None:
        raise InputError("Give either `rules` or `arms`. Each arm has rules of its own.")
    pairs = arms.items() if isinstance(arms, Mapping) else ()
    if len(pairs) < 2 or not all(name and isinstance(name, str) and isinstance(own, Rules) for name, own in pairs):
        raise InputError(
            "`arms` maps two or more names to Rules, such as "
            '{"plain": Rules(), "moderated": Rules(moderator=summing_up)}.'
        )


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise InputError(f"{name} is {count!r}. Give a whole number from 1 up.")
