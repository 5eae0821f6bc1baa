"""Builds plain data from PyYAML's events. No constructor runs, so a file can neither call code nor retype a value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import quoted
from persona_test.files.text import clean

_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "timestamp", "seq", "map")
}


def parse_yaml(text: str, place: object) -> Any:
    """The document, or a list of them if `---` lines separate several."""
    try:
        documents = _Builder(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)), place).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        if "nesting depth" in str(error.problem):
            raise InputError(f"{place}, line {line + 1}: {_TOO_DEEP}.") from None
        tabbed = "\t" in "".join(text.split("\n")[line : line + 1])
        advice = "Indent with spaces, not tabs" if tabbed else "Check the indentation, and quote text that holds ': '"
        raise InputError(f"{place}, line {line + 1}: not valid YAML: {error.problem}. {advice}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place}: not valid YAML: {str(error).splitlines()[0]}.") from None
    if not documents:
        raise InputError(f"{place}: the file is empty.")
    return documents[0] if len(documents) == 1 else documents


class _Anchor(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


class _Builder:
    def __init__(self, events: Iterator[Any], place: object) -> None:
        self._events = events
        self._place = place
        self._anchors: dict[str, _Anchor] = {}
        # Sizes as if every alias were written out, since that is what a later reader walks through.
        self._values = self._characters = self._deepest = 0
        self._alias_values = self._alias_characters = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [value for _ in starts if (value := self._node(next(self._events), 0)) != ""]

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _PLAIN_TAGS:
            raise self._error(event, f"the tag {quoted(event.tag)} is not allowed. Remove it, or quote the text")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._values += 1
        self._deepest = depth
        if self._values > limits.DOCUMENT_VALUES:
            raise self._error(event, f"over the limit of {limits.DOCUMENT_VALUES:,} values. Use CSV or JSON Lines")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = clean(event.value)
            self._characters += len(value)
        elif depth >= limits.NESTING:
            raise self._error(event, _TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            sizes = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = _Anchor(value, *sizes)
        self._deepest = max(deepest, self._deepest)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_event in self._until(yaml.MappingEndEvent):
            key = self._node(key_event, depth)
            value_event = next(self._events)
            value = self._node(value_event, depth)
            if not isinstance(key, str):
                raise self._error(key_event, "a key must be text. Quote a value that starts with '{' or '['")
            if key in mapping:
                raise self._error(key_event, f"the key {quoted(key)} appears twice. Keep one")
            if key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(key_event, "'<<' merges mappings only")
                    merged.update(source)
            else:
                # Programs write `key: null` for a missing value. In a list, such as of options, the word stays.
                is_null = value in ("null", "~") and not getattr(value_event, "style", None)
                mapping[key] = "" if is_null else value
        return merged | mapping

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise self._error(event, f"*{event.anchor} names no earlier anchor. Quote text that starts with '*'")
        self._values += anchor.values
        self._characters += anchor.characters
        self._alias_values += anchor.values
        self._alias_characters += anchor.characters
        self._deepest = max(self._deepest, depth + anchor.height)
        if self._alias_values > limits.ALIAS_VALUES or self._alias_characters > limits.ALIAS_CHARACTERS:
            limit = f"{limits.ALIAS_VALUES:,} values or {limits.ALIAS_CHARACTERS:,} characters"
            raise self._error(event, f"aliases expand past the limit of {limit}")
        if self._deepest > limits.NESTING:
            raise self._error(event, _TOO_DEEP)
        return anchor.value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self._place}, line {event.start_mark.line + 1}: {message}.")
