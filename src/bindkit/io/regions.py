"""BED and its kin: narrowPeak, broadPeak, bedGraph, and the same saved by a spreadsheet."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from bindkit.errors import BindkitError, input_error
from bindkit.io.files import NumberedLines, read_lines
from bindkit.io.tables import HEADER_SEARCH_LINES, Table, TableSource, is_frame, read_table, split_cells

if TYPE_CHECKING:
    import pandas as pd

MAX_COORDINATE = 1 << 40
BATCH_ROWS = 250_000

_SKIPPED = re.compile(r'\s*"?(#|(track|browser)\b(?!\W+\d+\W+\d))|[\s,;"]*$')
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


@dataclass(frozen=True)
class Regions:
    """0-based, half-open intervals. `summits` are positions, not offsets; `signals` are NaN where absent."""

    chroms: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray
    summits: np.ndarray
    signals: np.ndarray

    @classmethod
    def of(cls, chroms: Sequence[str] | np.ndarray, starts: np.ndarray, ends: np.ndarray) -> "Regions":
        starts, ends = np.asarray(starts, np.int64), np.asarray(ends, np.int64)
        names, signals = np.full(len(starts), "", object), np.full(len(starts), np.nan)
        return cls(np.asarray(chroms, object), starts, ends, names, (starts + ends) // 2, signals)

    @classmethod
    def concatenate(cls, parts: Iterable["Regions"]) -> "Regions":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray | slice) -> "Regions":
        return Regions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def recentred(self, width: int) -> "Regions":
        """`width` bases around each summit. Starts may be negative: a region is never shifted."""
        if width < 1:
            raise BindkitError(f"the width must be 1 or more, not {width}")
        return replace(self, starts=self.summits - width // 2, ends=self.summits - width // 2 + width)

    def by_chrom(self) -> dict[str, np.ndarray]:
        """Each chromosome's row numbers, in order of start."""
        numbering: dict[str, int] = {}
        numbers = np.array([numbering.setdefault(chrom, len(numbering)) for chrom in self.chroms], np.int64)
        groups = np.split(np.lexsort((self.starts, numbers)), np.cumsum(np.bincount(numbers))[:-1])
        return dict(zip(numbering, groups, strict=False))

    def overlaps(self, others: "Regions") -> np.ndarray:
        """Whether each region shares a base with any of the others."""
        found, others = np.zeros(len(self), bool), others.merged()
        theirs = others.by_chrom()
        for chrom, rows in self.by_chrom().items():
            if chrom in theirs:
                started = np.searchsorted(others.starts[theirs[chrom]], self.ends[rows])
                found[rows] = started > np.searchsorted(others.ends[theirs[chrom]], self.starts[rows], "right")
        return found

    def merged(self, gap: int = 0) -> "Regions":
        """Sorted by chromosome name and start, with regions at most `gap` apart joined."""
        parts = [self.take(slice(0))]
        for chrom, rows in sorted(self.by_chrom().items()):
            starts, reach = self.starts[rows], np.maximum.accumulate(self.ends[rows])
            breaks = np.flatnonzero(starts[1:] > reach[:-1] + gap)
            firsts, lasts = np.append(0, breaks + 1), np.append(breaks, -1)
            parts.append(Regions.of([chrom] * len(firsts), starts[firsts], reach[lasts]))
        return Regions.concatenate(parts)


def _cells(line: str) -> list[str]:
    if '"' not in line and len(cells := line.split("\t")) > 2 and " " not in line:
        return cells
    for delimiter in "\t;,":
        cells = split_cells(line, delimiter) if delimiter in line else []
        if len(cells) > 2 and len(cells[0].split()) <= 1:
            return cells
    return [cell.strip('"') for cell in line.split()]


def _title_columns(titles: Sequence[str]) -> dict[str, int] | None:
    """Where a line of column names puts each field; None if it is no such line."""
    titles = [title.casefold().lstrip("# ") for title in titles]
    found = {key: titles.index(name) for key in _TITLES for name in _TITLES[key][::-1] if name in titles}
    return found if {"chrom", "start", "end"} <= set(found) else None


def _has_coordinates(cells: list[str]) -> bool:
    return len(cells) > 2 and any(re.fullmatch(r"[-+]?\d[\d.,eE+ ]*", cell) for cell in cells[1:3])


def looks_like_regions(head: Sequence[tuple[int, str]]) -> bool:
    rows = (_cells(line[:10_000]) for _, line in head if not _SKIPPED.match(line))
    return any(_has_coordinates(cells) or _title_columns(cells) for cells in rows)


def whole_number(text: str) -> int:
    if not (text.isdecimal() or (_WHOLE_NUMBER.fullmatch(text) and float(text).is_integer())):
        raise BindkitError(f"the coordinate {text!r} is not a whole number written in full")
    return int(text) if text.isdecimal() and len(text) < 19 else int(min(float(text), 2 * MAX_COORDINATE))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _standard_columns(cells: list[str]) -> dict[str, int]:
    """BED has no header, so the first row says which kind it is."""
    columns = {"chrom": 0, "start": 1, "end": 2, "name": 3, "signal": 3 if len(cells) == 4 else 4}
    # Peak formats have a signal where BED9 and BED12 have thickStart, which lies inside the region.
    if len(cells) >= 7 and not math.isnan(_number(cells[6].replace(",", "."))):
        start, end, thick_start, thick_end = map(_number, [*cells, ""][1:3] + [*cells, ""][6:8])
        if not (cells[6].isdecimal() and start <= thick_start <= thick_end <= end and cells[7].isdecimal()):
            columns |= {"signal": 6} | ({"summit": 9} if len(cells) >= 10 else {})
    return columns


def _regions(rows: list[tuple[int, list[str]]], columns: dict[str, int], source: object) -> Regions:
    def column(key: str) -> list[str]:
        index = columns.get(key, MAX_COORDINATE)
        return [cells[index] if index < len(cells) else "" for _, cells in rows]

    def check(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            number, cells = rows[wrong.argmax()]
            raise input_error(source, f"{problem}, in {' '.join(cells[:10])[:100]!r}", number)

    def coordinates(key: str) -> np.ndarray:
        values: list[int] = []
        try:
            values.extend(map(whole_number, column(key)))
        except BindkitError as error:
            raise input_error(source, f"{error}; BED rows are chrom, start, end", rows[len(values)][0]) from None
        return np.array(values, np.int64)

    starts, ends = coordinates("start"), coordinates("end")
    check(ends <= starts, "the end must be greater than the start (BED is 0-based and half-open)")
    check((starts < 0) | (ends > MAX_COORDINATE), "coordinates must lie between 0 and 2^40")
    regions = Regions.of(column("chrom"), starts, ends)
    check(regions.chroms == "", "the chromosome name is missing")
    summits = regions.summits
    if "summit" in columns:
        offsets = np.array(list(map(_number, column("summit"))))
        is_inside = (offsets >= 0) & (offsets < ends - starts) & (offsets == np.floor(offsets))
        summits = np.where(is_inside, starts + offsets, summits).astype(np.int64)
    signals = np.array([_number(cell.replace(",", ".")) for cell in column("signal")])
    return replace(regions, names=np.array(column("name"), object), summits=summits, signals=signals)


def stream_regions(lines: NumberedLines, source: object) -> Iterator[Regions]:
    """Regions in batches. A summit that is absent, -1 or outside its region becomes the midpoint."""
    content = (row for row in lines if not _SKIPPED.match(row[1]))
    rows = ((number, _cells(line)) for number, line in content)
    head = list(islice(rows, HEADER_SEARCH_LINES))
    first = next((i for i, (_, cells) in enumerate(head) if _has_coordinates(cells) or _title_columns(cells)), None)
    titles = head[first][1] if first is not None and _title_columns(head[first][1]) else None
    if first is None or (titles and len(head) == first + 1):
        raise input_error(source, "no regions were found; BED rows are chrom, start, end")
    if "abs_summit" in (titles or ()):
        raise input_error(source, "MACS's .xls table counts from 1; give its .narrowPeak file instead")
    columns = _standard_columns(head[first + bool(titles)][1])
    if titles and (titled := _title_columns(titles)):
        in_bed_order = all(titled[key] == columns[key] for key in ("chrom", "start", "end"))
        columns = ({"summit": 9} if in_bed_order and "summit" in columns else {}) | titled
    elif first > 1 or (first and len(head[0][1]) < 3 and re.search(r"\s\d+$", " ".join(head[0][1]))):
        first = 0  # One line above the rows is a title or column names; more may be damaged rows.
    body = (row for row in chain(head[first:], rows) if row[1] != titles)
    while batch := list(islice(body, BATCH_ROWS)):
        yield _regions(batch, columns, source)


def table_regions(table: Table) -> Regions:
    columns = _title_columns(table.titles) or {}
    cells = zip(*(table[table.titles[index]] for index in columns.values()), strict=True)
    rows = list(zip(table.lines, map(list, cells), strict=True))
    return _regions(rows, {key: index for index, key in enumerate(columns)}, table.source)


def frame_regions(frame: "pd.DataFrame") -> Regions | None:
    """The regions of a DataFrame that has columns for chrom, start and end."""
    columns = _title_columns([str(title) for title in frame.columns])
    return table_regions(read_table(frame.iloc[:, list(columns.values())], [])) if columns else None


def read_regions(source: TableSource) -> Regions:
    """All the regions of a file or DataFrame."""
    if not is_frame(source):
        return Regions.concatenate(stream_regions(read_lines(source), source))
    if (regions := frame_regions(source)) is None:
        raise input_error("DataFrame", "it needs the columns chrom, start and end")
    return regions
