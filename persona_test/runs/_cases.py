"""The user's case objects, checked and given the identities that results are paired and split by."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import fnmatch
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.suites import Persona, Question

_DIGEST_LENGTH = 10
_CONTENT_DEPTH = 4


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    value: Any
    id: str
    persona: Any
    persona_id: str
    unit: str
    item: str
    content: str
    repeat: int

    def matches(self, pattern: str) -> bool:
        names = (self.id, f"{self.persona_id}/{self.id}")
        return pattern in names or any(fnmatch.fnmatchcase(name, pattern) for name in names)


def prepare_cases(values: Iterable[Any], check_name: str) -> list[Case]:
    cases = []
    repeats: Counter[tuple[str, str]] = Counter()
    contents: dict[tuple[str, str], str] = {}
    for position, value in enumerate(values, 1):
        persona = value if isinstance(value, Persona) else getattr(value, "persona", None)
        if persona is None or getattr(value, "id", None) is None:
            raise InputError(
                f"{check_name}: case {position} is a {type(value).__name__} with no `id` or no `persona`. "
                "Give it both, or use persona_test.Question."
            )
        key = (str(getattr(persona, "id", persona)), str(value.id))
        content = _content(value)
        if contents.setdefault(key, content) != content:
            raise InputError(f"{check_name}: two different cases of {key[0]!r} have the id {key[1]!r}. Rename one.")
        text = getattr(value, "text", None)
        cases.append(
            Case(
                value=value,
                id=key[1],
                persona=persona,
                persona_id=key[0],
                unit=str(getattr(value, "unit", None) or key[0]),
                item=digest(text if isinstance(text, str) else key[1])[:_DIGEST_LENGTH],
                content=content,
                repeat=repeats[key],
            )
        )
        repeats[key] += 1
    if not cases:
        raise InputError(f"{check_name} has no cases, so it would measure nothing. Check its filter, or remove it.")
    return cases


def digest_of(cases: Sequence[Case]) -> str:
    return digest(sorted(f"{case.persona_id}/{case.id}/{case.content}" for case in cases))[:_DIGEST_LENGTH]


def share_of(cases: Sequence[Case], index: int, count: int, *, whole_units: bool) -> list[Case]:
    """Share `index` (from 1) of `count`. A unit stays together, unless there are too few to go round."""
    units = sorted({case.unit for case in cases})
    if len(units) < count and not whole_units:
        return sorted(cases, key=lambda case: (case.persona_id, case.id, case.repeat))[index - 1 :: count]
    chosen = set(units[index - 1 :: count])
    return [case for case in cases if case.unit in chosen]


def _content(value: Any) -> str:
    """The persona is left out: a new profile is a change to the release, and is what the pairing should show."""
    if isinstance(value, Question):
        parts: Any = [value.text, list(value.options), value.answer, value.context]
    else:
        parts = _plain(value, _CONTENT_DEPTH)
    return digest(parts)[:_DIGEST_LENGTH]


def _plain(value: Any, depth: int) -> Any:
    """JSON for an object's data, without the addresses in memory that its repr may hold."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Persona):
        return value.id
    if isinstance(value, Question):
        return _content(value)
    if isinstance(value, datetime.date | enum.Enum):
        return str(value)
    if depth == 0 or callable(value):
        return None
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(digest(_plain(item, depth - 1)) for item in value)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
    else:
        names = [name for name in getattr(value, "__dict__", ()) if not name.startswith("_")]
    return {name: _plain(getattr(value, name), depth - 1) for name in names if name != "persona"}
