"""Turns the columns of one question into items and answers. What no definition says is read from the cells."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import listed, quoted
from persona_test.files.text import fold
from persona_test.files.values import is_missing, parse_number
from persona_test.surveys._items import Answer, Item, Kind
from persona_test.surveys.exports.privacy import without_addresses
from persona_test.surveys.exports.scales import labelled_non_answers, non_answers, partly_labelled_scale, places_of
from persona_test.surveys.exports.sheets import Column
from persona_test.surveys.exports.ticks import split_by_options, split_codes, split_column

# Qualtrics can write this for a question that was seen and left out.
_SEEN = "-99"
_OTHER = "Other"
_MOST_POINTS = 11


@dataclass(frozen=True, kw_only=True)
class Stated:
    """What a header or a survey's definition says of a question."""

    key: str
    text: str
    kind: Kind | None = None
    # Text by code, in order.
    options: Mapping[str, str] | None = None
    # An option's text by the other name that an export of labels gives it.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Whether the export holds codes or labels, where that is known.
    has_codes: bool | None = None
    is_scale: bool = False
    is_typed: bool = False
    range: tuple[float, float] | None = None


class Read(NamedTuple):
    item: Item
    # By row. None where the person declined, and absent where they were not asked.
    answers: dict[int, Answer | None]


def read_group(stated: Stated, parts: Sequence[tuple[str, str, Column]]) -> list[Read]:
    """`parts` has, for each of a question's columns, its key, and the option or row that it stands for."""
    columns = [column for *_, column in parts]
    options = tuple(label for _, label, _ in parts)
    kind = stated.kind or ("rank" if _are_ranks(columns) else "several" if _are_boxes(parts) else None)
    if kind not in ("rank", "several"):
        rows = [replace(stated, key=key, text=f"{stated.text} {label}".strip()) for key, label, _ in parts]
        found = [read_column(row, column) for row, column in zip(rows, columns, strict=True)]
        return [Read(replace(item, parent=stated.key), answers) for item, answers in found]
    answers: dict[int, Answer | None] = {}
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        marked = [(code, option) for code, option in zip(map(code_of, cells), options, strict=True) if _is_mark(code)]
        if kind == "rank":
            marked.sort(key=lambda pair: number_of(pair[0]) or 0)
        if marked or any(code_of(cell) in ("0", _SEEN) for cell in cells):
            answers[row] = tuple(option for _, option in marked) or None
    return [Read(Item(key=stated.key, text=stated.text, options=options, kind=kind), answers)]


def read_column(stated: Stated, column: Column) -> Read:
    item = Item(key=stated.key, text=stated.text, options=())
    options = stated.options or _labels_that_cover(column)
    known = {*options, *options.values()}
    cells = {row: cell for row, cell in enumerate(column.cells) if cell in known or not is_missing(cell)}
    if scale := partly_labelled_scale(column.labels, set(cells.values())):
        item = replace(item, options=tuple(scale), positions=tuple(scale.values()))
        return Read(item, {row: cell if cell in scale else None for row, cell in cells.items()})
    declined = {_SEEN} - known
    if not options and not stated.is_typed and stated.kind != "number":
        declined |= non_answers({*map(code_of, cells.values())} - declined)
    given = [cell for cell in cells.values() if code_of(cell) not in declined]
    if not options:
        item, meanings = _by_cells(item, stated, given)
        return Read(item, {row: meanings.get(cell) for row, cell in cells.items()})
    dropped = labelled_non_answers(options) if column.labels else non_answers(set(options.values()))
    item, meanings = _by_options(item, stated, options, given, dropped)
    return Read(item, {row: meanings.get(cell) for row, cell in cells.items()})


def code_of(cell: str) -> str:
    """pandas writes the code 1 as 1.0."""
    return re.sub(r"^(-?\d+)\.0{1,2}$", r"\1", cell)


def number_of(cell: str) -> float | None:
    try:
        return parse_number(cell.removesuffix("%").strip("$€£ "))
    except InputError:
        return None


def _by_options(
    item: Item, stated: Stated, options: Mapping[str, str], given: Sequence[str], dropped: Collection[str]
) -> tuple[Item, Mapping[str, Answer]]:
    texts = list(dict.fromkeys(options.values()))
    readings = [dict(options), {**{text: text for text in texts}, **stated.aliases}]
    # One reading for the whole column, since a code may be another option's text. In doubt, a cell is as written.
    for names in readings if stated.has_codes else reversed(readings):
        spelt = {_spelling(name): text for name, text in names.items()}
        split = {cell: _parts(_spelling(code_of(cell)), spelt, stated) for cell in set(given)}
        if all(split.values()):
            break
    else:
        known = {_spelling(name) for name in (*options, *texts)}
        odd = next((cell for cell in given if _spelling(code_of(cell)) not in known), given[0])
        raise InputError(
            f"{quoted(odd)} in {stated.key} is none of {listed(texts)} or their codes, or the column mixes the two. "
            "Export the responses and the survey's definition again, at one time."
        )
    meanings = {cell: tuple(spelt[part] for part in parts or ()) for cell, parts in split.items()}
    if stated.kind == "several":
        return replace(item, kind="several", options=tuple(texts)), meanings
    single = {cell: parts[0] for cell, parts in meanings.items() if parts[0] not in dropped}
    kept = [text for text in texts if text not in dropped]
    return replace(_choice(item, kept, stated.is_scale), codes=options), single


def _parts(cell: str, known: Mapping[str, str], stated: Stated) -> tuple[str, ...] | None:
    return (cell,) if cell in known else split_by_options(cell, known) if stated.kind == "several" else None


def _by_cells(item: Item, stated: Stated, given: Sequence[str]) -> tuple[Item, Mapping[str, Answer]]:
    counts = Counter(given)
    is_open = stated.is_typed or stated.kind in ("number", "text")
    if not is_open and (codes := split_codes(counts)):
        boxes = tuple(sorted({code for own in codes.values() for code in own}, key=int))
        return replace(item, kind="several", options=boxes, is_unlabelled=True), codes
    ticks = None if is_open else split_column(given)
    numbers = {cell: number for cell in counts if (number := number_of(cell)) is not None}
    if ticks and len(numbers) < len(counts) and (several := _several(item, ticks, given)):
        return several
    # A box for a number may hold a few answers in words, which count as declined.
    is_numeric = bool(numbers) and sum(counts[cell] for cell in numbers) >= 0.8 * len(given)
    are_codes = len(counts) <= _MOST_POINTS and all(re.fullmatch(r"-?\d+", code_of(cell)) for cell in counts)
    if stated.kind == "number" or (is_numeric and (is_open or not are_codes)):
        return replace(item, kind="number", range=stated.range), numbers
    texts = {cell: without_addresses(code_of(cell)) for cell in counts}
    if not is_open and len(counts) > limits.OPTIONS:
        common = _common(counts)
        if sum(counts[cell] for cell in common) >= 0.9 * len(given):
            texts = {cell: text if cell in common else _OTHER for cell, text in texts.items()}
    options = sorted(set(texts.values()))
    if is_open or len(options) > limits.OPTIONS or (len(options) > max(0.8 * len(given), 4) and not are_codes):
        return replace(item, kind="text"), texts
    return replace(_choice(item, options, is_scale=False), is_unlabelled=are_codes), texts


def _several(
    item: Item, ticks: Mapping[str, tuple[str, ...]], given: Sequence[str]
) -> tuple[Item, Mapping[str, Answer]] | None:
    """None for free text that merely has commas."""
    counts = Counter(answer for cell in given for answer in ticks[cell])
    common = set(counts) if len(counts) <= _MOST_POINTS else _common(counts)
    if sum(counts[answer] for answer in common) < 0.75 * counts.total():
        return None
    named = {answer: without_addresses(answer) if answer in common else _OTHER for answer in counts}
    meanings = {cell: tuple(dict.fromkeys(map(named.__getitem__, own))) for cell, own in ticks.items()}
    return replace(item, kind="several", options=tuple(sorted(set(named.values())))), meanings


def _common(counts: Counter[str]) -> set[str]:
    """The others are taken for write-ins."""
    return {answer for answer, count in counts.most_common(limits.OPTIONS - 1) if count > 1}


def _choice(item: Item, options: Sequence[str], is_scale: bool) -> Item:
    if len(options) > limits.OPTIONS:
        return replace(item, kind="text")
    if len(options) < 2 or not (places := places_of(options, listed_as_scale=is_scale)):
        return replace(item, options=tuple(options))
    positions, ordered = zip(*sorted(zip(places, options, strict=True)), strict=True)
    return replace(item, options=ordered, positions=positions)


def _labels_that_cover(column: Column) -> Mapping[str, str]:
    """SPSS and Stata may label only the ends of a scale, or a few values of a number."""
    unlabelled = set(column.filled) - set(column.labels.values())
    if not column.labels or len(unlabelled) > _MOST_POINTS:
        return {}
    labels = {**column.labels, **{cell: cell for cell in unlabelled}}
    return dict(sorted(labels.items(), key=lambda pair: number_of(pair[0]) or 0))


def _spelling(text: str) -> str:
    return " ".join(fold(text).split())


def _is_mark(code: str) -> bool:
    return not is_missing(code) and code not in ("0", _SEEN)


def _are_ranks(columns: Sequence[Column]) -> bool:
    """Nobody gives two options the same number, as nearly everybody does somewhere in a matrix."""
    rows = [list(filter(_is_mark, map(code_of, cells))) for cells in zip(*(one.cells for one in columns), strict=True)]
    rows = [row for row in rows if len(row) > 1]
    allowed = {str(rank) for rank in range(1, len(columns) + 1)}
    is_ranking = [len(set(row)) == len(row) and set(row) <= allowed and "1" in row for row in rows]
    return len(rows) > 2 and sum(is_ranking) >= 0.9 * len(rows)


def _are_boxes(parts: Iterable[tuple[str, str, Column]]) -> bool:
    marks = [(label, {code for code in map(code_of, column.cells) if _is_mark(code)}) for _, label, column in parts]
    says_its_option = all({*map(_spelling, own)} <= {_spelling(label)} for label, own in marks)
    return any(own for _, own in marks) and (says_its_option or all(own <= {"1"} for _, own in marks))
