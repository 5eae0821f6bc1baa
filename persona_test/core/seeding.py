"""Randomness and digests that are the same in every process, thread order and Python version."""

import hashlib
import json
import random

import msgspec

canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode
_encode_quickly = msgspec.json.Encoder(order="sorted").encode
_FLAT = frozenset({str, int})


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values, in which the order of a dict's keys does not matter."""
    quick = _FLAT.issuperset(map(type, parts)) and quick_digest(*parts)
    return quick or hashlib.sha256(canonical_json(parts).encode()).hexdigest()


def quick_digest(*parts: object) -> str | None:
    """`digest` in a fraction of its time, for lists and dicts of texts, whole numbers and raw `canonical_json`.

    It is None if a text has a character that the two encoders write differently.
    """
    try:
        encoded = _encode_quickly(parts)
    except (TypeError, ValueError):
        return None
    return hashlib.sha256(encoded).hexdigest() if encoded.isascii() and b"\x7f" not in encoded else None


def seeded(*parts: object) -> random.Random:
    """A generator of its own for one purpose, such as `seeded(seed, "options", question.id)`."""
    return random.Random(int(digest(*parts), 16))
