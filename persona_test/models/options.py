"""The options of model calls, declared once for pytest and for every command that calls a model."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields

from persona_test.core.errors import InputError
from persona_test.core.options import COUNT, PATH, Option, Reading, ValueOf, nonempty, one_of, within

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_JUDGE = "nli:MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
DEFAULT_CACHE_DIR = ".persona-cache"
DEFAULT_CONCURRENCY = 32
# US dollars.
DEFAULT_MAX_COST = 5.0
CACHE_MODES = ("auto", "use", "replay", "refresh", "off")
KEY_VARIABLE = "PERSONA_API_KEY"
# These would change the reply's shape, or send the call somewhere that the cache key does not name.
RESERVED_SETTINGS = frozenset({"model", "messages", "stream", "n", "api_key", "api_base", "base_url"})


def check_name(name: str) -> str:
    """Refuse a model string that holds a key, before anything can print or store it."""
    __tracebackhide__ = True
    from persona_test.core.secrets import keep_secret, secrets_in_urls

    if secrets := secrets_in_urls(name):
        keep_secret(*secrets)
        raise InputError(f"A model's address must hold no key, because reports show it. Put it in {KEY_VARIABLE}.")
    return name


def check_setting(name: str, value: object) -> None:
    """Refuse a reserved setting, and mask credentials, such as `aws_secret_access_key` or those in `extra_headers`."""
    __tracebackhide__ = True
    _mask_secrets({name: value}, is_secret=False)
    if name == "api_key":
        raise InputError(
            f"A key cannot be a setting, because reports show those. Put it in {KEY_VARIABLE} for a server, "
            "or in the provider's own variable, such as OPENAI_API_KEY."
        )
    if name in RESERVED_SETTINGS:
        raise InputError(f"{name} cannot be a model setting.")


def _mask_secrets(value: object, *, is_secret: bool) -> None:
    from persona_test.core.secrets import keep_secret, names_a_secret

    if isinstance(value, Mapping):
        for name, inner in value.items():
            _mask_secrets(inner, is_secret=is_secret or names_a_secret(str(name)))
    elif is_secret and isinstance(value, str):
        keep_secret(value, *value.split()[1:])


def _setting(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    with contextlib.suppress(ValueError):
        value = json.loads(value)
    check_setting(nonempty(name.strip()), value)
    return name.strip(), value


def _prices(text: str) -> tuple[float, float]:
    for_input, for_output = map(within(float, 0), text.split(","))
    return for_input, for_output


MODEL_NAME = Reading(lambda text: check_name(nonempty(text)), "a model's name")
_SETTING = Reading(_setting, "KEY=VALUE, such as temperature=0.7")
_WIDTH = Reading(within(int, 1, 4096), "a whole number from 1 to 4096")
_RATE = Reading(within(float, 0.01), "a number above 0")
_COST = Reading(lambda text: math.inf if text == "none" else within(float, 0)(text), "an amount such as 2.50, or none")
_PRICES = Reading(_prices, "two prices such as 0.15,0.60")

CALL_OPTIONS = (
    Option("setting", "KEY=VALUE", _SETTING, "a setting for the model under test, such as temperature=0.7", "", "many"),
    Option("judge-setting", "KEY=VALUE", _SETTING, "a setting for the judge", "", "many"),
    Option("reasoning-tokens", "N", COUNT, "a fixed reasoning budget, added to every token limit", "0"),
    Option("seed", "N", Reading(int, "a whole number"), "the seed of samples and option orders", "0"),
    Option("concurrency", "N", _WIDTH, "how many cases and calls run at once, in all", str(DEFAULT_CONCURRENCY)),
    Option("cache", "MODE", one_of(CACHE_MODES), "auto (reuse pinned models), use, replay, refresh or off", "auto"),
    Option("resume", "RUN", Reading(nonempty, "a run's id"), "continue that run, and reuse what it paid for"),
    Option("cache-dir", "DIR", PATH, "the cache's folder, or a redis:// URL", DEFAULT_CACHE_DIR),
    Option("requests-per-minute", "N", _RATE, "start at most so many calls a minute to each remote model"),
    Option("max-cost", "USD", _COST, f"the cost limit, or none (default: {DEFAULT_MAX_COST:g} at known prices)"),
    Option("price", "IN,OUT", _PRICES, "US dollars per million input and output tokens, where the price is unknown"),
)
# The fields of `CallSettings` that are not named as their option is.
_OPTION_NAMES = {"settings": "setting", "judge_settings": "judge-setting", "cache_mode": "cache", "prices": "price"}


@dataclass(frozen=True, kw_only=True)
class CallSettings:
    """The values of `CALL_OPTIONS`."""

    settings: Mapping[str, object] = field(default_factory=dict)
    judge_settings: Mapping[str, object] = field(default_factory=dict)
    reasoning_tokens: int = 0
    seed: int = 0
    concurrency: int = DEFAULT_CONCURRENCY
    requests_per_minute: float | None = None
    cache_mode: str = "auto"
    cache_dir: str | os.PathLike[str] = DEFAULT_CACHE_DIR
    resume: str | None = None
    max_cost: float | None = None
    prices: tuple[float, float] | None = None

    def check(self) -> None:
        """Refuse invalid values that came from Python, and so were not parsed as options."""
        __tracebackhide__ = True
        if self.cache_mode not in CACHE_MODES:
            raise InputError(f"The cache mode is {self.cache_mode!r}. Choose one of: {', '.join(CACHE_MODES)}.")
        if self.concurrency < 1:
            raise InputError(f"The concurrency is {self.concurrency}. Give a number from 1 up.")
        amounts = (self.reasoning_tokens, *(self.prices or ()))
        if not ((self.max_cost or 0) >= 0 and all(0 <= amount < math.inf for amount in amounts)):
            raise InputError("The cost limit, the prices and the reasoning tokens must be numbers from 0 up.")
        for name, value in [*self.settings.items(), *self.judge_settings.items()]:
            check_setting(name, value)

    @classmethod
    def read(cls, value_of: ValueOf) -> CallSettings:
        """Collect the values by the options' names."""
        options = {each.name: each.name.replace("_", "-") for each in fields(cls)} | _OPTION_NAMES
        values = {name: value_of(option) for name, option in options.items()}
        values.update(settings=dict(values["settings"]), judge_settings=dict(values["judge_settings"]))
        return cls(**values)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add `CALL_OPTIONS` to a command, which declares its own `--model` or `--judge`."""
    group = parser.add_argument_group("model calls")
    for option in CALL_OPTIONS:
        many = option.times == "many"
        group.add_argument(
            f"--{option.name}",
            action="append" if many else "store",
            type=_argument_type(option.reading),
            default=[] if many else option.default or None,
            metavar=option.metavar,
            help=option.described,
        )


def _argument_type(reading: Reading) -> Callable[[str], object]:
    def parse(text: str) -> object:
        from persona_test.core.secrets import redact

        try:
            return reading.parse(text.strip())
        except ValueError:
            raise argparse.ArgumentTypeError(f"takes {reading.expected}, not {redact(text)!r}") from None
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse
