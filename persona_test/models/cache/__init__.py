"""The reply cache, and the stores that hold it."""

import os

from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.models.cache._replies import ReplyCache
from persona_test.models.cache._stores import CacheEntry, Store, StoredReply


def is_url(location: str | os.PathLike[str]) -> bool:
    """Whether a cache's location is a server's address, and not a folder."""
    return isinstance(location, str) and "://" in location


def open_store(location: str | os.PathLike[str]) -> Store:
    """The store for a folder or a URL. Nothing is created or connected until it is used."""
    __tracebackhide__ = True  # The location may hold a password.
    if not is_url(location):
        from persona_test.models.cache._disk_store import DiskStore

        return DiskStore(location)
    if str(location).partition("://")[0] not in ("redis", "rediss", "valkey", "valkeys", "unix"):
        raise InputError(f"The cache {redact(str(location))} is neither a folder nor a redis:// or valkey:// URL.")
    from persona_test.models.cache._redis_store import RedisStore

    return RedisStore(str(location))
