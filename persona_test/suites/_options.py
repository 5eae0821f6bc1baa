"""A question's options, and which of them its answer names."""

from __future__ import annotations

import json
import re
import string
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import listed, quoted
from persona_test.files.rows import Row
from persona_test.files.text import fold
from persona_test.files.values import is_missing, parse_list

LETTERS = string.ascii_lowercase

_OPTION_COLUMN = re.compile(r"(?:option|choice)_?(\d{1,5}|[a-z])|([a-z])", re.A)
_LETTER = re.compile(r"(?:option )?\(?([a-z])[.):]?")
_LETTER_AND_TEXT = re.compile(r"\(?([a-z])[.):] (.+)")


def option_columns(columns: Sequence[str]) -> dict[str, int]:
    """The columns that hold one option each, with its position."""
    positions = {}
    for column in columns:
        if column not in ("options", "choices") and (match := _OPTION_COLUMN.fullmatch(column)):
            label = match[1] or match[2]
            positions[column] = int(label) - 1 if label.isdigit() else LETTERS.index(label)
    # A lone column such as `n` is not the fourteenth option.
    letters = next((count for count, letter in enumerate(LETTERS) if letter not in columns), len(LETTERS))
    shift = 1 if -1 in positions.values() else 0
    kept = {column: place + shift for column, place in positions.items() if len(column) > 1 or place <= letters + 1}
    return dict(sorted(kept.items(), key=lambda item: item[1]))


def option_cells(row: Row, columns: Mapping[str, int]) -> tuple[str, ...]:
    """The cell that holds a list, then the cells of the option columns."""
    return (row.get("options") or row.get("choices", ""), *map(row.get, columns))


def read_options(cells: Sequence[str], columns: Mapping[str, int]) -> dict[int, str]:
    """By position, so that a letter still names its own column when an earlier one is empty."""
    together, *apart = cells
    pairs = [pair for pair in zip(columns.values(), apart, strict=True) if pair[1]] if apart else []
    # R and pandas fill the columns that a question does not use. One "N/A" after real options is itself an option.
    unused = {pair for pair in pairs if is_missing(pair[1]) and pair[1].upper() != "N/A"}
    pairs = [pair for pair in pairs if pair not in unused]
    together = "" if is_missing(together) else together
    if together and pairs:
        raise InputError("options are given both as a list and in columns. Keep one.")
    if together:
        pairs = _lettered(together) or [(position, item) for position, item in enumerate(parse_list(together)) if item]
    options = dict(pairs)
    if len(options) < len(pairs):
        raise InputError("options are given in two sets of columns. Keep one.")
    if len(options) > limits.OPTIONS:
        raise InputError(f"{len(options):,} options are over the limit of {limits.OPTIONS}.")
    if len(options) == 1:
        raise InputError(f"{quoted(pairs[0][1])} is the only option. Give two or more, as in 'walk | bus'.")
    if len(set(options.values())) < len(options):
        repeated = [text for text, count in Counter(options.values()).items() if count > 1]
        raise InputError(f"the option {listed(repeated)} appears twice. Keep one.")
    return options


def read_answer(answer: str, options: Mapping[int, str]) -> str:
    """The text of the option that `answer` names, by its text, its letter, or both as in `B. bus`."""
    folded = fold(answer)
    by_text = [answer] if answer in options.values() else _spelled_like(folded, options.values())
    lettered = options.get(LETTERS.index(match[1])) if (match := _LETTER.fullmatch(folded)) else None
    if lettered and by_text and lettered not in by_text:
        raise InputError(
            f"the answer {quoted(answer)} is ambiguous: it is the letter of {quoted(lettered)} and the text of another "
            f"option. Write letter and text together: {quoted(with_letter(by_text[0], options))} or "
            f"{quoted(with_letter(lettered, options))}."
        )
    if len(by_text) == 1:
        return by_text[0]
    if lettered:
        return lettered
    if (match := _LETTER_AND_TEXT.fullmatch(folded)) and fold(options.get(LETTERS.index(match[1]), "")) == match[2]:
        return options[LETTERS.index(match[1])]
    raise InputError(f"the answer {quoted(answer)} is not the text or letter of one of {listed(options.values())}.")


def with_letter(text: str, options: Mapping[int, str]) -> str:
    position = next(position for position, option in options.items() if option == text)
    return f"{LETTERS[position].upper()}. {text}" if position < len(LETTERS) else text


def _spelled_like(folded: str, texts: Collection[str]) -> list[str]:
    bare = folded.removesuffix(".")
    near = [text for text in texts if (len(bare) > 1 or len(text) < 4) and fold(text).removesuffix(".") == bare]
    return [text for text in near if fold(text) == folded] or near


def _lettered(cell: str) -> list[tuple[int, str]]:
    """Options written as a mapping, `{A: walk, B: bus}`."""
    if not cell.startswith("{"):
        return []
    try:
        mapping = json.loads(cell)
    except (ValueError, RecursionError):
        return []
    if not all(fold(key) in list(LETTERS) and isinstance(value, str) for key, value in mapping.items()):
        raise InputError("options written as a mapping need letters as keys and texts as values.")
    return sorted((LETTERS.index(fold(key)), value) for key, value in mapping.items() if value)
