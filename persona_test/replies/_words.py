"""The phrases of `words.toml` as patterns, each compiled when it is first needed."""

from __future__ import annotations

import functools
import re
import tomllib
from http import HTTPStatus
from pathlib import Path

# A letter or digit of a script that puts spaces between its words. Wider ranges are slow to compile.
SPACED = r"(?-i:[0-9A-Za-zÀ-ÖØ-öø-\u052f\u05d0-\u05ea\u0621-\u064a\u0900-\u0963\u1e00-\u1eff])"
_EDGE = rf"(?:(?<!{SPACED})|(?!{SPACED}))"


@functools.cache
def entries() -> dict[str, str]:
    statuses = ", ".join(rf"{each.value}\W{{1,3}}{re.escape(each.phrase)}" for each in HTTPStatus if each >= 400)
    return {"status": statuses, **tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))}


@functools.cache
def words(pattern: str) -> re.Pattern[str]:
    """`pattern` in any case, with each `@name` standing for any phrase of that entry, as whole words."""
    return re.compile(_filled(pattern), re.I)


def _filled(pattern: str) -> str:
    def any_phrase(name: re.Match[str]) -> str:
        longest_first = sorted(re.split(", |\n", entries()[name[1]]), key=len, reverse=True)
        return f"(?:{_EDGE}(?:{_filled('|'.join(longest_first))}){_EDGE})"

    return re.sub(r"@([a-z_]+)", any_phrase, pattern)
