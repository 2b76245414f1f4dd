"""BED and its kin: narrowPeak, broadPeak, bedGraph, and the same saved by a spreadsheet.

Lines that are not plainly tab-separated are tidied one by one; the parsing itself is done by column.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bindkit.errors import BindkitError, input_error
from bindkit.io.files import number_lines, read_blocks
from bindkit.io.regions import Regions
from bindkit.io.tables import HEADER_SEARCH_LINES, NUMBER, Table, TableSource, is_frame, read_table, split_cells

if TYPE_CHECKING:
    import pandas as pd

MAX_COORDINATE = 1 << 40

_SKIPPED = re.compile(r'\s*"?(#|(track|browser)\b(?!\W+\d+\W+\d))|[\s,;"]*$')
_PLAIN_ROW = r'^[^\s#"]+\t\d+\t[^ "]+$'
# R writes 1e+05 and pandas 100.0, both exactly. A spreadsheet's 1.23E+07 has lost digits.
_WHOLE_NUMBER = re.compile(r"-?[0-9]+(\.0|(\.[0-9]+)?e\+[0-9]{1,2})?")
_TITLES = {
    "chrom": ("chrom", "chr", "chromosome", "seqnames", "contig"),
    "start": ("start", "chromstart"),
    "end": ("end", "chromend", "stop"),
    "name": ("name", "id"),
    "summit": ("summit", "peak"),
    "signal": ("signalvalue", "signal", "value", "score"),
}


def _cells(line: str) -> list[str]:
    for delimiter in "\t;,":
        cells = split_cells(line, delimiter) if delimiter in line else []
        if len(cells) > 2 and len(cells[0].split()) <= 1:
            return cells
    return [cell.strip('"') for cell in line.split()]


def _title_columns(titles: Sequence[str]) -> dict[str, int]:
    """Where a line of column names puts each field; empty if it is no such line."""
    titles = [title.casefold().strip("# ") for title in titles]
    found = {key: titles.index(name) for key in _TITLES for name in _TITLES[key][::-1] if name in titles}
    return found if {"chrom", "start", "end"} <= set(found) else {}


def _is_row_or_titles(cells: list[str]) -> bool:
    has_coordinates = len(cells) > 2 and any(re.fullmatch(r"[-+]?\d[\d.,eE+ ]*", cell) for cell in cells[1:3])
    return has_coordinates or bool(_title_columns(cells))


def looks_like_regions(head: Sequence[tuple[int, str]]) -> bool:
    return any(_is_row_or_titles(_cells(line[:10_000])) for _, line in head if not _SKIPPED.match(line))


def whole_number(text: str) -> int:
    if text.isdecimal() and len(text) < 19:
        return int(text)
    if not (_WHOLE_NUMBER.fullmatch(text) and float(text).is_integer()):
        raise BindkitError(f"the coordinate {text[:40]!r} is not a whole number written in full")
    return int(np.clip(float(text), -1, 2 * MAX_COORDINATE))


def _numbers(cells: pa.Array) -> np.ndarray:
    """NaN where a cell holds none."""
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        cells = pc.replace_substring(cells, ",", ".")
        return _numbers(pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, None))


def _standard_columns(cells: list[str]) -> dict[str, int]:
    """BED has no header, so the first row says which kind it is."""
    columns = {"chrom": 0, "start": 1, "end": 2, "name": 3, "signal": 4 if any(cells[4:]) else 3}
    _, start, end, *_, seventh, eighth = _numbers(pa.array([*cells, *[""] * 8][:8]))
    # Peak formats have a signal where BED9 and BED12 have thickStart, which lies inside the region.
    if np.isnan(seventh) or (start <= seventh <= eighth <= end and (cells[6] + cells[7]).isdecimal()):
        return columns
    return columns | {"signal": 6} | ({"summit": 9} if len(cells) >= 10 else {})


def _regions(columns: dict[str, pa.Array], fail: Callable[[int, str], NoReturn]) -> Regions:
    """From columns of text. A summit that is absent, -1 or outside its region becomes the midpoint."""

    def coordinates(cells: pa.Array) -> np.ndarray:
        if pc.all(pc.ascii_is_decimal(cells)).as_py() and pc.max(pc.binary_length(cells)).as_py() < 19:
            return cells.cast(pa.int64()).to_numpy()
        values: list[int] = []
        try:
            values.extend(map(whole_number, cells.to_pylist()))
        except BindkitError as error:
            fail(len(values), f"{error}; BED rows are chrom, start, end")
        return np.array(values, np.int64)

    starts, ends, chroms = (
        coordinates(columns["start"]),
        coordinates(columns["end"]),
        columns["chrom"].dictionary_encode(),
    )
    regions = Regions.of(np.array(chroms.dictionary.to_pylist(), object)[chroms.indices.to_numpy()], starts, ends)
    problems = {
        "the end must be greater than the start (BED is 0-based and half-open)": ends <= starts,
        "coordinates must lie between 0 and 2^40": (starts < 0) | (ends > MAX_COORDINATE),
        "the chromosome name is missing": pc.binary_length(columns["chrom"]).to_numpy() == 0,
    }
    for problem, is_wrong in problems.items():
        if is_wrong.any():
            fail(
                row := int(is_wrong.argmax()),
                f"{problem}; this is {regions.chroms[row][:40]} {starts[row]} {ends[row]}",
            )
    if "summit" in columns:
        offsets = _numbers(columns["summit"])
        is_inside = (offsets >= 0) & (offsets < ends - starts) & (offsets == np.floor(offsets))
        regions = replace(regions, summits=np.where(is_inside, starts + offsets, regions.summits).astype(np.int64))
    if "name" in columns:
        regions = replace(regions, names=np.array(columns["name"].to_pylist(), object))
    return replace(regions, signals=_numbers(columns["signal"])) if "signal" in columns else regions


def _tidy_blocks(blocks: Iterable[bytes], source: object) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """Line numbers, and those lines with their cells separated by tabs. Comments and empty rows are gone."""
    first = 1
    for block in blocks:
        try:
            lines = pa.array(block.splitlines(), pa.binary()).cast(pa.string())
        except pa.ArrowInvalid:
            list(number_lines([b"\n" * (first - 1) + block], source))  # Raises, naming the line.
            raise
        is_odd = pc.invert(pc.match_substring_regex(lines, _PLAIN_ROW))
        tidied = [
            None if _SKIPPED.match(line) else "\t".join(_cells(line)) for line in lines.filter(is_odd).to_pylist()
        ]
        lines = pc.replace_with_mask(lines, is_odd, pa.array(tidied, pa.string()))
        if lines.null_count < len(lines):
            yield first + np.flatnonzero(lines.is_valid()), lines.drop_null()
        first += len(lines)


def _layout(head: list[str], source: object) -> tuple[int, str | None, dict[str, int]]:
    """How many lines stand above the rows, the line of column names if there is one, and where each field is."""
    rows = [line.split("\t") for line in head]
    first = next((index for index, cells in enumerate(rows) if _is_row_or_titles(cells)), len(rows))
    titled = _title_columns(rows[first]) if first < len(rows) else {}
    if first + bool(titled) == len(rows):
        raise input_error(source, "no regions were found; BED rows are chrom, start, end")
    columns = _standard_columns(rows[first + bool(titled)])
    if not titled:
        # One line above the rows is a title or column names, unless it looks like a row that was cut short.
        return int(first == 1 and not (len(rows[0]) == 2 and rows[0][1].isdecimal())), None, columns
    if "abs_summit" in rows[first]:
        raise input_error(source, "MACS's .xls table counts from 1; give its .narrowPeak file instead")
    is_narrow_peak = "summit" in columns and all(titled[key] == columns[key] for key in ("chrom", "start", "end"))
    return first, head[first], ({"summit": 9} if is_narrow_peak else {}) | titled


def parse_regions(blocks: Iterable[bytes], source: object) -> Iterator[Regions]:
    """Regions, a block at a time."""
    tidy, head = _tidy_blocks(blocks, source), list[tuple[np.ndarray, pa.Array]]()
    while sum(len(lines) for _, lines in head) < HEADER_SEARCH_LINES and (block := next(tidy, None)):
        head.append(block)
    above, titles, columns = _layout(
        [line for _, lines in head for line in lines[:HEADER_SEARCH_LINES].to_pylist()], source
    )
    for numbers, lines in chain(head, tidy):
        is_row = np.arange(len(lines)) >= above
        above = max(above - len(lines), 0)
        if titles:
            is_row &= np.asarray(pc.not_equal(lines, titles))
        if is_row.any():
            padded = pc.binary_join_element_wise(lines.filter(is_row), "\t" * max(columns.values()), "")
            cells = pc.split_pattern(padded, "\t", max_splits=max(columns.values()) + 1)
            yield _regions(
                {key: pc.list_element(cells, own) for key, own in columns.items()}, _failing(source, numbers[is_row])
            )


def _failing(source: object, lines: Sequence[int] | np.ndarray) -> Callable[[int, str], NoReturn]:
    def fail(row: int, problem: str) -> NoReturn:
        raise input_error(source, problem, lines[row])

    return fail


def table_regions(table: Table) -> Regions:
    columns = {key: pa.array(table[table.titles[index]]) for key, index in _title_columns(table.titles).items()}
    return _regions(columns, _failing(table.source, table.lines))


def frame_regions(frame: "pd.DataFrame") -> Regions | None:
    """The regions of a DataFrame that has columns for chrom, start and end."""
    columns = _title_columns([str(title) for title in frame.columns])
    return table_regions(read_table(frame.iloc[:, list(columns.values())], [])) if columns else None


def read_regions(source: TableSource) -> Regions:
    """All the regions of a file or DataFrame."""
    if not is_frame(source):
        return Regions.concatenate(parse_regions(read_blocks(source), source))
    if (regions := frame_regions(source)) is None:
        raise input_error("DataFrame", "it needs the columns chrom, start and end")
    return regions
