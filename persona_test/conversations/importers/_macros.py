"""Fills in the macros of character files, such as {{char}}."""

from __future__ import annotations

import re
from collections.abc import Mapping

from persona_test.core.errors import InputError
from persona_test.core.seeding import seeded

USER = "User"
NAME_CHARACTERS = 200

_OLD_STYLE = re.compile(r"<(bot|char|user)>", re.IGNORECASE)
_INNERMOST = re.compile(r"\{\{([^{}]*+)\}\}")
_NAME_AND_VALUE = re.compile(r"\s*(//|\w*)\s*:{0,2}(.*)", re.DOTALL)
_TRIM = re.compile(r"\{\{trim\}\}", re.IGNORECASE)
_INSERTED_CHARACTERS = 4_000_000
_DEPTH = 5
_MACROS = 100_000


class Macros:
    """Fills in the texts of one character. A variable that one text sets can be read in the later ones.

    Args:
        name: What {{char}} stands for.
        fields: What macros such as {{description}} stand for.
    """

    def __init__(self, name: str, fields: Mapping[str, str]) -> None:
        self._name, self._fields = name, fields
        self._variables: dict[str, str] = {}
        self._inserted = 0

    def fill(self, text: str) -> str:
        """A random macro gives the same value every time, so that a card's prompts stay cached. Unknown ones stay."""
        for _ in range(_DEPTH):
            if text.count("{{") + text.count("<") > _MACROS:
                raise InputError(f"a text is over the limit of {_MACROS:,} macros.")
            text = _OLD_STYLE.sub(lambda match: USER if match[1].lower() == "user" else self._name, text)
            text = _INNERMOST.sub(self._value, _trimmed(text))
        return text.strip()

    def _value(self, macro: re.Match[str]) -> str:
        parts = _NAME_AND_VALUE.fullmatch(macro[1])
        assert parts
        kind, value = parts[1].lower(), parts[2]
        if kind in ("setvar", "setglobalvar"):
            name, _, self._variables[name.strip()] = value.partition("::")
            return ""
        if kind in ("getvar", "getglobalvar"):
            return self._counted(self._variables.get(value.strip(), ""))
        if kind in self._fields and not value:
            return self._counted(self._fields[kind])
        return _plain_value(macro, kind, value, self._name)

    def _counted(self, text: str) -> str:
        """A field that names itself would otherwise grow without bound."""
        self._inserted += len(text)
        if self._inserted > _INSERTED_CHARACTERS:
            raise InputError(f"its macros insert over {_INSERTED_CHARACTERS:,} characters. Does a field name itself?")
        return text


def _trimmed(text: str) -> str:
    """{{trim}} removes the line breaks around it."""
    first, *others = _TRIM.split(text)
    return "".join([first.rstrip("\n"), *(part.strip("\n") for part in others)]) if others else text


def _plain_value(macro: re.Match[str], kind: str, value: str, name: str) -> str:
    if kind in ("char", "bot", "agentname", "name") and not value:
        return name
    if re.fullmatch(r"(user|name)\d*", kind) and not value:
        return USER
    if kind in ("//", "comment", "hidden_key", "original", "noop", "persona"):
        return ""
    if kind in ("newline", "space") and not value:
        return "\n" if kind == "newline" else " "
    if kind == "reverse":
        return value[::-1]
    rng = seeded(macro[1], macro.start())
    if kind in ("random", "pick") and value:
        options = value.split("::") if "::" in value else re.split(r"(?<!\\),", value)
        return rng.choice(options).replace("\\,", ",").strip()
    if kind == "roll" and (sides := re.fullmatch(r"\s*(?:1?d)?([1-9]\d{0,8})\s*", value, re.IGNORECASE)):
        return str(rng.randint(1, int(sides[1])))
    return macro[0]
