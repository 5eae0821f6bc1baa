"""Writes files whole or not at all."""

from __future__ import annotations

import contextlib
import csv
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from persona_test.core.errors import InputError
from persona_test.files._delimited import FORMULA
from persona_test.files.text import AnyPath

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?", re.A)


def refuse_to_replace(path: AnyPath, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Call it before any work. It passes if `path` is absent, empty, or a `kind` that persona-test wrote.

    `is_ours` may simply try to read the file: one that it fails on is not ours.
    """
    target = Path(path)
    if not target.exists():
        return
    try:
        empty = not any(target.iterdir()) if target.is_dir() else target.is_file() and not target.stat().st_size
        # Reading a pipe or a device would wait for ever.
        if empty or ((target.is_file() or target.is_dir()) and is_ours(target)):
            return
    except (InputError, OSError, ValueError):
        pass
    raise InputError(
        f"{path} exists and is not a {kind} that persona-test wrote, so it is left as it is. "
        "Choose another path, or move it away."
    )


@contextlib.contextmanager
def replacing(path: AnyPath, *, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` once the block ends without an error. Folders are made as needed."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A lone surrogate, which a model's JSON can hold, has no UTF-8 form.
        with temporary.open("x", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_text(path: AnyPath, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_csv(path: AnyPath, columns: Sequence[str], rows: Iterable[Mapping[str, object] | Sequence[object]]) -> None:
    """For a spreadsheet: no cell runs as a formula, and `read_table` gives the same text back, less its padding."""
    # Excel reads UTF-8 only after a byte-order mark.
    with replacing(path, encoding="utf-8-sig") as file:
        # Quotes keep a cell whole where the spreadsheet splits on semicolons.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_cell, columns))
        for row in rows:
            writer.writerow(map(_cell, [row.get(column) for column in columns] if isinstance(row, Mapping) else row))


def _cell(value: object) -> str:
    text = "" if value is None else str(value).replace("\0", "").replace("\ufeff", "").strip()
    return "'" + text if FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text
