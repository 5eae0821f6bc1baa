"""The embedded store: a diskcache folder with neither pickle nor eviction."""

import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import diskcache

from persona_test.models.cache._stores import TIMEOUT_SECONDS, Store, StoreError

T = TypeVar("T")

_LOCK = "claim:"
# A cache of at most this size is read whole, once a run has read so many entries and such a fraction of all.
_MOST_BYTES_AHEAD, _FEWEST_READS, _USED_FRACTION = 32 * 2**20, 200, 0.05
_ERRORS = (sqlite3.Error, OSError, ValueError, TypeError, diskcache.Timeout)


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """Keeps text in the database. It never unpickles (CVE-2025-69872), nor touches a file that a row names."""

    def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, value

    def get(self, key: object, raw: bool) -> object:
        return key

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> object:
        return value if mode == diskcache.core.MODE_RAW and isinstance(value, str) else None

    def remove(self, file_path: str) -> None:
        pass


class DiskStore(Store):
    """diskcache opens a connection for each thread, and hundreds of threads would run out of file descriptors. So
    one worker thread does everything, except that the thread that runs the cached cases reads for itself.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._file = Path(folder).expanduser().absolute() / "cache.db"
        self.place = str(self._file.parent)
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="persona-cache")
        self._cache: Any = None
        self._reader, self._reads, self._reads_before_all = threading.get_ident(), 0, 0
        self._ahead: dict[str, str] = {}
        self._write_failure = ""
        self._cleanup = ExitStack()

    def get(self, key: str) -> str | None:
        # Each text that was read ahead is used once, so that a second look sees what another process has stored.
        if text := self._ahead.pop(key, None):
            return text
        if self._cache is not None and threading.get_ident() == self._reader:
            with suppress(*_ERRORS):
                self._reads += 1
                if self._reads == self._reads_before_all:
                    self._ahead = {key: self._cache.get(key) for key in self._cache}
                return self._cache.get(key)
        return self._read(lambda cache: cache.get(key))

    def items(self) -> Iterator[tuple[str, str]]:
        for key in self._read(lambda cache: list(cache.iterkeys())) or ():
            if isinstance(key, str) and not key.startswith(_LOCK) and (text := self.get(key)) is not None:
                yield key, text

    def put(self, entries: Mapping[str, str]) -> None:
        for key in entries:
            self._ahead.pop(key, None)
        self._write(lambda cache: [cache.set(key, text) for key, text in entries.items()])

    def delete(self, keys: Iterable[str]) -> None:
        self._write(lambda cache: ([cache.delete(key) for key in keys], cache.expire()))

    def lock(self, name: str, seconds: float) -> bool:
        return self._write(lambda cache: cache.add(_LOCK + name, "", expire=seconds))

    def renew(self, names: Iterable[str], seconds: float) -> None:
        self._write(lambda cache: [cache.touch(_LOCK + name, expire=seconds) for name in names])

    def unlock(self, name: str) -> None:
        self._write(lambda cache: cache.delete(_LOCK + name))

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()
            with suppress(RuntimeError):
                self._worker.submit(self._cache.close)
        self._worker.shutdown()
        self._cache = None
        self._cleanup.close()

    def _read(self, query: Callable[[Any], T]) -> T | None:
        def read() -> T | None:
            if self._cache is None and not self._file.exists():
                return None
            try:
                return query(self._open())
            except _ERRORS as error:
                raise StoreError(f"The cache {self.place} cannot be read ({error}).") from None

        return self._in_worker(read)

    def _write(self, change: Callable[[Any], T]) -> T:
        def write() -> T:
            # After one failure the queued writes fail at once, so that their timeouts do not add up.
            try:
                if not self._write_failure:
                    self._open()
                if not self._write_failure:
                    with self._cache.transact():
                        return change(self._cache)
            except _ERRORS as error:
                self._write_failure = str(error) or "database is locked"
            raise StoreError(f"The cache {self.place} cannot be written ({self._write_failure}).")

        return self._in_worker(write)

    def _in_worker(self, job: Callable[[], T]) -> T:
        try:
            done = self._worker.submit(job)
        except RuntimeError:
            raise StoreError(f"The cache {self.place} is closed.") from None
        return done.result()

    def _open(self) -> Any:
        if self._cache is None:
            is_new = not self._file.parent.exists()
            try:
                if self._file.exists():
                    # diskcache would wait a minute for a lock while it opens.
                    with closing(sqlite3.connect(self._file, timeout=TIMEOUT_SECONDS)) as connection:
                        connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
                self._cache = _open_cache(self.place)
            except sqlite3.OperationalError as error:
                # diskcache writes whenever it opens. A cache that is read-only, full or locked is read from a copy.
                self._write_failure = str(error)
                copy = self._cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                for file in self._file.parent.glob("cache.db*"):
                    shutil.copyfile(file, Path(copy, file.name))
                self._cache = _open_cache(copy)
            # Reads in a row take a quarter of the time of reads between cases.
            if self._cache.volume() <= _MOST_BYTES_AHEAD:
                self._reads_before_all = max(_FEWEST_READS, int(len(self._cache) * _USED_FRACTION))
            if is_new:
                (self._file.parent / ".gitignore").write_text("*\n", encoding="utf-8")
        return self._cache


def _open_cache(folder: str) -> Any:
    return diskcache.Cache(
        folder, timeout=TIMEOUT_SECONDS, disk=_TextOnly, eviction_policy="none", cull_limit=0, sqlite_mmap_size=0
    )
