"""The settings of one call: merged from their sources, checked, and split into ours and the back end's."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.seeding import canonical_json
from persona_test.models.options import RESERVED_SETTINGS

DEFAULTS = {"temperature": 0, "max_tokens": 512}
_LIMITS = frozenset({"max_tokens", "max_completion_tokens"})
# These are fields of `PendingCall`, and no back end gets them.
_OUR_SETTINGS = ("allow_cut_off", "allow_empty", "sample")
_SCALARS = frozenset({str, int, float, bool, type(None)})
_Names = tuple[str, ...]


class MergedSettings(NamedTuple):
    """A call's merged settings."""

    # For the back end, the same as JSON, and the names of those that the user did not choose.
    sent: Mapping[str, object]
    encoded: msgspec.Raw
    unchosen: frozenset[str]
    # Fields of `PendingCall`.
    ours: Mapping[str, Any]


def merge_settings(
    defaults: Mapping[str, object], run: Mapping[str, object], own: Mapping[str, object], reasoning_tokens: int
) -> MergedSettings:
    """The call's own settings override those of the run, and those the defaults."""
    sources, merged = (
        (tuple(defaults), tuple(run), tuple(own), reasoning_tokens),
        {**DEFAULTS, **defaults, **run, **own},
    )
    # Most calls of a run have the same few numbers. A list or a dict may change, so it is read each time.
    return (_cached_settings if _SCALARS.issuperset(map(type, merged.values())) else _settings)(*sources, **merged)


def _settings(defaults: _Names, run: _Names, own: _Names, reasoning_tokens: int, /, **merged: Any) -> MergedSettings:
    sent = {name: value for name, value in merged.items() if value is not None}
    is_exact, has_run_limit = not _LIMITS.isdisjoint(own), not _LIMITS.isdisjoint(run)
    ours = {"exact_limit": is_exact, "allow_cut_off": is_exact or not (has_run_limit or _LIMITS.isdisjoint(defaults))}
    ours |= {name: sent.pop(name) for name in _OUR_SETTINGS if name in sent}
    if reserved := RESERVED_SETTINGS & sent.keys():
        raise InputError(f"These cannot be model settings: {', '.join(sorted(reserved))}.")
    if "max_completion_tokens" in sent:
        sent["max_tokens"] = sent.pop("max_completion_tokens")
    limit, temperature = sent.get("max_tokens", 1), sent.get("temperature", 0)
    if type(limit) is not int or limit < 1:
        raise InputError(f"max_tokens is {limit!r}. Give a whole number from 1 up.")
    if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
        raise InputError(f"temperature is {temperature!r}. Give a number from 0 up.")
    if "temperature" in sent:
        sent["temperature"] = float(temperature)
    if "max_tokens" in sent:
        sent["max_tokens"] += reasoning_tokens
    unchosen = frozenset(sent).difference(run, own, _LIMITS if is_exact or has_run_limit else ())
    return MergedSettings(sent, msgspec.Raw(canonical_json(sent).encode()), unchosen, ours)


_cached_settings = functools.lru_cache(maxsize=256, typed=True)(_settings)
