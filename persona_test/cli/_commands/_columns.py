"""Tables for the terminal."""

from __future__ import annotations

from collections.abc import Sequence


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header. Control characters in users' text are shown escaped."""
    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def with_interval(figure: Sequence[float] | None) -> str:
    return "-" if figure is None else "{:.2f} ({:.2f} to {:.2f})".format(*figure)
