"""The format of a cache entry, and the interface of a store. Keys are digests and values are JSON text."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Protocol

import msgspec

from persona_test.core.encoding import from_json
from persona_test.core.errors import InputError, PersonaTestError
from persona_test.models._apis import RawResponse
from persona_test.models._backend import Reply

FORMAT = 1
# The longest wait for a store that is locked or does not answer.
TIMEOUT_SECONDS = 5.0


class StoredReply(msgspec.Struct, omit_defaults=True):
    """The fields of a `Reply` that the cache keeps."""

    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    dropped_settings: tuple[str, ...] = msgspec.field(default=(), name="dropped")
    tool_calls: tuple[Any, ...] = ()
    served_by: str = ""

    def as_reply(self, text: str) -> Reply:
        """The reply, with the text that its caller gets."""
        return Reply(**{**msgspec.structs.asdict(self), "text": text})


class CacheEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One value in the cache."""

    format: int
    kind: str
    model: str
    # In Unix time.
    created: Annotated[int, msgspec.Meta(ge=0, lt=2**35)]
    # The id of the run that stored it.
    run: str = ""
    # Its type depends on `kind`.
    value: Any
    # For a call through the gateway, what the client gets.
    response: RawResponse | None = None
    # For a remembered value, the revision of the model under test, or "run" if it depends on an unpinned model.
    valid_for: str | None = None
    # The run that computed it had not asked the model under test by its name.
    bypassed_model: bool = False

    def to_json(self, **more: str) -> str:
        """The text that a store keeps. It is ASCII, so a lone surrogate survives."""
        return json.dumps({**more, **msgspec.to_builtins(self)}, separators=(",", ":"))


_VALUE_TYPES: dict[str, Any] = {
    "reply": StoredReply,
    "weights": list[list[Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]]],
    "remembered": Any,
    "revision": str,
    # The message of a request that the provider rejected.
    "too long": str,
    "filtered": str,
    "rejected": str,
}


def parse_entry(text: str | bytes, place: str) -> CacheEntry | None:
    """The entry in a text, or None if it is damaged.

    Raises:
        InputError: A later release wrote it, in a format that this one cannot read.
    """
    try:
        fields = from_json(text)
        if fields["format"] > FORMAT:
            raise InputError(
                f"{place} holds cache entries in format {fields['format']}, and this persona-test reads format "
                f"{FORMAT}. Upgrade persona-test, or use another cache."
            )
        entry = msgspec.convert(fields, CacheEntry)
        entry.value = msgspec.convert(entry.value, _VALUE_TYPES[entry.kind])
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        return None
    return entry


class StoreError(PersonaTestError):
    """The store cannot be read or written."""


class Store(Protocol):
    """Where entries are kept. Its methods are called from many threads at once, and raise `StoreError`."""

    # Its path or address, without any password.
    place: str

    def get(self, key: str) -> str | None:
        """The text under a key, if there is one."""

    def put(self, entries: Mapping[str, str]) -> None:
        """Store texts under their keys."""

    def items(self) -> Iterator[tuple[str, str]]:
        """Every key with its text, in the order of the keys."""

    def delete(self, keys: Iterable[str]) -> None:
        """Remove entries."""

    def lock(self, name: str, seconds: float) -> bool:
        """Take a lock that expires after some seconds. False if another process holds it."""

    def renew(self, names: Iterable[str], seconds: float) -> None:
        """Extend locks."""

    def unlock(self, name: str) -> None:
        """Release a lock."""

    def close(self) -> None:
        """Close the connections."""
