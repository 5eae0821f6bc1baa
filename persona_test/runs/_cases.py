"""The user's case objects, checked and given the identities that results are paired and split by."""

import dataclasses
import datetime
import enum
import fnmatch
import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import digest

_DIGEST_LENGTH = 10
_CONTENT_DEPTH = 4


class Case(Struct, kw_only=True, gc=False):
    """One run of a check's body: the user's object, and the fields of `CaseResult` that identify it."""

    value: Any
    id: str
    persona: Any
    persona_id: str
    persona_name: str
    unit: str
    item: str
    content: str
    repeat: int = 0
    weight: float = 1.0
    # The lines of a hunted conversation, which take the place of its user's.
    script: tuple[str, ...] = ()

    def matches(self, pattern: str) -> bool:
        """By its id or PERSONA/ID, or by its persona's id, name or a word of the name, in any letter case."""
        if pattern in (self.id, f"{self.persona_id}/{self.id}"):
            return True
        personas = [self.persona_id, self.persona_name, *self.persona_name.split()]
        names = [self.id, *personas, *(f"{persona}/{self.id}" for persona in personas)]
        return any(fnmatch.fnmatchcase(name.casefold(), pattern.casefold()) for name in names)


def prepare_cases(values: Iterable[Any], check_name: str, *, repeats: int = 1) -> list[Case]:
    cases = []
    seen: Counter[tuple[str, str]] = Counter()
    firsts: dict[tuple[str, str], Case] = {}
    names: dict[str, str] = {}
    for position, value in enumerate(values, 1):
        case = _case(value, f"{check_name}: case {position}")
        key = (case.persona_id, case.id)
        first = firsts.setdefault(key, case)
        other_name = names.setdefault(case.persona_id, case.persona_name)
        has_other_profile = first is not case and isinstance(case.persona, Persona) and first.persona != case.persona
        if other_name != case.persona_name or has_other_profile:
            raise InputError(
                f"{check_name}: two different personas, {other_name} and {case.persona_name}, have the id "
                f"{case.persona_id!r}. Give each an id of its own."
            )
        if first.content != case.content:
            raise InputError(f"{check_name}: two different cases of {key[0]!r} have the id {key[1]!r}. Rename one.")
        turns = range(seen[key], seen[key] + repeats)
        cases += [structs.replace(case, repeat=repeat) if repeat else case for repeat in turns]
        seen[key] += repeats
    if not cases:
        raise InputError(f"{check_name} has no cases, so it would measure nothing. Check its filter, or remove it.")
    return cases


def _case(value: Any, place: str) -> Case:
    persona = value if isinstance(value, Persona) else getattr(value, "persona", None)
    if persona is None or getattr(value, "id", None) is None:
        raise InputError(
            f"{place} is a {type(value).__name__} with no `id` or no `persona`. "
            "Give it both, or use persona_test.Question."
        )
    persona_id, text = str(getattr(persona, "id", persona)), getattr(value, "text", None)
    return Case(
        value=value,
        id=str(value.id),
        persona=persona,
        persona_id=persona_id,
        persona_name=str(getattr(persona, "name", persona_id)),
        unit=str(getattr(value, "unit", None) or persona_id),
        item=_short_digest(text if isinstance(text, str) else str(value.id)),
        content=_content(value),
        # Only a survey's question has one: in a user's own class the name may mean anything.
        weight=float(getattr(value, "weight", 1.0)) if isinstance(value, Question) else 1.0,
    )


@functools.lru_cache(maxsize=4096)
def _short_digest(texts: Hashable) -> str:
    """Many personas get the same question."""
    return digest(texts)[:_DIGEST_LENGTH]


def digest_of(cases: Sequence[Case]) -> str:
    return digest(sorted(f"{case.persona_id}/{case.id}/{case.content}" for case in cases))[:_DIGEST_LENGTH]


def field_digests(cases: Sequence[Case]) -> dict[str, str]:
    """With these, cases of a user's own class stay paired after a field is added to it or removed."""
    if any(isinstance(case.value, Question | Persona) for case in cases):
        return {}
    rows = {f"{case.persona_id}/{case.id}": _plain(case.value, _CONTENT_DEPTH) for case in cases if not case.repeat}
    if not all(isinstance(row, dict) for row in rows.values()):
        return {}
    names = sorted({name for row in rows.values() for name in row})
    return {name: digest({key: row.get(name) for key, row in rows.items()})[:_DIGEST_LENGTH] for name in names}


def part_of_cases(cases: Sequence[Case], index: int, count: int, *, whole_units: bool) -> list[Case]:
    """Part `index` (from 1) of `count`. A cluster stays together, unless there are fewer clusters than parts."""
    units = sorted({case.unit for case in cases})
    if len(units) < count and not whole_units:
        return sorted(cases, key=lambda case: (case.persona_id, case.id, case.repeat))[index - 1 :: count]
    chosen = set(units[index - 1 :: count])
    return [case for case in cases if case.unit in chosen]


def _content(value: Any) -> str:
    """The persona is left out: a new profile is a change to the release, and is what the pairing should show."""
    if isinstance(value, Question):
        parts = value.text, tuple(value.options), value.answer, value.context
        return _short_digest(parts) if isinstance(value.answer, str) else digest(parts)[:_DIGEST_LENGTH]
    return digest(_plain(value, _CONTENT_DEPTH))[:_DIGEST_LENGTH]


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
