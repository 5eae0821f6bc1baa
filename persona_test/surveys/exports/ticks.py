"""Several answers that an export joined into one cell, by a mark that an option may hold too."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence


def split_by_options(cell: str, options: Collection[str]) -> tuple[str, ...] | None:
    """Qualtrics joins with a bare comma. None if a part is no option."""
    found, waiting = [], ""
    for part in cell.split(","):
        waiting = f"{waiting},{part}" if waiting else part
        if waiting.strip() in options:
            found.append(waiting.strip())
            waiting = ""
    return None if waiting else tuple(found)


def split_column(cells: Sequence[str]) -> dict[str, tuple[str, ...]] | None:
    """Each cell's answers. None unless some answer stands first in one cell and later in another."""
    for mark in (";", ","):
        parts = {cell: [part.strip() for part in cell.split(mark) if part.strip()] or [cell] for cell in cells}
        firsts = {own[0] for own in parts.values()}
        if any(part in firsts for own in parts.values() for part in own[1:]):
            joins = _inner_marks([parts[cell] for cell in cells], firsts)
            return {cell: _rejoined(own, joins, mark) for cell, own in parts.items()}
    return None


def split_codes(cells: Collection[str]) -> dict[str, tuple[str, ...]] | None:
    """Each cell's codes, where cells such as `1,2` are ticks. None where they may be numbers with a decimal comma.

    Ticks are whole codes in rising order, which the digits of a decimal often are not.
    """
    parts = {cell: tuple(cell.split(",")) for cell in cells}
    if not all(re.fullmatch(r"[1-9]\d?", code) for own in parts.values() for code in own):
        return None
    are_rising = all(int(first) < int(second) for own in parts.values() for first, second in itertools.pairwise(own))
    are_halves = all(own[1:] in ((), ("5",)) for own in parts.values())
    return parts if not are_halves and (are_rising or any(len(own) > 2 for own in parts.values())) else None


def _inner_marks(rows: Sequence[Sequence[str]], firsts: Collection[str]) -> set[tuple[str, str]]:
    """Pairs of parts that are one option: inside brackets, or where a lower-case part never comes without the other."""
    before: dict[str, set[str]] = defaultdict(set)
    counts = Counter(part for row in rows for part in row)
    joins = set()
    for row in rows:
        depths = itertools.accumulate(part.count("(") - part.count(")") for part in row)
        for (first, second), depth in zip(itertools.pairwise(row), depths, strict=False):
            before[second].add(first)
            if depth > 0:
                joins.add((first, second))
    for second, (first, *others) in before.items():
        is_mutual = counts[first] == counts[second] > 1
        if not others and second not in firsts and is_mutual and not second[1:2].isupper():
            joins.add((first, second))
    return joins


def _rejoined(parts: Sequence[str], joins: Collection[tuple[str, str]], mark: str) -> tuple[str, ...]:
    answers = [parts[0]]
    for pair in itertools.pairwise(parts):
        if pair in joins:
            answers[-1] += f"{mark} {pair[1]}"
        else:
            answers.append(pair[1])
    return tuple(dict.fromkeys(answers))
