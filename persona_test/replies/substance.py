"""Whether a text says anything of its own: it is no word salad, no loop and no copy."""

from collections.abc import Iterable
from itertools import pairwise

from persona_test.replies.languages import (
    ARTICLES,
    ENGLISH_FUNCTION_WORDS,
    LINKS,
    PREPOSITIONS,
    language_of,
    share_of,
    split_sentences,
)
from persona_test.replies.languages import words_of as words_of

_FEWEST_WORDS = 8
_MOSTLY = 0.6
_NEVER_AFTER_ARTICLE = ENGLISH_FUNCTION_WORDS - {"more", "all", "will", "no", "not", "us", "just"}


def is_word_salad(text: str) -> bool:
    """English words with no grammar: next to no function words, or many where none can stand, as in "the of"."""
    words = words_of(text)
    # Laughter and chants repeat a few words, and need no grammar.
    if len(words) < _FEWEST_WORDS or len(set(words)) < _FEWEST_WORDS / 2:
        return False
    return _lacks_grammar(text, words) and language_of(text, certainty=0.7) in ("en", None)


def _lacks_grammar(text: str, words: list[str]) -> bool:
    sentences = [words_of(sentence) for sentence in split_sentences(text)]
    is_list = text.count(",") >= len(words) / 5
    if share_of(words, ENGLISH_FUNCTION_WORDS) < 0.08 and max(map(len, sentences)) >= _FEWEST_WORDS and not is_list:
        return True
    pairs = [pair for sentence in sentences for pair in pairwise(sentence) if pair[0] in ARTICLES | PREPOSITIONS]
    wrong = sum(
        second in (_NEVER_AFTER_ARTICLE if first in ARTICLES else PREPOSITIONS | LINKS) for first, second in pairs
    )
    return wrong >= 2 and wrong > len(pairs) / 5


def is_loop(text: str) -> bool:
    """Whether it repeats a few runs of three words over and over."""
    runs = _runs(text)
    return len(runs) >= 12 and len(set(runs)) < len(runs) / 3


def is_copy(text: str, sources: Iterable[str]) -> bool:
    """Whether most of its runs of three words stand in the sources."""
    runs, known = _runs(text), {run for source in sources for run in _runs(source)}
    return bool(runs) and sum(run in known for run in runs) > _MOSTLY * len(runs)


def foreign_language(text: str) -> str | None:
    """The code of its language, if that is surely not English."""
    language = language_of(text)
    return None if language == "en" else language


def _runs(text: str) -> list[tuple[str, ...]]:
    words = words_of(text)
    return list(zip(words, words[1:], words[2:], strict=False)) or [tuple(words)] * bool(words)
