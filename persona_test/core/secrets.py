"""Keeps keys and passwords out of messages, records and caches."""

from __future__ import annotations

import json
import os
import re
from functools import lru_cache
from urllib.parse import quote

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$|BEARER_TOKEN", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)|([?&]password=)[^\s&'\"\\]+")


def redact(text: str) -> str:
    """The text without the environment's keys, and without the password of any URL."""
    text = hide_keys(text)
    return _URL_PASSWORD.sub(rf"\1\2{HIDDEN}", text) if "://" in text else text


def hide_keys(text: str) -> str:
    # Decoding the whole environment takes longer than a cached call, so its raw values say whether it changed.
    for secret in _secrets(tuple(getattr(os.environ, "_data", os.environ).values())):
        text = text.replace(secret, HIDDEN)
    return text


@lru_cache(maxsize=1)
def _secrets(_environment: tuple[object, ...]) -> list[str]:
    values = {value.strip() for name, value in os.environ.copy().items() if _SECRET_NAME.search(name)}
    spellings = {
        spelling
        for value in filter(_could_be_secret, values)
        for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
    }
    return sorted(spellings, key=len, reverse=True)


def _could_be_secret(value: str) -> bool:
    """Stand-ins such as "EMPTY" or "anything" are words, and hiding them would change what a model said.

    Hiding a plain number could change a score.
    """
    return len(value) >= (20 if value.isdigit() else 16 if value.isalpha() else 7)
