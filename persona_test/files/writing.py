"""Atomic writes: a file is replaced whole or not at all."""

from __future__ import annotations

import contextlib
import csv
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from persona_test.core.errors import InputError
from persona_test.files._delimited import FORMULA
from persona_test.files.text import AnyPath

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?", re.A)
_TEMPORARY = re.compile(r"\.persona-test\.[0-9a-f]{32}\.tmp")
# Where folders cannot be locked, a temporary file counts as abandoned only at this age.
_ABANDONED_SECONDS = 24 * 3600


def refuse_to_replace(path: AnyPath, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Raise InputError unless `path` is absent, empty, or a `kind` of file that persona-test wrote.

    Call it before any work. `is_ours` may simply try to read the file, since an error counts as False.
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
        f"{path} exists and is not a {kind} that persona-test wrote, so it was not replaced. "
        "Choose another path, or move it away."
    )


@contextlib.contextmanager
def replacing(path: AnyPath, *, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` once the block ends without an error. Folders are made as needed."""
    target = Path(path).resolve()
    temporary = target.with_name(f".persona-test.{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned_files(target.parent)
        with _locked(target.parent, exclusive=False):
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


def remove_abandoned_files(folder: Path) -> None:
    """Delete the temporary files that a killed process left in `folder`, and none that is still being written."""
    with contextlib.suppress(OSError):
        if not (found := [path for path in folder.iterdir() if _TEMPORARY.fullmatch(path.name)]):
            return
        with _locked(folder, exclusive=True) as has_no_writer:
            for path in found:
                if has_no_writer or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(folder: Path, *, exclusive: bool) -> Iterator[bool]:
    """Lock the folder itself if possible, and say whether it worked. The system releases a killed process's lock."""
    with contextlib.ExitStack() as stack:
        is_locked = False
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            # A writer waits briefly for a clean-up, but not for another program that keeps the folder locked.
            for pause in (0,) if exclusive else (0, 0.01, 0.1):
                time.sleep(pause)
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                    is_locked = True
                    break
        yield is_locked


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
