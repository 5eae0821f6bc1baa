"""Keeps, of a reply in a group conversation, only the speaker's own words."""

from __future__ import annotations

import re
from collections.abc import Iterable

_OTHER_PARTIES = ("user", "human", "moderator", "facilitator")
_OWN_ROLES = ("assistant", "me")
_TITLE = r"(?:(?:mr|mrs|ms|dr|cllr|councillor|senator)\.?[ ]+)?"


def own_words(reply: str, speaker: str, others: Iterable[str]) -> str:
    """Without the speaker's label, and up to the first line that the reply puts in somebody else's mouth."""
    own = _aliases(speaker) | set(_OWN_ROLES)
    known = own | {alias for name in others for alias in _aliases(name)} | set(_OTHER_PARTIES)
    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    note = r"(?:[ ]*(?:\([^()\n]{1,60}\)|\[[^\[\]\n]{1,60}\]))?"
    # A label opens a line or a sentence, and may be bold, quoted or bracketed.
    bold = "[*_]{0,3}"
    label = rf"(?:^[ >*_#-]{{0,8}}|(?<=[.!?] ){bold})\[?{_TITLE}({names})\]?{bold}{note}{bold} ?[:：]{bold}"
    opening, *parts = re.split(label, reply, flags=re.I | re.M)
    kept = [opening]
    for name, words in zip(parts[::2], parts[1::2], strict=True):
        if name.lower() in own:
            kept.append(words)
        elif "".join(kept).strip():
            break
    return " ".join(" ".join(kept).split())


def _aliases(name: str) -> set[str]:
    plain = " ".join(name.lower().split())
    words = [word for word in re.sub(r"\(.*?\)", "", plain).split() if word[0].isalpha() and len(word) > 1]
    return {plain, *words[:1], *words[-1:]} - {""}
