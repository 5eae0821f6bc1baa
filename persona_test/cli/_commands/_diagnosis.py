"""Finds out, free of charge, whether a model string can be used."""

from __future__ import annotations

import importlib.util
import json
import os
from pathlib import Path
from urllib.parse import urlsplit

from persona_test.core.extras import require
from persona_test.models import _litellm, _routes, _server
from persona_test.models._local import _files, _route

_MOST_BYTES = 4_000_000


def diagnose(name: str) -> tuple[bool, str]:
    backend = _routes.backend_for(name)
    if isinstance(backend, _server.ServerBackend):
        model, addresses, _ = _server._parse(name)
        answers = [_ask_server(model, address) for address in addresses]
        return all(usable for usable, _ in answers), "; ".join(detail for _, detail in answers)
    if isinstance(backend, _litellm.LiteLLMBackend):
        missing = backend._litellm().validate_environment(name.partition("#")[0])["missing_keys"]
        # litellm takes an empty variable, which is what CI makes of a missing secret, for a key.
        own_key = f"{backend._provider}_API_KEY".upper()
        missing = missing or [own_key] * (os.environ.get(own_key, "unset").strip() == "")
        if missing:
            return False, f"needs {' or '.join(missing)}"
        return True, "its provider is known and no key is missing; only a call can show that the key is accepted"
    return _local(name.removeprefix("hf:"))


def _local(text: str) -> tuple[bool, str]:
    name, options = _route.split_options(text)
    for module in ("torch", "transformers"):
        if importlib.util.find_spec(module) is None:
            require(module, extra="local")
    files = _files.find_files(name, options["revision"])
    if files is None and (Path(name).expanduser().is_dir() or not _files._HUB_NAME.fullmatch(name)):
        files = _files._locate(name, options["revision"], download=False)
    if files is None:
        return True, "not on this machine; the first run will look for it on the Hugging Face hub"
    size = sum(path.stat().st_size for path in files.weights.glob("*.safetensors"))
    return True, f"on this machine ({size / 1e6:,.0f} MB)"


def _ask_server(model: str, address: str) -> tuple[bool, str]:
    """By its list of models, which costs nothing."""
    import urllib3

    from persona_test.models import _http

    parts = urlsplit(address)
    proxy = _http._proxy_for(parts.scheme, parts.hostname or "")
    url = parts._replace(path=f"{parts.path}/models").geturl()
    try:
        with _http._through(proxy, {}) if proxy else urllib3.PoolManager() as pool:
            response = pool.request(
                "GET", url, headers=_server._headers(), timeout=5, retries=False, redirect=False, preload_content=False
            )
            body = response.read(_MOST_BYTES)
    except urllib3.exceptions.HTTPError as error:
        return False, f"{address} cannot be reached ({type(error).__name__}). Is it running?"
    if response.status in (401, 403):
        return False, f"{address} answered {response.status}. Check {_server.KEY_VARIABLE}."
    try:
        served = [str(entry["id"]) for entry in json.loads(body)["data"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False, f"{address} gave no list of models (status {response.status}). Does its address end in /v1?"
    if model in served:
        return True, f"{address} serves it"
    listed = ", ".join(map(ascii, served[:5])) or "no model"
    # llama.cpp answers to any name with its one model.
    if len(served) == 1:
        return True, f"{address} answers, but lists only {listed}; some servers insist on that name"
    return False, f"{address} does not list it; it has {listed}"
