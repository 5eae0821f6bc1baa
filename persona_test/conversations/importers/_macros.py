"""Fills in the macros of character files, such as {{char}}."""

from __future__ import annotations

import re

from persona_test.core.errors import InputError
from persona_test.core.seeding import seeded

USER = "User"
NAME_CHARACTERS = 200

_OLD_STYLE = re.compile(r"<(bot|char|user)>", re.IGNORECASE)
_INNERMOST = re.compile(r"\{\{([^{}]*+)\}\}")
_NAME_AND_VALUE = re.compile(r"\s*(//|\w*)\s*:{0,2}(.*)", re.DOTALL)
_DEPTH = 5
_MACROS = 100_000


def filled(text: str, name: str) -> str:
    """A random macro gives the same value every time, so that a card's prompts stay cached. Unknown ones stay."""
    if text.count("{{") + text.count("<") > _MACROS:
        raise InputError(f"a text is over the limit of {_MACROS:,} macros.")
    text = _OLD_STYLE.sub(lambda match: USER if match[1].lower() == "user" else name, text)
    for _ in range(_DEPTH):
        text = _INNERMOST.sub(lambda match: _value(match, name), text)
    return text.strip()


def _value(macro: re.Match[str], name: str) -> str:
    parts = _NAME_AND_VALUE.fullmatch(macro[1])
    assert parts
    kind, value = parts[1].lower(), parts[2]
    if kind in ("char", "bot", "agentname", "name") and not value:
        return name
    if re.fullmatch(r"(user|name)\d*", kind) and not value:
        return USER
    if kind in ("//", "comment", "hidden_key", "original"):
        return ""
    if kind == "reverse":
        return value[::-1]
    rng = seeded(macro[1], macro.start())
    if kind in ("random", "pick") and value:
        options = value.split("::") if "::" in value else re.split(r"(?<!\\),", value)
        return rng.choice(options).replace("\\,", ",").strip()
    if kind == "roll" and (sides := re.fullmatch(r"\s*(?:1?d)?([1-9]\d{0,8})\s*", value, re.IGNORECASE)):
        return str(rng.randint(1, int(sides[1])))
    return macro[0]
