"""Tables for the terminal."""

from __future__ import annotations

from collections.abc import Sequence


def columns(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Control characters in users' text are shown escaped."""
    from tabulate import tabulate

    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    return tabulate(cells, tablefmt="plain", disable_numparse=True)


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    print(columns(rows))


def with_interval(figure: Sequence[float] | None) -> str:
    return "-" if figure is None else "{:.2f} ({:.2f} to {:.2f})".format(*figure)
