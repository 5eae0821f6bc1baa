"""Reads which option a reply chose."""

from __future__ import annotations

import re
from collections.abc import Sequence

from persona_test.agents._options import labels


def read_choice(text: str, options: Sequence[str], *, cut_off: bool = False) -> str | None:
    by_label = dict(zip(labels(len(options)), options, strict=True))
    text = text.rpartition("</think>")[2].strip()
    for option in options:
        if text.casefold().rstrip(".") == option.casefold().rstrip("."):
            return option
    marked = re.findall(r"(?i:answer)\W{1,6}([A-Z])\b", text) or re.findall(r"^\W*([A-Z])(?:[.):]|$)", text)
    return by_label.get(marked[-1]) if marked else None
