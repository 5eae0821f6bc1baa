"""Memories, kept as offsets into one block of text so that millions fit. A large block lives in a temporary file."""

from __future__ import annotations

import datetime
import tempfile
import threading
import weakref
from array import array
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, overload

from persona_test.core.errors import InputError
from persona_test.core.personas import Memory
from persona_test.files.dates import day_first_in, parse_date
from persona_test.files.problems import Problems, quoted, suggestion
from persona_test.files.tables import stream_table
from persona_test.files.values import is_missing

_IN_MEMORY_BYTES = 16_000_000
_WRITE_BYTES = 1 << 20


class MemoryFile:
    """A suite's memories, read on first use."""

    def __init__(self, path: Path, persona_ids: Collection[str]) -> None:
        self._path = path
        # A test may change directory before the first use.
        self._absolute = path.absolute()
        self._lock = threading.Lock()
        self._error: InputError | None = None
        self._loaded = False
        # Three numbers a memory: its text's offset and size, and the index of its date.
        self._entries = {persona_id: array("I") for persona_id in persona_ids}
        self._dates: list[datetime.date | None] = []
        self._texts = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._texts.close)

    def load(self) -> None:
        with self._lock:
            if not self._loaded and not self._error:
                try:
                    with Problems() as problems:
                        self._read(problems)
                    self._loaded = True
                except InputError as error:
                    self._error = error
                except OSError as error:
                    self._error = InputError(f"{self._path}: the temporary folder is full ({error.strerror}).")
            if self._error:
                raise self._error.with_traceback(None)

    def entries(self, persona_id: str) -> Sequence[int]:
        if not self._loaded:
            self.load()
        return self._entries[persona_id]

    def fetch(self, entries: Sequence[int]) -> list[Memory]:
        memories = []
        with self._lock:
            for offset, size, date in zip(entries[::3], entries[1::3], entries[2::3], strict=True):
                self._texts.seek(offset)
                memories.append(Memory(self._texts.read(size).decode(), self._dates[date]))
        return memories

    def _read(self, problems: Problems) -> None:
        self._entries = {persona_id: array("I") for persona_id in self._entries}
        self._texts.seek(0)
        date_indexes, first_places, unknown = {"": 0}, [""], set[str]()
        pending, offset = bytearray(), 0
        path = self._path if self._path.absolute() == self._absolute else self._absolute
        for row in stream_table(path, problems, required=("persona", "text")):
            persona_id, text, date = row.get("persona", ""), row.get("text", ""), row.get("date", "")
            entries = self._entries.get(persona_id)
            if entries is None:
                if persona_id not in unknown and len(unknown) < 1000:
                    unknown.add(persona_id)
                    problems.add(row.place, unknown_persona(persona_id, self._entries))
                continue
            if is_missing(text):
                problems.add(row.place, "the text is empty. Fill it in, or delete the row.")
            encoded = text.encode()
            if (date_index := date_indexes.get(date)) is None:
                date_index = date_indexes[date] = len(first_places)
                first_places.append(row.place)
            if offset + len(encoded) >= 1 << 32:
                raise InputError(f"{path}: over the limit of 4 GB of text.")
            entries.extend((offset, len(encoded), date_index))
            offset += len(encoded)
            pending += encoded
            if len(pending) > _WRITE_BYTES:
                self._texts.write(pending)
                pending.clear()
        self._texts.write(pending)
        day_first = day_first_in(date_indexes)
        self._dates = [None] * len(first_places)
        for text, index in date_indexes.items():
            if not is_missing(text):
                with problems.catch(f"{first_places[index]}, date"):
                    self._dates[index] = parse_date(text, day_first=day_first)


class Memories(Sequence[Memory]):
    """One persona's memories. It compares, copies and pickles as a tuple."""

    def __init__(self, file: MemoryFile, persona_id: str) -> None:
        self._file = file
        self._persona_id = persona_id

    def __len__(self) -> int:
        return len(self._file.entries(self._persona_id)) // 3

    def __iter__(self) -> Iterator[Memory]:
        return iter(self._file.fetch(self._file.entries(self._persona_id)))

    @overload
    def __getitem__(self, index: int) -> Memory: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Memory, ...]: ...
    def __getitem__(self, index: int | slice) -> Memory | tuple[Memory, ...]:
        entries = self._file.entries(self._persona_id)
        chosen = range(0, len(entries), 3)[index]
        if isinstance(chosen, int):
            return self._file.fetch(entries[chosen : chosen + 3])[0]
        return tuple(self._file.fetch([number for start in chosen for number in entries[start : start + 3]]))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Memories | tuple | list) and list(self) == list(other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)

    def __repr__(self) -> str:
        return f"<memories of {self._persona_id}>"


def unknown_persona(persona_id: str, known: Collection[str]) -> str:
    if not persona_id:
        return "the persona is empty. Give the id of one."
    return f"no persona has the id {quoted(persona_id)}{suggestion(persona_id, known)}."
