"""What a panel discusses, and how its opinions are probed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems, suggestion

FORMAT = 1
SCENARIOS = ("electoral_reform", "immigration", "ai_regulation")
OPEN_DISCUSSION = "Open discussion"
OPPOSE_TO_FAVOR = ("Strongly oppose", "Oppose", "Neither", "Favor", "Strongly favor")
_KINDS = ("direct", "indirect")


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
    id: str
    title: str
    briefing: str
    agenda: tuple[AgendaItem, ...]
    probes: tuple[Probe, ...]
    open_discussion: bool = True
    source: str = ""

    @property
    def items(self) -> list[str]:
        return [item.title for item in self.agenda] + [OPEN_DISCUSSION] * self.open_discussion

    def abridged(self) -> Scenario:
        """Only the first agenda item, the open discussion and the first probe of each kind."""
        firsts = {probe.kind: probe for probe in reversed(self.probes)}.values()
        return replace(self, agenda=self.agenda[:1], probes=tuple(probe for probe in self.probes if probe in firsts))


def load_scenario(source: str | Path) -> Scenario:
    """A YAML file, or one of the names in `SCENARIOS`."""
    from persona_test.files.documents import read_document
    from persona_test.files.values import parse_flag

    path = Path(__file__).parent / "scenarios" / f"{source}.yaml" if source in SCENARIOS else Path(source)
    if not path.exists():
        raise InputError(f"There is no scenario {source}. Give a YAML file or one of {', '.join(SCENARIOS)}.")
    document = read_document(path)
    if not isinstance(document, dict):
        raise InputError(f"{path}: a scenario has the fields title, briefing, agenda and probes.")
    if str(document.get("format", FORMAT)).removesuffix(".0") != str(FORMAT):
        raise InputError(
            f"{path} is of format {document['format']}; this version reads {FORMAT}. Upgrade persona-test."
        )
    with Problems() as problems:
        known = ("format", "id", "title", "source", "briefing", "agenda", "probes", "open_discussion")
        top = _Fields(document, str(path), known, problems)
        open_discussion = True
        with problems.catch(f"{path}, open_discussion"):
            open_discussion = parse_flag(top.text("open_discussion", "yes"))
        scenario = Scenario(
            id=top.text("id", path.stem),
            title=top.text("title"),
            source=top.text("source", ""),
            briefing=top.text("briefing"),
            agenda=tuple(map(_item, top.entries("agenda", ("title", "arguments")))),
            probes=tuple(map(_probe, top.entries("probes", ("text", "id", "kind", "options")))),
            open_discussion=open_discussion,
        )
        for what, names in (("agenda item", scenario.items), ("probe", [probe.id for probe in scenario.probes])):
            for name in sorted({name for name in names if name and names.count(name) > 1}):
                problems.add(path, f"the {what} {name!r} is there twice. Rename or remove one.")
    return scenario


class _Fields:
    """A mapping in the file, which reports what is wrong with it."""

    def __init__(self, values: dict[str, Any], place: str, known: Sequence[str], problems: Problems) -> None:
        self.values, self._place, self._problems = values, place, problems
        for name in values:
            if name not in known:
                self.complain(f"unknown field {name!r}{suggestion(name, known)}. The fields are {', '.join(known)}.")

    def complain(self, message: str) -> None:
        self._problems.add(self._place, message)

    def text(self, name: str, default: str | None = None) -> str:
        value = self.values.get(name, "")
        if not isinstance(value, str):
            self.complain(f"`{name}` must be text. Put it in quotes if it holds ': '.")
        elif value.strip():
            return value.strip()
        elif default is None:
            self.complain(f"`{name}` is missing.")
        return default or ""

    def entries(self, name: str, known: Sequence[str]) -> Iterator[_Fields]:
        """An entry that is bare text stands for its first field."""
        entries = self.values.get(name)
        if not isinstance(entries, list) or not entries:
            self.complain(f"`{name}` must be a list of at least one entry.")
            return
        for number, entry in enumerate(entries, 1):
            values = entry if isinstance(entry, dict) else {known[0]: entry}
            yield _Fields(values, f"{self._place}, {name} {number}", known, self._problems)


def _item(fields: _Fields) -> AgendaItem:
    sides = fields.values.get("arguments") or {}
    arguments: list[tuple[str, Any]] = []
    if isinstance(sides, dict):
        arguments = [
            (side, text) for side, said in sides.items() for text in (said if isinstance(said, list) else [said])
        ]
    if sides and (len(dict(arguments)) < 2 or not all(isinstance(text, str) and text for _, text in arguments)):
        fields.complain("`arguments` must give two or more sides, such as For and Against, each with text.")
    return AgendaItem(title=fields.text("title"), arguments=tuple(arguments))


def _probe(fields: _Fields) -> Probe:
    text, kind = fields.text("text"), fields.text("kind", _KINDS[0]).lower()
    if kind not in _KINDS:
        fields.complain(f"`kind` is {kind!r}. Write {' or '.join(_KINDS)}.")
    options = fields.values.get("options", list(OPPOSE_TO_FAVOR))
    all_text = isinstance(options, list) and all(isinstance(option, str) and option for option in options)
    if not (all_text and 2 <= len(options) == len(set(options))):
        fields.complain("`options` must list two or more different answers, from the lowest opinion to the highest.")
    return Probe(id=fields.text("id", text), kind=kind, text=text, options=tuple(options))
