"""SPSS and Stata files, with each coded answer as its label."""

from __future__ import annotations

import datetime
import importlib
from collections.abc import Iterator
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.rows import Layout, Row
from persona_test.files.text import clean


def labelled_rows(layout: Layout) -> Iterator[Row]:
    columns, meta = _read(layout)
    texts = []
    for position, header in enumerate(meta.column_names):
        name = layout.name_for(header, beside=meta.column_names)
        labels = {_text(code): clean(label) for code, label in meta.variable_value_labels.get(header, {}).items()}
        if not layout.codes and _is_stata(layout) and meta.readstat_variable_types[header] != "string":
            # Stata's missing codes are the letters a to z.
            labels = {code: label for code, label in labels.items() if not code.isalpha()}
        # An answer that the file declares missing is read as empty, so it is no option either.
        for span in () if layout.codes else meta.missing_ranges.get(header, ()):
            for code in meta.variable_value_labels.get(header, {}):
                if span["lo"] <= code <= span["hi"]:
                    labels.pop(_text(code), None)
        layout.positions[name], layout.headers[name], layout.value_labels[name] = position, header, labels
        layout.labels[name] = clean(meta.column_names_to_labels.get(header) or "")
        names = {} if layout.codes else labels
        shown = {value: names.get(text := _text(value), text) for value in set(columns[header])}
        texts.append([shown[value] for value in columns[header]])
    for number, cells in enumerate(zip(*texts, strict=True), 1):
        yield Row(layout, number, cells)


def _is_stata(layout: Layout) -> bool:
    return layout.path.suffix.lower() == ".dta"


def _read(layout: Layout) -> tuple[dict[str, list[Any]], Any]:
    program = "Stata" if _is_stata(layout) else "SPSS"
    try:
        pyreadstat = importlib.import_module("pyreadstat")
    except ImportError:
        raise InputError(f"{layout.path}: {program} files need pyreadstat: pip install 'pyreadstat>=1.3'") from None
    read_file = pyreadstat.read_dta if _is_stata(layout) else pyreadstat.read_sav
    try:
        _, meta = read_file(str(layout.path), metadataonly=True, output_format="dict", user_missing=True)
        most = min(limits.TABLE_CELLS // max(meta.number_columns, 1), limits.TABLE_ROWS)
        if (meta.number_rows or 0) <= most:
            # A file need not declare its length.
            columns, read = read_file(
                str(layout.path), output_format="dict", row_limit=most + 1, user_missing=layout.codes
            )
            if read.number_rows <= most:
                return {name: list(values) for name, values in columns.items()}, meta
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(f"{layout.path}: not a readable {program} file ({error}).") from None
    raise InputError(f"{layout.path}: over the limit of {limits.TABLE_CELLS:,} cells. Save fewer variables.")


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    return value.isoformat() if isinstance(value, datetime.date) else clean(str(value))
