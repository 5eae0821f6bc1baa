"""Typed notes: what a check's body keeps with a case, and its analysis reads back."""

from __future__ import annotations

from typing import Self

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.core.trace import note


class Noted(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is one of the case's notes, so it travels through the record as plain JSON."""

    def note(self) -> None:
        note(**msgspec.to_builtins(self))

    @classmethod
    def of(cls, case: CaseResult) -> Self:
        try:
            return msgspec.convert(case.notes, cls)
        except msgspec.ValidationError as error:
            raise InputError(
                f"The notes of the case {case.id!r} are not those that this analysis reads: {error}. "
                "Give a check the analysis that belongs to its body."
            ) from None
