"""Opens a record for a report."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.runs import Record, load_record


@contextmanager
def reading(folder: str | Path) -> Iterator[Record]:
    """A field that is missing or of the wrong type becomes one message, wherever the block meets it."""
    record = load_record(folder)
    try:
        yield record
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The record in {folder} has a missing or damaged field ({type(error).__name__}: {error}). "
            "Run the specs again."
        ) from error
