"""Finds a persona's memories by BM25."""

from __future__ import annotations

import atexit
import contextlib
import copy
import datetime
import itertools
import math
import os
import string
import tempfile
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

import numpy as np
import regex
from rank_bm25 import BM25Okapi

if TYPE_CHECKING:
    from persona_test.core.personas import Memory

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
# Marks belong to their word: `re`'s \w would split Devanagari at every vowel sign.
_WORDS = regex.compile(rf"(?V1)([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)")
_KEPT = string.ascii_letters + string.digits
_ASCII_WORDS = bytes(ord(chr(code).lower()) if chr(code) in _KEPT else ord(" ") for code in range(256))
_TYPOGRAPHY = regex.compile("[‘’“”–—…§\xa0]")
# Among a few memories even these words have a high IDF, and would recall unrelated memories.
_STOP_WORDS = frozenset(
    "a an and are as at be by did do does for from how i in is it my of on or s that the this to was were what when "  # noqa: SIM905
    "which who with would you your".split()
)


def tokenize(text: str) -> list[str]:
    """Lower-case words. Scripts that use no spaces give their characters and pairs of characters."""
    if text.isascii() or (text := _TYPOGRAPHY.sub(" ", text)).isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    tokens: list[str] = []
    for run, word in _WORDS.findall(unicodedata.normalize("NFKC", text).casefold()):
        tokens += [word] if word else [*run, *map("".join, itertools.pairwise(run))]
    return tokens


class PositiveBM25(BM25Okapi):  # type: ignore[misc]
    """With Lucene's IDF. The library's own is zero or negative for a term in half of the documents."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        by_count = {count: math.log1p((self.corpus_size - count + 0.5) / (count + 0.5)) for count in set(nd.values())}
        self.idf = dict(zip(nd, map(by_count.__getitem__, nd.values()), strict=True))


class MemoryIndex:
    """rank-bm25's statistics as postings: a query reads only the memories that share a term with it."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self.memories = memories
        records = list(memories)
        bm25 = PositiveBM25(tokenize(memory.text) for memory in records)
        self._days = np.array([memory.date.toordinal() if memory.date else 0 for memory in records], np.int32)
        self._k1 = bm25.k1
        self._damping = bm25.k1 * (1 - bm25.b + bm25.b * np.array(bm25.doc_len) / (bm25.avgdl or 1))
        # Terms are kept as their hashes, since the words of a thousand vocabularies would outweigh the postings.
        terms = np.fromiter(map(hash, bm25.idf), np.int64)
        in_order = np.argsort(terms)
        self._terms, self._idf = terms[in_order], np.fromiter(bm25.idf.values(), np.float32)[in_order]
        flatten = itertools.chain.from_iterable
        posted = np.fromiter(map(hash, flatten(bm25.doc_freqs)), np.int64)
        counts = np.fromiter(flatten(map(dict.values, bm25.doc_freqs)), np.uint32)
        rows = np.arange(len(records), dtype=np.min_scalar_type(len(records))).repeat(list(map(len, bm25.doc_freqs)))
        by_term = np.argsort(posted)
        self._rows = rows[by_term]
        self._counts = counts[by_term].astype(np.min_scalar_type(counts.max(initial=0)))
        self._starts = np.append(np.searchsorted(posted[by_term], self._terms), len(posted)).astype(np.uint32)
        self.size = 2000 + sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))
        if isinstance(memories, tuple):
            # A suite's memories stay in their file, but the index keeps these alive.
            self.size += sum(150 + len(memory.text) for memory in records)

    def scores(self, query: str) -> np.ndarray:
        """The same numbers as `PositiveBM25.get_scores` gives for the query's distinct terms, less stop words."""
        terms = dict.fromkeys(tokenize(query))
        wanted = np.array([hash(term) for term in terms if term not in _STOP_WORDS], np.int64)
        places = np.searchsorted(self._terms, wanted)
        inside = places < len(self._terms)
        places = places[inside][self._terms[places[inside]] == wanted[inside]]
        if not len(places):
            return np.zeros(len(self._days))
        starts, ends = self._starts[places], self._starts[places + 1]
        spans = [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        rows = np.concatenate([self._rows[span] for span in spans], dtype=np.intp)
        counts = np.concatenate([self._counts[span] for span in spans], dtype=np.float64)
        weights = (self._idf[places] * (self._k1 + 1)).repeat(ends - starts) * counts / (counts + self._damping[rows])
        return np.bincount(rows, weights, minlength=len(self._days))

    def search(self, query: str, *, limit: int, before: datetime.date | None) -> list[Memory]:
        scores = self.scores(query)
        if before is not None:
            scores[self._days >= before.toordinal()] = 0
        rows = np.flatnonzero(scores)
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        # Ties keep the order of the file.
        return [self.memories[row] for row in rows[np.argsort(-scores[rows], kind="stable")[:limit]].tolist()]


class _Indexes:
    """A cache of indexes. When it outgrows `most_bytes`, the least recently used ones are evicted."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        # Building is pure Python, so threads would gain nothing from doing it side by side.
        self._lock = threading.Lock()
        # By identity. Each index holds its memories, so no other object can take their id.
        self._built: OrderedDict[int, MemoryIndex] = OrderedDict()
        self._size = 0
        # Every check goes through all personas, so an index that does not fit is put on disk, not built again.
        self._file: IO[bytes] | None = None
        self._on_disk: dict[int, tuple[MemoryIndex, int, list[str]]] = {}

    def get(self, memories: Sequence[Memory]) -> MemoryIndex:
        with self._lock:
            if (index := self._built.get(id(memories))) is None:
                index = self._built[id(memories)] = self._read_back(id(memories)) or MemoryIndex(memories)
                self._size += index.size
            self._built.move_to_end(id(memories))
            while self._size > self._most_bytes and len(self._built) > 1:
                key, oldest = self._built.popitem(last=False)
                self._size -= oldest.size
                # A tuple would be kept alive, and is small enough to index again.
                if key not in self._on_disk and not isinstance(oldest.memories, tuple):
                    with contextlib.suppress(OSError):
                        self._spill_to_disk(key, oldest)
            return index

    def _spill_to_disk(self, key: int, index: MemoryIndex) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            atexit.register(self._file.close)
        start, shell = self._file.seek(0, os.SEEK_END), copy.copy(index)
        names = [name for name, value in vars(index).items() if isinstance(value, np.ndarray)]
        for name in names:
            np.save(self._file, vars(shell).pop(name))
        self._file.flush()
        self._on_disk[key] = shell, start, names

    def _read_back(self, key: int) -> MemoryIndex | None:
        if self._file is None or key not in self._on_disk:
            return None
        shell, start, names = self._on_disk[key]
        self._file.seek(start)
        vars(index := copy.copy(shell)).update({name: np.load(self._file) for name in names})
        return index


# A tuple's index has to be built again once it is gone. A file's is only read back, so few need to stay.
_of_tuples, _of_files = _Indexes(64 * 2**20), _Indexes(4 * 2**20)


def recall(memories: Sequence[Memory], query: str, *, limit: int, before: datetime.date | None = None) -> list[Memory]:
    """Find the memories that best match a query.

    Args:
        memories: A persona's memories.
        query: The text to match, such as the user's last message.
        limit: The most memories to return.
        before: Leave out the memories of this day and later.

    Returns:
        The memories that share a word with the query, best first.
    """
    if not len(memories):
        return []
    indexes = _of_tuples if isinstance(memories, tuple) else _of_files
    # A list may be changed after it was indexed, so its index is not cached.
    index = MemoryIndex(tuple(memories)) if isinstance(memories, list) else indexes.get(memories)
    return index.search(query, limit=limit, before=before)
