"""The reply cache, and the stores that hold it."""

from persona_test.models.cache._locations import is_url, open_store
from persona_test.models.cache._replies import Entry, ReplyCache
from persona_test.models.cache._stores import Store

__all__ = ["Entry", "ReplyCache", "Store", "is_url", "open_store"]
