"""Documents as typed values. msgspec checks the shape; the messages name the file, the place and the remedy."""

from __future__ import annotations

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from persona_test.core.errors import InputError
from persona_test.files.documents import read_document, read_json
from persona_test.files.limits import DOCUMENT_BYTES
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.rows import column_name
from persona_test.files.text import AnyPath
from persona_test.files.values import parse_flag, parse_number
from persona_test.files.versions import check_format

T = TypeVar("T")

_WORDS = {
    "object": "named fields",
    "array": "a list",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "yes or no",
    "null": "nothing",
}
_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_LISTS = (inspect.ListType, inspect.VarTupleType, inspect.SetType, inspect.FrozenSetType)


def read_written(path: AnyPath, shape: type[T], *, kind: str, newest: int = 1) -> T:
    """A YAML or JSON file that a person wrote, whose `format` may be left out. See `from_written`."""
    document = read_document(path)
    if isinstance(document, dict):
        for key in [key for key in document if column_name(key) == "format"]:
            check_format(document.pop(key), path, kind=kind, newest=newest, default=1)
    return from_written(document, shape, path)


def read_stored(
    path: AnyPath, shape: type[T], *, kind: str, newest: int, remedy: str, max_bytes: int = DOCUMENT_BYTES
) -> T:
    """A JSON file that persona-test wrote, with its `format`."""
    document = read_json(path, max_bytes=max_bytes)
    check_format(document.get("format") if isinstance(document, dict) else None, path, kind=kind, newest=newest)
    return convert(document, shape, path, remedy=remedy)


def convert(document: object, shape: type[T], place: object, *, remedy: str = "") -> T:
    """Plain data as `shape`, strictly. A ValueError or InputError of a `__post_init__` gets the place too."""
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{_worded(str(error), place)} {remedy}".rstrip()) from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def from_written(document: object, shape: type[T], place: object) -> T:
    """What `read_document` gave, where every scalar is text, as `shape`.

    Keys may be in any letter case, an empty value takes the field's default, one value stands for a list of one, and
    numbers and yes-or-no values are read as people write them. Unknown keys are refused, all in one message.
    """
    with Problems() as problems:
        document = _tidied(document, inspect.type_info(shape), f"{place}", problems)
    return convert(document, shape, place)


def _tidied(value: Any, shape: inspect.Type, place: str, problems: Problems) -> Any:
    if isinstance(shape, inspect.Metadata):
        return _tidied(value, shape.type, place, problems)
    if isinstance(shape, inspect.UnionType):
        if value == "" and shape.includes_none:
            return None
        return _tidied(value, _member_for(value, shape), place, problems)
    if isinstance(shape, _RECORDS) and isinstance(value, dict):
        return _tidied_fields(value, shape.fields, place, problems)
    if isinstance(shape, inspect.DictType) and isinstance(value, dict):
        return {key: _tidied(item, shape.value_type, f"{place}, {key}", problems) for key, item in value.items()}
    if isinstance(shape, _LISTS):
        items = value if isinstance(value, list) else [value] if value else []
        return [_tidied(item, shape.item_type, f"{place}, entry {n}", problems) for n, item in enumerate(items, 1)]
    if isinstance(value, str):
        with problems.catch(place):
            return _scalar(value, shape)
    return value


def _member_for(value: object, union: inspect.UnionType) -> inspect.Type:
    wanted = (*_RECORDS, inspect.DictType) if isinstance(value, dict) else _LISTS if isinstance(value, list) else ()
    members = [member for member in union.types if not isinstance(member, inspect.NoneType)]
    fitting = [member for member in members if isinstance(member, wanted or inspect.StrType)] or members
    # Records that a tag tells apart are left to msgspec.
    return fitting[0] if len(fitting) == 1 or not wanted else inspect.AnyType()


def _tidied_fields(value: Any, fields: tuple[inspect.Field, ...], place: str, problems: Problems) -> object:
    known = {column_name(field.encode_name): field for field in fields}
    tidy, seen = {}, set()
    for key, item in value.items():
        if (field := known.get(name := column_name(key))) is None:
            problems.add(place, f"unknown key {quoted(key)}{suggestion(key, known)}. The keys are {listed(known, 30)}.")
        elif name in seen:
            problems.add(place, f"the key {quoted(name)} appears twice. Keep one.")
        elif item != "":
            tidy[field.encode_name] = _tidied(item, field.type, f"{place}, {name}", problems)
        seen.add(name)
    for name, field in known.items():
        if field.required and field.encode_name not in tidy:
            problems.add(place, f"{quoted(name)} is missing or empty. Add it.")
    return tidy


def _scalar(text: str, shape: inspect.Type) -> object:
    if isinstance(shape, inspect.BoolType):
        return parse_flag(text)
    if isinstance(shape, inspect.IntType | inspect.FloatType):
        number = parse_number(text)
        return int(number) if isinstance(shape, inspect.IntType) and number.is_integer() else number
    if isinstance(shape, inspect.LiteralType):
        spellings = {column_name(str(choice)): choice for choice in shape.values}
        if column_name(text) not in spellings:
            raise InputError(f"{quoted(text)} is not one of {listed(map(str, shape.values), 30)}.")
        return spellings[column_name(text)]
    return text


def _worded(message: str, place: object) -> str:
    """msgspec's "Expected `str`, got `array` - at `$.days[0]`" as "FILE, days, entry 1: expected text, ..."."""
    what, _, path = message.partition(" - at `$")
    steps = [name or f"entry {int(index) + 1}" for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path)]
    what = re.sub(r"`([a-z| ]+)`", _in_words, what) if what.startswith("Expected") else what.replace("`", "'")
    what = what.replace("Object missing required field", "there is no").replace(", got ", ", but found ")
    return f"{', '.join([str(place), *steps])}: {what[:1].lower()}{what[1:].rstrip('.')}."


def _in_words(match: re.Match[str]) -> str:
    return " or ".join(_WORDS.get(name, name) for name in match[1].split(" | "))
