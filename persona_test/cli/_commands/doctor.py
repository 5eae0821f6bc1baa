"""Say which device, extras, keys and models are usable. It shows no key, downloads nothing and makes no paid call."""

from __future__ import annotations

import argparse
import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path

from persona_test.core import commands
from persona_test.core.errors import PersonaTestError
from persona_test.core.secrets import redact
from persona_test.models.options import DEFAULT_MODEL

_EXTRAS = {
    "local": ("torch", "transformers"),
    "lora": ("peft",),
    "litellm": ("litellm",),
    "redis": ("redis",),
    "spss": ("pyreadstat",),
}
_KEYS = ("PERSONA_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "HF_TOKEN")
TASK = commands.SET_UP


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="a model to check, as for --persona-model; exit with 1 if it is not usable (repeat it for several)",
    )
    parser.add_argument("--cache-dir", default=".persona-cache", metavar="DIR", help="default: %(default)s")


def run(options: argparse.Namespace) -> int:
    _section("Install")
    _line(True, "persona-test", f"{_version('persona-test')}, with pytest {_version('pytest')}")
    _line(True, "Python", f"{platform.python_version()} at {sys.executable}")
    _section("Extras")
    for extra, packages in _EXTRAS.items():
        versions = [f"{package} {version}" for package in packages if (version := _version(package))]
        installed = len(versions) == len(packages)
        remedy = f'not installed; in your copy of persona-test, run: pip install ".[{extra}]"'
        _line(installed or None, extra, ", ".join(versions) if installed else remedy)
    _section("Device")
    _line(*_device())
    _section("Keys")
    others = sorted(name for name in os.environ if name.endswith("_API_KEY") and name not in _KEYS)
    for name in (*_KEYS, *others):
        is_set = bool(os.environ.get(name, "").strip())
        _line(is_set or None, name, "set" if is_set else "not set")
    _section("Cache")
    cache_works, state = _cache(options.cache_dir)
    _line(cache_works, options.cache_dir, state)
    _section("Models")
    usable = [_model(name) for name in options.model or [DEFAULT_MODEL]]
    return 0 if cache_works and (all(usable) or not options.model) else 1


def _section(title: str) -> None:
    print(title, flush=True)


def _line(usable: bool | None, name: str, detail: str) -> None:
    """None is for what is absent and optional."""
    mark = {True: "ok", False: "NO", None: "--"}[usable]
    print(redact(f"  {mark}  {name:<18} {detail}"), flush=True)


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _device() -> tuple[bool | None, str, str]:
    cores = f"{len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()} cores"
    if not _version("torch"):
        return None, "cpu", f"{cores}; local models need the local extra"
    try:
        import torch
    except (ImportError, OSError) as error:
        return False, "torch", f"cannot be imported: {error}"
    if torch.cuda.is_available():
        cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        return True, "cuda", ", ".join(f"{card.name} ({card.total_memory / 2**30:.0f} GiB)" for card in cards)
    if torch.backends.mps.is_available():
        return True, "mps", "Apple's GPU"
    return True, "cpu", f"{cores}; {'no GPU was found' if torch.version.cuda else 'this build of torch has no CUDA'}"


def _cache(location: str) -> tuple[bool, str]:
    from persona_test.models.cache import is_url, open_store

    if not is_url(location):
        nearest = next(path for path in (Path(location), *Path(location).absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            return False, f"{nearest} is not a folder that can be written"
        if not Path(location).exists():
            return True, "the first run will make it"
    try:
        store = open_store(location)
        try:
            store.get("doctor")
        finally:
            store.close()
    except PersonaTestError as error:
        return False, str(error)
    return True, "readable"


def _model(name: str) -> bool:
    from persona_test.models import diagnose

    try:
        usable, detail = diagnose(name)
    except PersonaTestError as error:
        usable, detail = False, str(error)
    # An address that was refused for holding a key must not be shown.
    _line(usable, re.split("@|://", name)[0] if "://" in name else name, detail)
    return usable
