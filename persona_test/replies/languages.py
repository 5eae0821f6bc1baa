"""Identifies the language of a text, and splits the text into sentences and words."""

from __future__ import annotations

import functools
import re
import threading
from collections.abc import Collection
from typing import Any

ARTICLES = frozenset("a an the my your our their its".split())  # noqa: SIM905
PREPOSITIONS = frozenset("of with from at into by under".split())  # noqa: SIM905
LINKS = frozenset("and or but is are was were because if therefore".split())  # noqa: SIM905
_OTHERS = frozenset(
    "i you we he she it they me us them to in on for that this not no be have has had do does did will would can "  # noqa: SIM905
    "should so as what there about just all some more".split()
)
ENGLISH_FUNCTION_WORDS = ARTICLES | PREPOSITIONS | LINKS | _OTHERS
_GERMAN_FUNCTION_WORDS = frozenset(
    "der die das den dem des ein eine einen einem einer eines und oder aber ist sind war waren bin bist hat habe hast "  # noqa: SIM905
    "haben ich du er sie es wir ihr ihre ihren ihrem ihrer sein seine seinen seinem seiner mein meine meinen meinem "
    "dein deine mich mir dich dir sich uns nicht kein keine mit von vom zu zum zur auf aus bei für im in am an als "
    "auch nur noch schon so wie was wer wo wenn dass weil nach seit über unter vor um doch ja nein will kann wird "
    "wurde sehr immer nie alle jeden jede jeder man hier dort".split()
)
_STOP_WORDS = (
    ENGLISH_FUNCTION_WORDS - {"no"} | _GERMAN_FUNCTION_WORDS - {"hat", "war", "bin", "die", "man"}
) | frozenset(
    "his her hers him yours mine who whom whose which where when why how than then these those been being having "  # noqa: SIM905
    "could may might must shall also very too only even ever never always often sometimes usually still again yet "
    "each every any both either other another such same own much many most less few one out off over down through "
    "during before after above below between against without within among around while until since though although "
    "however whether here now well yes really get gets got don didn doesn isn aren wasn won everyone everybody "
    "anyone anybody someone nobody something anything everything nothing himself herself myself yourself itself "
    "themselves like likes named called".split()
)
_HAN, _HIRAGANA, _KATAKANA = "\u3400-\u9fff", "\u3040-\u309f", "\u30a0-\u30ff"
UNSPACED = _HIRAGANA + _KATAKANA + _HAN
_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
# Japanese writes its grammar in hiragana, so the runs of its other scripts are roughly its content words.
TERM = re.compile(rf"[\u30a1-\u30fa\u30fc]{{2,}}|[{_HAN}々]+|\d+(?:[.,:]\d+)*|[^\W\d_{UNSPACED}]{{3,}}")
_KANA = re.compile(f"[{_HIRAGANA}{_KATAKANA}]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|en|es|er|s|e)$")
SENTENCE_END = re.compile(
    r"(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|Sr|Nr|vs))(?<!\b(?:Mrs|[ap]\.m|e\.g|i\.e))(?<!\bProf)"
    r"[.!?]+[\"'”’“»)]*(?=\s|$)|[。！？]+(?![」』。！？])"
)
_NAMES = {
    "ar": "arabic arabisch",
    "de": "german deutsch ドイツ語",
    "el": "greek griechisch",
    "en": "english englisch 英語",
    "es": "spanish spanisch スペイン語",
    "fr": "french französisch フランス語",
    "hi": "hindi",
    "it": "italian italienisch",
    "ja": "japanese japanisch 日本語",
    "ko": "korean 韓国語",
    "la": "latin latein",
    "nl": "dutch niederländisch",
    "pl": "polish polnisch",
    "pt": "portuguese portugiesisch",
    "ru": "russian russisch",
    "tr": "turkish türkisch",
    "zh": "chinese mandarin chinesisch 中国語",
}
_LIKELY, _NEGLIGIBLE = 0.7, 0.02
_loading = threading.Lock()


def split_sentences(text: str) -> list[str]:
    """The sentences of a text. A line break ends one too."""
    lines = SENTENCE_END.sub(lambda end: f"{end[0]}\n", text).splitlines()
    return [sentence for line in lines if (sentence := line.strip())]


def words_of(text: str) -> list[str]:
    """The words in lower case. Chinese and Japanese put no spaces between words, so each character counts as one."""
    return _WORD.findall(text.casefold())


def is_stop_word(word: str) -> bool:
    """Whether an English or German word carries grammar and no topic."""
    return word.casefold() in _STOP_WORDS


def topics_of(text: str) -> set[str]:
    """The stems of the words that carry a topic."""
    return {_ENDING.sub("", term)[:6] for term in TERM.findall(text.casefold()) if term not in _STOP_WORDS}


def share_of(words: list[str], vocabulary: frozenset[str]) -> float:
    """The fraction of the words that are in the vocabulary."""
    return sum(word in vocabulary for word in words) / len(words)


def language_of(text: str, *, certainty: float = 0.99) -> str | None:
    """The ISO 639-1 code of the text's language, or None if no language has this probability."""
    language, probability = max(_probabilities(text).items(), key=lambda pair: pair[1], default=(None, 0.0))
    return language if probability > certainty else None


def unexpected_language(text: str, expected: Collection[str]) -> str | None:
    """The text's language, if it is clearly none of those expected. A dialect or a close relative is not."""
    probabilities = _probabilities(text)
    if sum(probabilities.get(language, 0.0) for language in expected) > _NEGLIGIBLE:
        return None
    return next((language for language, probability in probabilities.items() if probability > _LIKELY), None)


def named_languages(text: str) -> set[str]:
    """The codes of the common languages that a text names, as in "She lapses into French"."""
    folded = text.casefold()
    return {code for code, names in _NAMES.items() if any(name in folded for name in names.split())}


def _probabilities(text: str) -> dict[str, float]:
    words = words_of(text)
    if len(words) < 3:
        return {}
    # Most texts are settled by these two rules, which saves loading the identifier.
    if len(_KANA.findall(text)) > len(words) / 5:
        return {"ja": 1.0}
    if share_of(words, ENGLISH_FUNCTION_WORDS) >= max(0.25, share_of(words, _GERMAN_FUNCTION_WORDS)):
        return {"en": 1.0}
    return dict(_identifier().rank(text))


def _identifier() -> Any:
    # Without the lock, every thread that arrives during the first load would load a copy of its own.
    with _loading:
        return _load_identifier()


@functools.cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
