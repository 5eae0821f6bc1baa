"""Checks a model's name and settings as the user gave them, before anything can print or store a key in them."""

from __future__ import annotations

from collections.abc import Mapping

from persona_test.core.errors import InputError
from persona_test.core.secrets import keep_secret, names_a_secret, secrets_in_urls

KEY_VARIABLE = "PERSONA_API_KEY"
# These would change the reply's shape, or send the call somewhere that the cache key does not name.
RESERVED_SETTINGS = frozenset({"model", "messages", "stream", "n", "api_key", "api_base", "base_url"})


def check_name(name: str) -> str:
    __tracebackhide__ = True
    if secrets := secrets_in_urls(name):
        keep_secret(*secrets)
        raise InputError(f"A model's address must hold no key, because reports show it. Put it in {KEY_VARIABLE}.")
    return name


def check_setting(name: str, value: object) -> None:
    __tracebackhide__ = True
    _keep_secrets(value, is_secret=names_a_secret(name))
    if name == "api_key":
        raise InputError(
            f"A key cannot be a setting, because reports show those. Put it in {KEY_VARIABLE} for a server, "
            "or in the provider's own variable, such as OPENAI_API_KEY."
        )
    if name in RESERVED_SETTINGS:
        raise InputError(f"{name} cannot be a model setting.")


def _keep_secrets(value: object, *, is_secret: bool) -> None:
    """Some providers take credentials as settings, such as `aws_secret_access_key` or `extra_headers`."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            _keep_secrets(inner, is_secret=is_secret or names_a_secret(str(name)))
    elif is_secret and isinstance(value, str):
        keep_secret(value, *value.split()[1:])
