"""Streams of Arrow tables to TSV, CSV, BED or Parquet."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bindkit.io.files import FilePath, atomic_path, extension, open_output
from bindkit.parallel import ordered_map

_TEXT = pa.large_string()


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    """Rounded so that text shows no more digits than are meant."""
    values = np.asarray(values, np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(values))), -22, 300)
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)


def _cells(column: pa.Array, delimiter: str, for_spreadsheets: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary, delimiter, for_spreadsheets).take(column.indices)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    cells = column.cast(_TEXT)
    if column.type not in (pa.string(), _TEXT):
        return cells
    if not for_spreadsheets:
        return pc.replace_substring_regex(cells, r"\s", "_")
    if pc.any(pc.match_substring_regex(cells, f'^[=+@-].|["\r\n{delimiter}]')).as_py():
        # A leading apostrophe is how spreadsheets mark text that would otherwise run as a formula.
        cells = pc.replace_substring_regex(cells, "^([=+@-].)", r"'\1")
        cells = pc.replace_substring(cells, '"', '""')
        cells = pc.replace_substring_regex(cells, f'(?s)^(.*["\r\n{delimiter}].*)$', r'"\1"')
    return cells


def as_text(table: pa.Table, delimiter: str = "\t", for_spreadsheets: bool = True) -> bytes | pa.Buffer:
    """The table's rows as lines. Missing values are `NA`."""
    if not len(table):
        return b""
    cells = [_cells(column.combine_chunks(), delimiter, for_spreadsheets) for column in table.columns]
    separator, newline, nothing = (pa.scalar(text, _TEXT) for text in (delimiter, "\n", ""))
    rows = pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement="NA")
    lines = pc.binary_join_element_wise(rows, nothing, newline)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_tables(
    tables: Iterable[pa.Table], path: FilePath | None, *, header: bool = True, threads: int | None = None
) -> None:
    """Write one or more tables of one schema as a single file, in the format that its extension names.

    Without `header` the text is BED-like: tab-separated and unquoted.
    """
    tables = iter(tables)
    first = next(tables)
    tables = chain([first], tables)
    if path is not None and extension(path) == "parquet":
        from pyarrow import parquet

        with atomic_path(path) as scratch, parquet.ParquetWriter(scratch, first.schema) as writer:
            for table in tables:
                writer.write_table(table)
        return
    delimiter = "," if header and extension(path) == "csv" else "\t"
    with open_output(path) as stream:
        if header:
            titles = _cells(pa.array(first.column_names), delimiter, True).to_pylist()
            stream.write((delimiter.join(titles) + "\n").encode())
        for text in ordered_map(
            partial(as_text, delimiter=delimiter, for_spreadsheets=header), tables, threads
        ):
            stream.write(text)
