"""Cache maintenance: counting entries, pruning them, and moving them as a JSON Lines file."""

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

from persona_test.core.errors import InputError
from persona_test.files.writing import refuse_to_replace
from persona_test.models.cache._stores import FORMAT, CacheEntry, Store, parse_entry
from persona_test.models.http import MAX_REPLY_BYTES

_HEADER = {"format": FORMAT, "holds": "persona-test cache"}
# JSON can take six characters for one.
_LONGEST_LINE = 6 * MAX_REPLY_BYTES + 2**16
_BATCH = 1000


@dataclass(kw_only=True)
class ModelEntries:
    """How much the cache holds for one model."""

    entries: int = 0
    size: int = 0
    oldest: int
    newest: int


def count_entries(store: Store) -> tuple[dict[str, ModelEntries], int]:
    """What is stored for each model, and how many entries are damaged."""
    by_model: dict[str, ModelEntries] = {}
    damaged = 0
    for _, text in store.items():
        entry = parse_entry(text, store.place)
        if entry is None:
            damaged += 1
        elif entry.kind != "revision":
            held = by_model.setdefault(entry.model, ModelEntries(oldest=entry.created, newest=entry.created))
            held.entries += 1
            held.size += len(text)
            held.oldest, held.newest = min(held.oldest, entry.created), max(held.newest, entry.created)
    return by_model, damaged


def prune(store: Store, *, model: str = "*", older_than_days: float | None = None, dry_run: bool = False) -> int:
    """Delete damaged entries and those that match both filters, and return their number."""
    keys, count = [], 0
    for key, text in store.items():
        entry = parse_entry(text, store.place)
        is_revision = entry is not None and entry.kind == "revision"
        # A model's revision is needed to find its newer replies too, so it never counts as old.
        is_old = older_than_days is None or (
            entry and not is_revision and entry.created < time.time() - older_than_days * 86400
        )
        if entry is None or (is_old and _matches(entry, model)):
            keys.append(key)
            count += not is_revision
    if keys and not dry_run:
        store.delete(keys)
    return count


def export(store: Store, path: Path, *, model: str = "*") -> int:
    """Write entries to a file, and return their number. The last line holds a count, which reveals truncation."""
    refuse_to_replace(path, "cache export", lambda path: _is_header(next(_lines(path), (0, b""))[1]))
    draft, lines, replies = path.with_name(f".{path.name}.{os.getpid()}.tmp"), 0, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (gzip.open if path.suffix == ".gz" else open)(draft, "wt", encoding="ascii", newline="\n") as file:
            print(json.dumps(_HEADER), file=file)
            for key, text in store.items():
                entry = parse_entry(text, store.place)
                if entry is not None and _matches(entry, model):
                    print(entry.to_json(key=key), file=file)
                    lines += 1
                    replies += entry.kind != "revision"
            print(json.dumps({"entries": lines}), file=file)
        if not replies:
            raise InputError(f"The cache {store.place} holds nothing for {model!r}, so {path} was not written.")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return replies


def import_(store: Store, path: Path, *, replace: bool = False) -> tuple[int, int]:
    """Add a file's entries, and return how many were added and how many were there. A faulty file adds nothing."""
    total = sum(entry.kind != "revision" for _, entry in _exported(path))
    added, entries = 0, _exported(path)
    while batch := list(itertools.islice(entries, _BATCH)):
        new = {key: entry for key, entry in batch if replace or _is_new(store, key, entry)}
        if new:
            store.put({key: entry.to_json() for key, entry in new.items()})
        added += sum(entry.kind != "revision" for entry in new.values())
    return added, total - added


def _is_header(line: bytes) -> bool:
    return bool(re.search(rb'"holds": ?"persona-test cache"', line[:100]))


def _is_new(store: Store, key: str, entry: CacheEntry) -> bool:
    held = parse_entry(store.get(key) or "", store.place)
    return held is None or (entry.kind == "revision" and entry.created > held.created)


def _matches(entry: CacheEntry, model: str) -> bool:
    return entry.model == model or fnmatch.fnmatchcase(entry.model, model)


def _exported(path: Path) -> Iterator[tuple[str, CacheEntry]]:
    lines = _lines(path)
    _, header = next(lines, (0, b""))
    if not _is_header(header):
        raise InputError(f"{path} is not a file that `persona-test cache export` wrote.")
    parse_entry(header, str(path))  # Refuses a later format.
    count, announced, damaged = 0, None, []
    for number, line in lines:
        if footer := re.fullmatch(rb'\{"entries": ?(\d+)}\s*', line):
            announced = int(footer[1])
        elif (entry := parse_entry(line, str(path))) and re.fullmatch(
            "[0-9a-f]{64}", key := str(json.loads(line).get("key"))
        ):
            count += 1
            yield key, entry
        else:
            damaged.append(str(number))
    if damaged:
        raise InputError(f"{path} is damaged at line {', '.join(damaged[:20])}. Export it again; nothing was imported.")
    if announced != count:
        raise InputError(f"{path} lacks some of its lines. Export or copy it again; nothing was imported.")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                if len(line) >= _LONGEST_LINE:
                    raise InputError(f"{path}, line {number} is longer than any cache entry can be.")
                if line.strip():
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Nothing was imported.") from None
