"""Randomness and digests that are the same in every process, thread order and Python version."""

import hashlib
import json
import random

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values, in which the order of a dict's keys does not matter."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()


def seeded(*parts: object) -> random.Random:
    """A generator of its own for one purpose, such as `seeded(seed, "options", question.id)`."""
    return random.Random(int(digest(*parts), 16))
