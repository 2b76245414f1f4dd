"""Streams of Arrow tables to TSV, CSV, BED or Parquet."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bindkit.io.files import FilePath, atomic_path, extension, open_output
from bindkit.parallel import ordered_map

if TYPE_CHECKING:
    import pandas as pd

_TEXT = pa.large_string()


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    """Rounded so that text shows no more digits than are meant."""
    values = np.asarray(values, np.float64)
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0**decimals
        rounded = np.where(np.isfinite(decimals), np.round(values * scale) / scale, values)
    inexact = np.isfinite(decimals) & ((decimals < 0) | (decimals > 22))  # There the scale is itself rounded.
    rounded[inexact] = [float(f"{value:.{digits}g}") for value in values[inexact]]
    return rounded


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


def as_text(
    table: pa.Table, delimiter: str = "\t", for_spreadsheets: bool = True, missing: str = "NA"
) -> bytes | pa.Buffer:
    """The table's rows as lines."""
    if not len(table):
        return b""
    cells = [_cells(column.combine_chunks(), delimiter, for_spreadsheets) for column in table.columns]
    separator, newline, nothing = (pa.scalar(text, _TEXT) for text in (delimiter, "\n", ""))
    rows = pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement=missing)
    lines = pc.binary_join_element_wise(rows, nothing, newline)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _plain(table: pa.Table) -> pa.Table:
    kinds = [pa.string() if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    return table.cast(pa.schema(zip(table.column_names, kinds, strict=True)))


def as_frame(tables: Iterable[pa.Table]) -> "pd.DataFrame":
    return pa.concat_tables(map(_plain, tables)).to_pandas()


def write_frame(frame: "pd.DataFrame", path: FilePath | None) -> None:
    write_tables([pa.Table.from_pandas(frame, preserve_index=False)], path)


def deliver(tables: Iterable[pa.Table], output: FilePath | None, threads: int | None = None) -> "pd.DataFrame":
    """The tables as one DataFrame or, given an `output`, streamed into it (and then None)."""
    if output is None:
        return as_frame(tables)
    write_tables(tables, output, threads=threads)
    return None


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

        with atomic_path(path) as scratch, parquet.ParquetWriter(scratch, _plain(first).schema) as writer:
            for table in tables:
                writer.write_table(_plain(table))
        return
    delimiter = "," if header and extension(path) == "csv" else "\t"
    with open_output(path) as stream:
        if header:
            titles = _cells(pa.array(first.column_names), delimiter, True).to_pylist()
            stream.write((delimiter.join(titles) + "\n").encode())
        for text in ordered_map(partial(as_text, delimiter=delimiter, for_spreadsheets=header), tables, threads):
            stream.write(text)
