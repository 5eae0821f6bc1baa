"""Finds where a reply names an option, by its letter or its text. `_choices` decides which of them is meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from persona_test.replies.ordering import labels

_TAGS = r"think|thinking|thought|reasoning|scratchpad"
_REASONING_END = re.compile(rf"</(?:{_TAGS})>|\[/think\]", re.I)
_REASONING_START = re.compile(rf"<(?:{_TAGS})>|\[think\]", re.I)
_MARKUP = (
    (re.compile(r"\\(?:text|math)(?:bf|rm|it|tt)?\s*\{([^{}]*)\}"), r"\1"),
    (re.compile(r"\\(?:boxed|fbox)\s*\{([^{}]*)\}"), r"\nFinal answer: \1\n"),
    (re.compile(r"<(answer|choice)>", re.I), "\nAnswer: "),
    (re.compile(r"</?(?:answer|choice|b|i|p|em|strong)>|```\w*\n", re.I), "\n"),
    (re.compile(r"[*`]|\$(?!\d)|\\[()\[\]]|(?<!\w)_+|_+(?!\w)"), ""),
    (re.compile(r"[^\S\n]+"), " "),
    (re.compile(r" ?\n\s*"), "\n"),
)
_QUOTES = str.maketrans("‘’ʼ“”。", "'''\"\".")
# Scripts without spaces have no word boundaries.
_WORD = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_LETTER = re.compile(
    rf"(?<!{_WORD})(?<!\w['.&-])([A-Z]{{1,2}}|[a-z])(?!{_WORD}|['&+#]\w|[+#]|-(?![A-Z]\b)\w|\.[A-Za-z]\.)"
)
_NAMES_A_LETTER = re.compile(r"(?:option|choice|letter|answer)\W{0,3}$", re.I)
_LEADS_TO_A_LETTER = re.compile(r"(?:answer|choice|option|letter|choose|pick|select|with|is|be|say|vote)\W{0,6}$", re.I)
_LETTER_IN_A_NAME = re.compile(r"\b(?:vitamin|plan|type|grade|part|section|title|schedule|medicare|class) $", re.I)
_INITIAL = re.compile(r"[A-Z][a-z]+ [A-Z]\. [A-Z][a-z]")
# After these, "A" is a letter and not the article, and "I" not the pronoun.
_AFTER_A_LETTER = re.compile(
    r" (?:is|seems|sounds|looks|suits|fits|works|or|and|nor|but|because|since|as|for|if|over|then|it is|please)\b"
)
_BETWEEN_LETTER_AND_TEXT = re.compile(r"""[ .:,()\[\]"'–—-]{1,5}""")
# Options that are also everyday words count only where they stand alone or follow a verb of choosing.
_EVERYDAY = frozenset(
    ["yes", "no", "for", "against", "none", "other", "both", "neither", "all", "some", "one", "never", "more", "less"]
)
_STANDS_ALONE = re.compile(r"""["')\]]*(?: ?[.,;:!?\n(–—-]|$| (?:or|and|because|since)\b)""")
_TAKES_A_SIDE = re.compile(r"""(?:\bvot(?:e|es|ed|ing)|\bsay|\bam|'m|\b[A-Z][.):]) ["']?$""")
_LABEL_FOLLOWS = re.compile(r""" (?:option )?["'(]?[A-Z]\b(?! [a-z]|')""")
_SAME_VOTE = ({"yes", "yea", "aye"}, {"no", "nay"})


@dataclass(frozen=True, kw_only=True)
class Mention:
    start: int
    end: int
    # None where a letter stands beside the text of another option.
    option: str | None
    by_letter: bool
    by_text: bool


def plain(text: str) -> str:
    """The reply without its reasoning, markup and typography."""
    text = _REASONING_START.split(_REASONING_END.split(text)[-1])[0]
    text = unicodedata.normalize("NFKC", text).translate(_QUOTES)
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    return text.strip()


def bare(text: str) -> str:
    return " ".join(text.lower().split()).strip(" .!\"'")


def find_mentions(text: str, options: Sequence[str]) -> list[Mention]:
    """In the order of the text. A letter and the option's text beside it are one mention."""
    texts = _text_mentions(text, options)
    covered = {index: found for found in texts for index in range(found.start, found.end)}
    letters = []
    for letter in _letter_mentions(text, options):
        inside = covered.get(letter.start)
        # Where the options are themselves letters, such as grades, a lone one could be either.
        if inside is None or inside.end - inside.start == letter.end - letter.start:
            letters.append(letter)
    # In "A. B", the first is the label and the second the option's text.
    if len(text) <= 5 and (after_label := [found for found in texts if found.start == 3]):
        letters, texts = [found for found in letters if found.start == 0], after_label
    merged: list[Mention] = []
    for found in sorted([*letters, *texts], key=lambda mention: mention.start):
        last = merged[-1] if merged else None
        if last and _belong_together(text, last, found):
            option = found.option if found.option == last.option else None
            merged[-1] = Mention(start=last.start, end=found.end, option=option, by_letter=True, by_text=True)
        else:
            merged.append(found)
    return merged


def _belong_together(text: str, first: Mention, second: Mention) -> bool:
    if first.start == second.start:
        return True
    if first.by_letter == second.by_letter or (first.by_letter and first.by_text):
        return False
    gap = text[first.end : second.start]
    if not _BETWEEN_LETTER_AND_TEXT.fullmatch(gap):
        return False
    return first.option == second.option or (first.by_letter and "," not in gap) or "(" in gap


def _text_mentions(text: str, options: Sequence[str]) -> list[Mention]:
    spellings: dict[str, str | None] = {}
    for option in options:
        spelling = bare(plain(option))
        spellings[spelling] = None if spelling in spellings else option
    for spelling, named in list(spellings.items()):
        words = next((words for words in _SAME_VOTE if spelling in words), set())
        for other in sorted(words | {re.sub(r"^(?:an?|the) ", "", spelling)}):
            spellings.setdefault(other, named)
    # Character by character, so that positions stay those of the text.
    lowered = "".join(char.lower()[0] for char in text).replace("\n", " ")
    found: list[Mention] = []
    # Longest first: "strongly agree" is no mention of "agree".
    for spelling in sorted(filter(None, spellings), key=len, reverse=True):
        pieces, start = [], 0
        for begin in _occurrences(lowered, spelling):
            end = begin + len(spelling)
            alone = _STANDS_ALONE.match(text, end) or _TAKES_A_SIDE.search(text[max(0, begin - 12) : begin])
            if spelling == "for" and _LABEL_FOLLOWS.match(text, end):
                continue
            if begin >= start and (alone or not (spelling in _EVERYDAY or spelling in ("a", "i"))):
                found.append(Mention(start=begin, end=end, option=spellings[spelling], by_letter=False, by_text=True))
                pieces += [lowered[start:begin], "\0" * len(spelling)]
                start = end
        lowered = "".join([*pieces, lowered[start:]])
    return found


_JOINS_BEFORE = re.compile(rf"(?:{_WORD}[-']?|\d[.,])$")
_JOINS_AFTER = re.compile(rf"[-']?{_WORD}|[.,]\d|[+#]")


def _occurrences(text: str, spelling: str) -> Iterator[int]:
    start = text.find(spelling)
    while start >= 0:
        before = text[max(0, start - 2) : start]
        signed = spelling[0].isdigit() and before.endswith(("-", "−"))
        if not (signed or _JOINS_BEFORE.search(before) or _JOINS_AFTER.match(text, start + len(spelling))):
            yield start
        start = text.find(spelling, start + 1)


def _letter_mentions(text: str, options: Sequence[str]) -> Iterator[Mention]:
    by_label = dict(zip(labels(len(options)), options, strict=True))
    for match in _LETTER.finditer(text):
        option = by_label.get(match[1].upper())
        before, after = text[max(0, match.start() - 24) : match.start()], text[match.end() : match.end() + 200]
        if option is not None and _is_a_label(match[1], before, after, option):
            yield Mention(start=match.start(), end=match.end(), option=option, by_letter=True, by_text=False)


def _is_a_label(letter: str, before: str, after: str, option: str) -> bool:
    if _LETTER_IN_A_NAME.search(before) or re.search(r"\bn/a$", before + letter, re.I):
        return False
    followed_by_a_word = bool(re.match(r""" ["']?\w""", after))
    if letter.islower():
        introduced = not before.strip("(['\" ") or before.endswith(("(", "\n")) or _LEADS_TO_A_LETTER.search(before)
        return bool(introduced) and not (followed_by_a_word and letter in "ai")
    previous_word = before.rsplit(" ", 2)[-2] if before.count(" ") > 0 and before.endswith(" ") else ""
    if _INITIAL.match(f"{previous_word} {letter}{after}") and not _LEADS_TO_A_LETTER.search(before):
        return bare(after[1:]).startswith(bare(option))
    if letter in ("A", "I") and followed_by_a_word:
        named = _NAMES_A_LETTER.search(before) and before[-2:-1].isalpha()
        return bool(named or _AFTER_A_LETTER.match(after))
    return True
