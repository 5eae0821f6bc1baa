"""What a panel discusses, and how its opinions are probed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.typed import read_written

FORMAT = 1
SCENARIOS = ("electoral_reform", "immigration", "ai_regulation")
OPEN_DISCUSSION = "Open discussion"
OPPOSE_TO_FAVOR = ("Strongly oppose", "Oppose", "Neither", "Favor", "Strongly favor")


# The repr of these three classes is part of `Seat.setup`, which baselines store: renaming one would unpair them.
@dataclass(frozen=True, kw_only=True)
class AgendaItem:
    title: str
    # (side, argument)
    arguments: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Probe:
    id: str
    kind: str
    text: str
    # Evenly spaced from an opinion of 0 to one of 1.
    options: tuple[str, ...] = OPPOSE_TO_FAVOR


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A topic for discussion. `load_scenario` reads one from a file.

    Args:
        id: The name that the ids of its discussions start with.
        title: The topic.
        briefing: The background that every member is given.
        agenda: The items, each with a title and the arguments of its sides.
        probes: The questions that measure the members' opinions.
        open_discussion: Whether an open discussion follows the last item.
        source: Where the text comes from.
    """

    id: str
    title: str
    briefing: str
    agenda: tuple[AgendaItem, ...]
    probes: tuple[Probe, ...]
    open_discussion: bool = True
    source: str = ""

    @property
    def items(self) -> list[str]:
        """The titles of the agenda items, followed by the open discussion if there is one."""
        return [item.title for item in self.agenda] + [OPEN_DISCUSSION] * self.open_discussion

    def abridged(self, *, probes: int | None = None) -> Scenario:
        """Make a short version for quick runs.

        Args:
            probes: The largest number of probes to keep, or None for no limit.

        Returns:
            A scenario with only the first agenda item, the open discussion and the first probe of each kind.
        """
        firsts = {probe.kind: probe for probe in reversed(self.probes)}.values()
        kept = tuple(probe for probe in self.probes if probe in firsts)
        return replace(self, agenda=self.agenda[:1], probes=kept[:probes])


_Text = Annotated[str, msgspec.Meta(min_length=1)]


class _AgendaFields(msgspec.Struct):
    title: str
    arguments: dict[str, Annotated[list[_Text], msgspec.Meta(min_length=1)]] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.arguments) == 1:
            raise ValueError("`arguments` must give two or more sides, such as For and Against")


class _ProbeFields(msgspec.Struct):
    text: str
    id: str = ""
    kind: Literal["direct", "indirect"] = "direct"
    options: tuple[_Text, ...] = OPPOSE_TO_FAVOR

    def __post_init__(self) -> None:
        if not 2 <= len(self.options) == len(set(self.options)):
            raise ValueError(
                "`options` must list two or more different answers, from the lowest opinion to the highest"
            )


class _ScenarioFile(msgspec.Struct):
    """An entry of the agenda or the probes that is bare text stands for its first field."""

    title: str
    briefing: str
    agenda: Annotated[list[_AgendaFields | _Text], msgspec.Meta(min_length=1)]
    probes: Annotated[list[_ProbeFields | _Text], msgspec.Meta(min_length=1)]
    id: str = ""
    source: str = ""
    open_discussion: bool = True


def load_scenario(source: str | Path) -> Scenario:
    """Read a scenario.

    Args:
        source: A YAML file, or one of the names in `SCENARIOS`.

    Returns:
        The scenario.

    Raises:
        InputError: If the file is missing or invalid. The message lists every problem.
    """
    path = Path(__file__).parent / "scenarios" / f"{source}.yaml" if source in SCENARIOS else Path(source)
    if not path.exists():
        raise InputError(f"There is no scenario {source}. Give a YAML file or one of {', '.join(SCENARIOS)}.")
    file = read_written(path, _ScenarioFile, kind="scenario", newest=FORMAT)
    items = [_AgendaFields(item) if isinstance(item, str) else item for item in file.agenda]
    probes = [_ProbeFields(probe) if isinstance(probe, str) else probe for probe in file.probes]
    scenario = Scenario(
        id=file.id or path.stem,
        title=file.title,
        source=file.source,
        briefing=file.briefing,
        agenda=tuple(AgendaItem(title=item.title, arguments=_by_side(item.arguments)) for item in items),
        probes=tuple(Probe(id=one.id or one.text, kind=one.kind, text=one.text, options=one.options) for one in probes),
        open_discussion=file.open_discussion,
    )
    with Problems() as problems:
        for what, names in (("agenda item", scenario.items), ("probe", [probe.id for probe in scenario.probes])):
            for name in sorted({name for name in names if names.count(name) > 1}):
                problems.add(path, f"the {what} {name!r} is there twice. Rename or remove one.")
    return scenario


def _by_side(arguments: dict[str, list[str]]) -> tuple[tuple[str, str], ...]:
    return tuple((side, text) for side, said in arguments.items() for text in said)
