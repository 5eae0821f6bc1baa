"""Typed columns, from a pandas DataFrame or a Parquet file, as the text that the same table would have in CSV."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterator

from persona_test.core.errors import InputError, require
from persona_test.files import limits
from persona_test.files.rows import Layout, Row
from persona_test.files.text import clean


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.isoformat() if isinstance(value, datetime.date) else clean(str(value))


def parquet_rows(layout: Layout) -> Iterator[Row]:
    parquet, arrow = require("pyarrow.parquet", extra="pandas"), require("pyarrow", extra="pandas")
    try:
        with parquet.ParquetFile(layout.path) as file:
            # pandas saves an unnamed index under such a name.
            headers = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            if file.metadata.num_rows * len(headers) > limits.TABLE_CELLS or len(headers) > limits.COLUMNS:
                raise InputError(f"{layout.path}: over the limit of {limits.TABLE_CELLS:,} cells. Save fewer columns.")
            columns = [list(map(cell_text, column.to_pylist())) for column in file.read(headers).columns]
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{layout.path}: not a readable Parquet file ({error}).") from None
    for position, header in enumerate(headers):
        name = layout.name_for(header, beside=headers)
        if layout.positions.setdefault(name, position) != position:
            raise InputError(f"{layout.path}: {layout.headers[name]!r} and {header!r} are the same column. Rename one.")
        layout.headers[name] = header
    for number, cells in enumerate(zip(*columns, strict=True), 1):
        yield Row(layout, number, cells)
