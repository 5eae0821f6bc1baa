"""Show, prune, export or import the cache of model replies."""

from __future__ import annotations

import argparse
import time
from contextlib import closing
from pathlib import Path

from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.models.cache import Store, open_store, upkeep
from persona_test.models.options import DEFAULT_CACHE_DIR

TASK = commands.SET_UP


def configure(parser: argparse.ArgumentParser) -> None:
    where = f"the cache's folder, or a redis:// URL (default: {DEFAULT_CACHE_DIR})"
    parser.add_argument("--cache-dir", default=DEFAULT_CACHE_DIR, metavar="DIR", help=where)
    parser.set_defaults(action=_show)
    actions = parser.add_subparsers(metavar="ACTION")
    parsers = {}
    for name, action in {"show": _show, "prune": _prune, "export": _export, "import": _import}.items():
        parsers[name] = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        # Suppressed, the default does not undo a --cache-dir given before the action.
        parsers[name].add_argument("--cache-dir", default=argparse.SUPPRESS, metavar="DIR", help=where)
        parsers[name].set_defaults(action=action)
    for name in ("prune", "export"):
        parsers[name].add_argument("--model", metavar="GLOB", help="only the entries of these models")
    parsers["prune"].add_argument("--older-than", type=float, metavar="DAYS", help="only entries older than this")
    parsers["prune"].add_argument("--all", action="store_true", help="every entry")
    parsers["prune"].add_argument("--dry-run", action="store_true", help="count them, and delete nothing")
    parsers["export"].add_argument("file", type=Path, help="JSON Lines; compressed if its name ends in .gz")
    parsers["import"].add_argument("file", type=Path)
    parsers["import"].add_argument("--replace", action="store_true", help="overwrite entries that are already there")


def run(options: argparse.Namespace) -> int:
    with closing(open_store(options.cache_dir)) as store:
        options.action(store, options)
    return 0


def _show(store: Store, options: argparse.Namespace) -> None:
    """count the entries of each model (the default action)"""
    by_model, damaged = upkeep.count_entries(store)
    print(f"{store.place}: {sum(holding.entries for holding in by_model.values()):,} entries")
    if by_model:
        print(f"{'entries':>9}  {'kB':>8}  {'oldest':10}  {'newest':10}  model")
    for model, held in sorted(by_model.items()):
        name = model if model.isprintable() else repr(model)
        print(f"{held.entries:9,}  {held.size / 1000:8,.1f}  {_day(held.oldest)}  {_day(held.newest)}  {name}")
    if damaged:
        print(f"{damaged:,} more are damaged. Any `persona-test cache prune` removes them.")


def _prune(store: Store, options: argparse.Namespace) -> None:
    """delete entries by age or model"""
    if options.all == (options.model is not None or options.older_than is not None):
        raise InputError("Say what to delete: --older-than DAYS, --model GLOB or both, or else --all.")
    if options.older_than is not None and not options.older_than >= 0:
        raise InputError(f"--older-than is {options.older_than:g}. Give a number of days from 0 up.")
    model = "*" if options.model is None else options.model
    count = upkeep.prune(store, model=model, older_than_days=options.older_than, dry_run=options.dry_run)
    print(f"{'Would delete' if options.dry_run else 'Deleted'} {count:,} entries from {store.place}.")


def _export(store: Store, options: argparse.Namespace) -> None:
    """write entries to a file"""
    count = upkeep.export(store, options.file, model="*" if options.model is None else options.model)
    print(f"Wrote {count:,} entries to {options.file}.")


def _import(store: Store, options: argparse.Namespace) -> None:
    """add the entries of an exported file"""
    added, present = upkeep.import_(store, options.file, replace=options.replace)
    print(f"Added {added:,} entries to {store.place}; {present:,} were already there.")


def _day(epoch: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(epoch))
