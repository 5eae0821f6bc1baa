"""A table's rows, the same whichever kind of file they came from."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from persona_test.files.text import fold


@functools.lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """` Option 1 ` and `OPTION-1` are both `option_1`."""
    return re.sub(r"[ -]+", "_", fold(header))


def joined(name: str) -> str:
    """A column's name without the breaks between its words. In a code such as `q2_1` they count."""
    return name if any(map(str.isdigit, name)) else name.replace("_", "")


@dataclass(kw_only=True)
class Layout:
    """What the rows of one file share. In JSON and YAML it grows as rows bring new keys."""

    path: Path
    # The start of a row's place, such as "personas.csv, row".
    prefix: str
    required: Sequence[str] = ()
    codes: bool = False
    positions: dict[str, int] = field(default_factory=dict)
    # How many columns without a name lie before or between the others.
    unnamed: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)

    def name_for(self, header: str, *, beside: Iterable[str] = ()) -> str:
        """A required column is found however its words are joined, unless a column `beside` it has the very name."""
        name = column_name(header)
        wanted = name if name in self.required else self._required_by_words.get(joined(name), name)
        return name if wanted != name and wanted in map(column_name, beside) else wanted

    @functools.cached_property
    def _required_by_words(self) -> dict[str, str]:
        return {joined(name): name for name in self.required}


class Row(Mapping[str, str]):
    """Text by column name, in any spelling of the name. An empty cell is `""`; a nested value is its JSON text."""

    __slots__ = ("_cells", "_layout", "number")

    def __init__(self, layout: Layout, number: int, cells: Sequence[str]) -> None:
        self._layout = layout
        self._cells = cells
        self.number = number

    @property
    def place(self) -> str:
        return f"{self._layout.prefix} {self.number}"

    def get(self, column: str, default: Any = None) -> Any:
        position = self._layout.positions.get(column)
        if position is None and (position := self._layout.positions.get(column_name(column))) is None:
            return default
        return self._cells[position] if position < len(self._cells) else ""

    def __getitem__(self, column: str) -> str:
        if (cell := self.get(column)) is None:
            raise KeyError(column)
        return cell

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.positions)

    def __len__(self) -> int:
        return len(self._layout.positions)

    def __repr__(self) -> str:
        return f"Row({self.place!r}, {dict(self)!r})"
