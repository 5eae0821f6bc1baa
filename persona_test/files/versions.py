"""Validates a stored file's format version."""

from __future__ import annotations

from persona_test.core.errors import InputError
from persona_test.files.problems import quoted


def check_format(found: object, place: object, *, kind: str, newest: int, default: int | None = None) -> int:
    """The version that `found` names, from 1 to `newest`. `default` stands in where people may leave it out."""
    # A spreadsheet or pandas turns 1 into 1.0.
    text = "" if found is None else str(found).strip().removesuffix(".0")
    if not text and default is not None:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= 1):
        why = f'its "format" is {quoted(text)}, not a number from 1 to {newest}' if text else 'it has no "format"'
        raise InputError(f"{place} is not a {kind}: {why}.")
    if int(text) > newest:
        raise InputError(
            f"{place} is a {kind} of format {text}, and this release reads up to format {newest}. Upgrade persona-test."
        )
    return int(text)
