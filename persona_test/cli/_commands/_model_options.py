"""The options of every command that calls a model. They mirror the plugin's."""

from __future__ import annotations

import argparse
import json
from typing import Any

from persona_test.models._cache import MODES
from persona_test.models._pool import DEFAULT_CACHE_DIR, DEFAULT_CONCURRENCY, ModelPool, StandalonePool


def add_cache_dir_option(parser: argparse._ActionsContainer, *, default: str = DEFAULT_CACHE_DIR) -> None:
    parser.add_argument(
        "--cache-dir",
        default=default,
        metavar="DIR",
        help=f"the cache's folder, or a redis:// URL (default: {DEFAULT_CACHE_DIR})",
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """The command names its models itself, as `--model` or `--judge`."""
    group = parser.add_argument_group("model calls")
    add_cache_dir_option(group)
    add = group.add_argument
    add("--cache", choices=MODES, default="use", help="what to do with cached replies (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="seed of all sampling (default: %(default)s)")
    add("--concurrency", type=int, default=DEFAULT_CONCURRENCY, metavar="N", help="calls in flight at once")
    add("--max-cost", type=float, metavar="USD", help="stop before spending more than this")
    add("--price", type=_prices, metavar="IN,OUT", help="US dollars per million input and output tokens")
    add("--setting", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="such as temperature=0.7")
    add("--reasoning-tokens", type=int, default=0, metavar="N", help="extra room in each reply for reasoning")


def open_pool(options: argparse.Namespace) -> ModelPool:
    """Close it with `with`."""
    return StandalonePool(
        cache_mode=options.cache,
        cache_dir=options.cache_dir,
        seed=options.seed,
        concurrency=options.concurrency,
        max_cost=options.max_cost,
        prices=options.price,
        settings=dict(options.setting),
        reasoning_tokens=options.reasoning_tokens,
    )


def _prices(text: str) -> tuple[float, float]:
    try:
        input_price, output_price = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not two prices, such as 0.15,0.60") from None
    return input_price, output_price


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as temperature=0.7")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value
