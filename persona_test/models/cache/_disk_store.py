"""The embedded store: a diskcache folder with neither pickle nor eviction."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from persona_test.models.cache._stores import PATIENCE_SECONDS, Store, StoreError

T = TypeVar("T")

# diskcache's rows whose key and value are stored as they are. Claims expire; entries never do.
_ENTRIES = "FROM Cache WHERE raw = 1 AND mode = 1 AND expire_time IS NULL AND typeof(value) = 'text'"


class DiskStore(Store):
    """diskcache opens a connection per thread and writes whenever it opens. So one thread does all the writing
    through it, and reads share one plain connection, which also works in a read-only folder.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._file = Path(folder).expanduser().absolute() / "cache.db"
        self.place = str(self._file.parent)
        self._reading = threading.Lock()
        self._reader: sqlite3.Connection | None = None
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="persona-cache")
        self._cache: Any = None
        self._write_failure: str | None = None

    def get(self, key: str) -> str | None:
        rows = self._select(f"SELECT value {_ENTRIES} AND key = ?", key)
        return rows[0][0] if rows else None

    def items(self) -> Iterator[tuple[str, str]]:
        last = ""
        query = f"SELECT key, value {_ENTRIES} AND typeof(key) = 'text' AND key > ? ORDER BY key LIMIT 1000"
        while rows := self._select(query, last):
            yield from rows
            last = rows[-1][0]

    def put(self, entries: Mapping[str, str]) -> None:
        self._write_each(entries, lambda cache, key: cache.set(key, entries[key]))

    def delete(self, keys: Iterable[str]) -> None:
        self._write_each(keys, lambda cache, key: cache.delete(key))
        self._write(lambda cache: cache.expire())

    def claim(self, name: str, seconds: float) -> bool:
        return bool(self._write(lambda cache: cache.add(f"claim:{name}", "", expire=seconds)))

    def renew(self, names: Iterable[str], seconds: float) -> None:
        self._write_each(names, lambda cache, name: cache.touch(f"claim:{name}", expire=seconds))

    def release(self, name: str) -> None:
        self._write(lambda cache: cache.delete(f"claim:{name}"))

    def close(self) -> None:
        with self._reading:
            if self._reader is not None:
                self._reader.close()
                self._reader = None
        if self._cache is not None:
            with suppress(RuntimeError):
                self._writer.submit(self._cache.close)
        self._writer.shutdown()

    def _select(self, query: str, argument: str) -> list[Any]:
        with self._reading:
            try:
                if self._reader is None:
                    if not self._file.exists():
                        return []
                    self._reader = self._open_reader()
                return self._reader.execute(query, (argument,)).fetchall()
            except (sqlite3.Error, OSError) as error:
                # Another process has made the file, and is about to make the table.
                if "no such table" in str(error):
                    return []
                raise StoreError(f"The cache {self.place} cannot be read ({error}).") from None

    def _open_reader(self) -> sqlite3.Connection:
        try:
            return self._connect("mode=rw")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise
            # In a read-only or full folder SQLite cannot make the files that it keeps beside the database.
            return self._connect("immutable=1")

    def _connect(self, options: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._file.as_uri()}?{options}",
            uri=True,
            timeout=PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _write_each(self, keys: Iterable[str], change: Callable[[Any, str], object]) -> None:
        def change_all(cache: Any) -> None:
            with cache.transact():
                for key in keys:
                    change(cache, key)

        self._write(change_all)

    def _write(self, change: Callable[[Any], T]) -> T:
        try:
            done = self._writer.submit(self._apply, change)
        except RuntimeError:
            raise StoreError(f"The cache {self.place} is closed.") from None
        return done.result()

    def _apply(self, change: Callable[[Any], T]) -> T:
        from diskcache import Timeout

        # After one failure the writes queued behind it fail at once, so that their waits do not add up.
        if self._write_failure is None:
            try:
                if self._cache is None:
                    self._cache = self._open_cache()
                return change(self._cache)
            except Timeout:
                self._write_failure = "database is locked"
            except (sqlite3.Error, OSError, ValueError, TypeError) as error:
                self._write_failure = str(error)
        raise StoreError(f"The cache {self.place} cannot be written ({self._write_failure}).")

    def _open_cache(self) -> Any:
        import diskcache

        class TextOnly(diskcache.Disk):  # type: ignore[misc]
            """Keeps text in the database. Never unpickles (CVE-2025-69872), nor touches a file that a row names."""

            def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
                return 0, diskcache.core.MODE_RAW, None, value

            def get(self, key: object, raw: bool) -> object:
                return key

            def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
                return value

            def remove(self, file_path: str) -> None:
                pass

        if self._file.exists():
            # diskcache would wait a minute for a lock while it opens.
            with closing(self._connect("mode=rw")) as connection:
                connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
        is_new = not self._file.parent.exists()
        cache = diskcache.Cache(
            self.place,
            timeout=PATIENCE_SECONDS,
            disk=TextOnly,
            eviction_policy="none",
            cull_limit=0,
            sqlite_mmap_size=0,
        )
        if is_new:
            (self._file.parent / ".gitignore").write_text("*\n", encoding="utf-8")
        return cache
