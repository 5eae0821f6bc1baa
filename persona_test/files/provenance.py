"""What a research command records so that its result can be reproduced: the version, the seed and the settings."""

from __future__ import annotations

import argparse
import json
from typing import TypedDict

from persona_test.core import VERSION
from persona_test.core.secrets import HIDDEN, names_a_secret, redact

# These decide where results go and what a run costs, and change no result.
_NOT_SETTINGS = {"seed", "out", "concurrency", "cache", "cache_dir", "requests_per_minute", "max_cost", "price"}


class Provenance(TypedDict):
    version: str
    seed: int
    # By the option's name, as text, without secrets.
    settings: dict[str, str]


def provenance_of(options: argparse.Namespace, **resolved: object) -> Provenance:
    """The options of a command. `resolved` gives the values of those whose default the command works out itself."""
    settings = {
        name.replace("_", "-"): redact(_as_text(value))
        for name, value in sorted((vars(options) | resolved).items())
        if name not in _NOT_SETTINGS and value not in (None, []) and not callable(value)
    }
    return Provenance(version=VERSION, seed=options.seed, settings=settings)


def describe_provenance(provenance: Provenance) -> str:
    settings = "; ".join(f"{name} {value}" for name, value in provenance["settings"].items())
    return f"Run with persona-test {provenance['version']} and seed {provenance['seed']}. Settings: {settings}."


def _as_text(value: object) -> str:
    match value:
        case list():
            return ", ".join(map(_as_text, value))
        case dict():
            return "+".join(map(_as_text, value.items()))
        case (str(name), setting):
            shown = json.dumps(setting) if isinstance(setting, dict | list) else setting
            return f"{name}={HIDDEN if names_a_secret(name) or 'header' in name.lower() else shown}"
    return str(value)
