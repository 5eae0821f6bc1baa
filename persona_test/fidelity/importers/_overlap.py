"""Words that an option shares with its question or with the other options: cues that need no persona."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

_FUNCTION_WORDS = frozenset(
    """about after also because been before being between both could does each even from have here into just like
    made make many more most much only other over same should some such than that their them then there these they
    this those through very well were what when where which while will with would your""".split()  # noqa: SIM905
)


@functools.lru_cache(maxsize=20_000)
def content_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{4,}", text.casefold())) - _FUNCTION_WORDS


def shared_with_prompt(prompt: str, options: Sequence[str]) -> list[float]:
    asked = content_words(prompt)
    return [len(asked & content_words(option)) for option in options]


def shared_with_others(options: Sequence[str]) -> list[float]:
    sets = [content_words(option) for option in options]
    return [sum(len(own & other) for other in sets) - len(own) for own in sets]
