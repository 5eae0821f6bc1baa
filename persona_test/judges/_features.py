"""What a fitted judge sees of a text: blocks of numbers that do not depend on any label."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Embed = Callable[[Sequence[str]], Any]

# Fitted files hold weights for these features, so a change here needs a new format.
MOST_TERMS = 2000
LEAST_TEXTS_PER_TERM = 3
# Well inside the context length of a sentence encoder, which would silently drop the rest.
_LONGEST_PIECE = 100
# Beside an embedding of length 1.
_CUE_WEIGHT = 0.3
# Part of the file format, so it does not follow changes to `replies.languages.SENTENCE_END`.
_STORED_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_TOKEN = re.compile(r"\w+|[?!]")
# Ways of speaking that a sentence encoder, which is trained on topics, hardly keeps. All but two are English.
_CUES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"[?？]",
        r"\d+",
        r"\b(?:i|me|my|myself)\b",
        r"\b(?:we|us|our)\b",
        r"\b(?:you|your)\b",
        r"\b(?:he|she|him|her|his)\b",
        r"\b(?:they|them|their)\b",
        r"\b(?:was|were|had|did|went|came|ago|\w{3,}ed)\b",
        r"\b(?:because|therefore|since|so that|that's why|that is why|otherwise|thus)\b",
        r"\b(?:should|must|ought|have to|has to|need to)\b",
        r"\b(?:but|however|although|disagree|on the other hand)\b",
        r"\b(?:agree|exactly|good point|(?:is|are|'s|'re) (?:\w+ )?(?:right|true))\b",
        r"\b(?:said|mentioned|colleague|gentleman|lady|speaker)\b",
        r"\b(?:for example|for instance)\b",
        r"\b(?:question|ask|wonder|like to know)\w*",
    )
]


def pieces(text: str) -> list[str]:
    """Sentences, with over-long ones cut."""
    found = []
    for sentence in _STORED_SENTENCE_BREAK.split(text):
        words = sentence.split()
        found += [" ".join(words[start : start + _LONGEST_PIECE]) for start in range(0, len(words), _LONGEST_PIECE)]
    return found or [""]


def dense_blocks(texts: Sequence[str], embed: Embed) -> dict[str, Array]:
    """The mean of a text's sentence embeddings, their largest values (one sentence can decide a label), and cues."""
    split = [pieces(text) for text in texts]
    vectors = np.asarray(embed([piece for text in split for piece in text]), dtype=float)
    by_text = np.split(vectors, np.cumsum([len(text) for text in split])[:-1])
    means = np.array(
        [
            np.average(rows, axis=0, weights=[len(piece) + 1 for piece in text])
            for rows, text in zip(by_text, split, strict=True)
        ]
    )
    return {
        "mean": _unit_rows(means),
        "peak": np.array([rows.max(axis=0) for rows in by_text]),
        "cues": np.array([_cues(text) for text in texts]),
    }


def sentence_features(sentences: Sequence[str], embed: Embed) -> Array:
    cues = [[bool(cue.search(sentence.replace("’", "'"))) for cue in _CUES] for sentence in sentences]
    return np.hstack([np.asarray(embed(sentences), dtype=float), _CUE_WEIGHT * np.array(cues)])


def learn_terms(texts: Sequence[str]) -> dict[str, float]:
    """The commonest words and pairs of words, each with its inverse document frequency."""
    counts = Counter(term for text in texts for term in set(_terms(text)))
    common = sorted(counts, key=lambda term: (-counts[term], term))[:MOST_TERMS]
    return {term: 1 + math.log(len(texts) / counts[term]) for term in common if counts[term] >= LEAST_TEXTS_PER_TERM}


def term_block(texts: Sequence[str], terms: Mapping[str, float]) -> Array:
    columns = {term: column for column, term in enumerate(terms)}
    block = np.zeros((len(texts), len(terms)))
    for row, text in enumerate(texts):
        for term, count in Counter(_terms(text)).items():
            if term in columns:
                block[row, columns[term]] = (1 + math.log(count)) * terms[term]
    return _unit_rows(block)


def _terms(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.casefold())
    return [*tokens, *map(" ".join, pairwise(tokens))]


def _cues(text: str) -> list[float]:
    counts = [len(cue.findall(text.replace("’", "'"))) for cue in _CUES]
    words = len(text.split())
    return [math.log1p(words), math.sqrt(words), *map(math.log1p, counts), *(float(count > 0) for count in counts)]


def _unit_rows(block: Array) -> Array:
    return block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-12)
