"""Looking after a cache: what it holds, pruning it, and moving it as a JSON Lines file."""

from __future__ import annotations

import fnmatch
import gzip
import itertools
import json
import os
import re
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files.writing import refuse_to_replace
from persona_test.models.cache._stores import FORMAT, Store, Stored, check_entry, read_entry
from persona_test.models.http import MAX_REPLY_BYTES

_EXPORT = "persona-test cache"
# JSON can take six characters for one.
_LONGEST_LINE = 6 * MAX_REPLY_BYTES + 2**16
_BATCH = 1000


@dataclass(kw_only=True)
class Holding:
    entries: int = 0
    size: int = 0
    oldest: int
    newest: int


def holdings(store: Store) -> tuple[dict[str, Holding], int]:
    """What is held for each model, and how many entries are damaged."""
    by_model: dict[str, Holding] = {}
    damaged = 0
    for _, text in store.items():
        entry = read_entry(text, store.place)
        if entry is None:
            damaged += 1
        elif entry["kind"] != "revision":
            created = entry["created"]
            holding = by_model.setdefault(entry["model"], Holding(oldest=created, newest=created))
            holding.entries += 1
            holding.size += len(text)
            holding.oldest, holding.newest = min(holding.oldest, created), max(holding.newest, created)
    return by_model, damaged


def prune(store: Store, *, model: str = "*", older_than_days: float | None = None, dry_run: bool = False) -> int:
    """Delete damaged entries, and those that match both filters."""
    doomed, revisions = [], []
    for key, text in store.items():
        entry = read_entry(text, store.place)
        if entry is None:
            doomed.append(key)
        elif _matches(entry, model):
            if entry["kind"] == "revision":
                revisions.append(key)
            elif older_than_days is None or entry["created"] < time.time() - older_than_days * 86400:
                doomed.append(key)
    # A model's revision finds its newer replies too, so its own age does not count.
    keys = doomed + (revisions if older_than_days is None else [])
    if keys and not dry_run:
        store.delete(keys)
    return len(doomed)


def export(store: Store, path: Path, *, model: str = "*") -> int:
    """The last line gives the count, so that a file cut short is noticed."""
    refuse_to_replace(path, "cache export", _is_export)
    draft, lines, replies = path.with_name(f".{path.name}.{os.getpid()}.tmp"), 0, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with gzip.open(draft, "wb") if path.suffix == ".gz" else draft.open("wb") as file:
            file.write(_line({"format": FORMAT, "holds": _EXPORT}))
            for key, text in store.items():
                entry = read_entry(text, store.place)
                if entry is not None and _matches(entry, model):
                    file.write(_line({"key": key, **entry}))
                    lines += 1
                    replies += entry["kind"] != "revision"
            file.write(_line({"entries": lines}))
        if not replies:
            raise InputError(f"The cache {store.place} holds nothing for {model!r}, so {path} was not written.")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return replies


def import_(store: Store, path: Path, *, replace: bool = False) -> tuple[int, int]:
    """How many entries were added, and how many were already there. A file with any fault adds nothing."""
    total = sum(entry["kind"] != "revision" for _, entry in _exported(path))
    added, entries = 0, _exported(path)
    while batch := list(itertools.islice(entries, _BATCH)):
        new = {key: entry for key, entry in batch if replace or _gives_way(store, key, entry)}
        if new:
            store.put({key: json.dumps(entry, separators=(",", ":")) for key, entry in new.items()})
        added += sum(entry["kind"] != "revision" for entry in new.values())
    return added, total - added


def _is_export(path: Path) -> bool:
    _, header = next(_rows(path), (0, None))
    return isinstance(header, dict) and header.get("holds") == _EXPORT


def _gives_way(store: Store, key: str, entry: Stored) -> bool:
    held = read_entry(store.get(key) or "", store.place)
    return held is None or (entry["kind"] == "revision" and entry["created"] > held["created"])


def _matches(entry: Stored, model: str) -> bool:
    return entry["model"] == model or fnmatch.fnmatchcase(entry["model"], model)


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _exported(path: Path) -> Iterator[tuple[str, Stored]]:
    rows = _rows(path)
    _, header = next(rows, (0, None))
    if not isinstance(header, dict) or header.get("holds") != _EXPORT:
        raise InputError(f"{path} is not a file that `persona-test cache export` wrote.")
    check_entry(header, str(path))
    count, announced = 0, None
    damaged: list[str] = []
    for number, row in rows:
        if isinstance(row, dict) and row.keys() == {"entries"}:
            announced = row["entries"]
            continue
        count += 1
        entry = check_entry(row, str(path))
        key = row.pop("key", None) if entry else None
        if entry and isinstance(key, str) and re.fullmatch("[0-9a-f]{64}", key):
            yield key, entry
        elif len(damaged) < 20:
            damaged.append(str(number))
        else:
            break
    if damaged:
        raise InputError(f"{path} is damaged at line {', '.join(damaged)}. Export it again; nothing was imported.")
    if announced != count:
        raise InputError(f"{path} lacks some of its lines. Export or copy it again; nothing was imported.")


def _rows(path: Path) -> Iterator[tuple[int, Any]]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                if len(line) >= _LONGEST_LINE:
                    raise InputError(f"{path}, line {number} is longer than any cache entry can be.")
                if line.strip():
                    yield number, _parsed(line)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Nothing was imported.") from None


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
