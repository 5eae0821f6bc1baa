"""Reads a log file one record at a time, so that its size does not matter and a damaged line spoils nothing else."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.documents import parse_json_values
from persona_test.files.text import check_file, read_text, without_fence

SUFFIXES = (".jsonl", ".json", ".ndjson", ".jsonl.gz", ".json.gz", ".ndjson.gz")
_CHUNK_CHARACTERS = 2**18
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\0]*")


def _decode_as_windows(error: Any) -> tuple[str, int]:
    """A byte that is not UTF-8, as in a line cut inside a character, must not change how other lines are read."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("persona_test.cp1252", _decode_as_windows)


class Record(NamedTuple):
    line: int
    value: object
    # Why the text at this line cannot be read. The value is then None.
    damage: str = ""


def read_records(path: Path, progress: Callable[[int], object]) -> Iterator[Record]:
    """Yield the values of JSON Lines, the elements of a JSON array, or the rows of a CSV file.

    `progress` is told how many more bytes of the file have been read.
    """
    check_file(path, limits.STREAM_BYTES)
    records = _stream(path, progress)
    if path.stat().st_size > limits.JSON5_CHARACTERS:
        yield from records
        return
    strict = list(records)
    yield from (any(record.damage for record in strict) and _read_leniently(path)) or strict


def _read_leniently(path: Path) -> list[Record]:
    """A small file may have been edited by hand, and hold comments or trailing commas."""
    try:
        values = parse_json_values(without_fence(read_text(path)), path)
    except InputError:
        return []
    return [Record(1, value) for value in (values[0] if len(values) == 1 and isinstance(values[0], list) else values)]


def _stream(path: Path, progress: Callable[[int], object]) -> Iterator[Record]:
    line = position = 0
    with path.open("rb") as file:
        try:
            binary = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
            encoding = json.detect_encoding(binary.peek(4)[:4])
            text = io.TextIOWrapper(binary, encoding, errors="persona_test.cp1252")
            for record in _rows(text) if ".csv" in path.name.lower()[-7:] else _JsonReader(text).records():
                progress(file.tell() - position)
                line, position = record.line, file.tell()
                yield record
        except (gzip.BadGzipFile, EOFError, csv.Error) as error:
            yield Record(line + 1, None, f"the file cannot be read from here on ({error}).")


def _rows(text: TextIO) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    reader = csv.DictReader(text, restkey="")
    for row in reader:
        yield Record(reader.line_num, row)


class _JsonReader:
    """Decodes one value after another from a buffer. After a damaged one, it goes on at the next line like it."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self._line = 1

    def records(self) -> Iterator[Record]:
        # Where several lines start with "[", each is a chat. Otherwise the file is one array.
        in_array = self._next_character() == "[" and "\n[" not in self._buffer[self._position :]
        self._advance(self._position + in_array)
        while character := self._next_character():
            if in_array and character == "]":
                in_array = False
                self._advance(self._position + 1)
            else:
                yield self._record()
        if in_array:
            yield Record(self._line, None, "the file ends before its list is closed, so it was truncated.")

    def _record(self) -> Record:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                may_go_on = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if may_go_on and len(self._buffer) - self._position > limits.DOCUMENT_BYTES // 2:
                    damage = "one JSON value is over the limit of 32 MB. Export the log as JSON Lines or as one list."
                elif may_go_on and self._read_more():
                    continue
                else:
                    damage = "this is not complete, valid JSON. The line may have been truncated."
            except (RecursionError, ValueError):
                damage = "this JSON is over the limit for nesting, or for the length of a number."
            else:
                self._advance(end)
                return Record(line, value)
            self._skip_value()
            return Record(line, None, damage)

    def _skip_value(self) -> None:
        before = self._buffer[self._buffer.rfind("\n", 0, self._position) + 1 : self._position]
        next_value = re.compile(rf"\n{before if before.isspace() else ''}[{{\[]")
        while not (found := next_value.search(self._buffer, self._position)):
            self._advance(max(self._position, len(self._buffer) - 80))
            if not self._read_more():
                self._advance(len(self._buffer))
                return
        self._advance(found.end() - 1)

    def _next_character(self) -> str:
        while True:
            self._advance(_BETWEEN_VALUES.match(self._buffer, self._position).end())  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        # The buffer doubles, so that a large value is not decoded from its start for every chunk.
        more = self._text.read(max(_CHUNK_CHARACTERS, len(self._buffer) - self._position))
        # A little is kept from before the value, to know its indentation.
        start = max(0, self._position - 80)
        self._buffer, self._position = self._buffer[start:] + more, self._position - start
        return bool(more)
