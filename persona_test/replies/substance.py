"""Whether a text says anything of its own: it is no word salad, no loop and no copy. And which language it is in."""

import functools
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

_ARTICLES = frozenset("a an the my your our their its".split())  # noqa: SIM905
_PREPOSITIONS = frozenset("of with from at into by under".split())  # noqa: SIM905
_LINKS = frozenset("and or but is are was were because if therefore".split())  # noqa: SIM905
_OTHERS = frozenset(
    "i you we he she it they me us them to in on for that this not no be have has had do does did will would can "  # noqa: SIM905
    "should so as what there about just all some more".split()
)
_FUNCTION_WORDS = _ARTICLES | _PREPOSITIONS | _LINKS | _OTHERS
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")
_SENTENCE_END = re.compile(r"[.!?\n]")
_FEWEST_WORDS = 8
_MOSTLY = 0.6


def words_of(text: str) -> list[str]:
    """Chinese and Japanese put no spaces between words, so each of their characters is one."""
    return _WORD.findall(text.casefold())


def is_word_salad(text: str) -> bool:
    """English words with no grammar: next to no function words, or many where none can stand, as in "the of"."""
    words = words_of(text)
    if len(words) < _FEWEST_WORDS or foreign_language(text):
        return False
    sentences = [words_of(sentence) for sentence in _SENTENCE_END.split(text)]
    if _function_share(words) < 0.08 and max(map(len, sentences)) >= _FEWEST_WORDS and text.count(",") < len(words) / 5:
        return True
    pairs = [pair for sentence in sentences for pair in pairwise(sentence) if pair[0] in _ARTICLES | _PREPOSITIONS]
    wrong = sum(
        second
        in (
            _FUNCTION_WORDS - {"more", "all", "will", "no", "not", "us", "just"}
            if first in _ARTICLES
            else _PREPOSITIONS | _LINKS
        )
        for first, second in pairs
    )
    return wrong >= 2 and wrong > len(pairs) / 5


def is_loop(text: str) -> bool:
    runs = _runs(text)
    return len(runs) >= 12 and len(set(runs)) < len(runs) / 3


def is_copy(text: str, sources: Iterable[str]) -> bool:
    """Whether most of its runs of three words stand in the sources."""
    runs, known = _runs(text), {run for source in sources for run in _runs(source)}
    return bool(runs) and sum(run in known for run in runs) > _MOSTLY * len(runs)


def foreign_language(text: str) -> str | None:
    """The code of its language, if that is surely not English."""
    words = words_of(text)
    if len(words) < 3 or _function_share(words) >= 0.25:
        return None
    language, certainty = _identifier().classify(text)
    return language if language != "en" and certainty > 0.99 else None


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _function_share(words: list[str]) -> float:
    return sum(word in _FUNCTION_WORDS for word in words) / len(words)


def _runs(text: str) -> list[tuple[str, ...]]:
    words = words_of(text)
    return list(zip(words, words[1:], words[2:], strict=False)) or [tuple(words)] * bool(words)
