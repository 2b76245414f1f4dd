"""Tables of one sequence and some numbers a row, with or without a header: read counts and array intensities."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bindkit.dna.sequences import NotDnaError, Sequences
from bindkit.errors import input_error
from bindkit.io.tables import HEADER_SEARCH_LINES, NUMBER

_SEQUENCE = re.compile(r"[ACGTNacgtn]{8,}")
_MISSING = ("", "na", "nan", "null")


@dataclass(frozen=True)
class Measurements:
    """`values` is (rows, columns), NaN where a cell holds no number. `titles` are empty without a header."""

    sequences: Sequences
    values: np.ndarray
    titles: list[str]


@dataclass(frozen=True)
class _Layout:
    first_line: int
    delimiter: str | None
    width: int
    sequence: int
    numbers: list[int]
    titles: list[str]


def _split(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip(' "') for cell in line.strip(" ").split(delimiter)]


def _is_faulty_row(cells: list[str], width: int, sequence: int, numbers: list[int]) -> bool:
    """It has a sequence or numbers, so it must not pass for a header; cycles' numbers count up by one."""
    if len(cells) != width or not all(re.match(NUMBER, cells[column]) for column in numbers):
        return len(cells) == width and bool(_SEQUENCE.fullmatch(cells[sequence]))
    values = [float(cells[column]) for column in numbers]
    return not (values[0] in range(10) and (np.diff(values) == 1).all())


def _find_layout(text: bytes) -> _Layout | None:
    """From the first row that has a sequence and a number."""
    lines = text[: 1 << 16].decode(errors="replace").splitlines()[:HEADER_SEARCH_LINES]
    for index, line in enumerate(lines):
        delimiter = next((mark for mark in "\t;," if mark in line), None)
        cells = _split(line, delimiter)
        sequences = [column for column, cell in enumerate(cells) if _SEQUENCE.fullmatch(cell)]
        numbers = [column for column, cell in enumerate(cells) if re.match(NUMBER, cell.replace(",", "."))]
        if sequences and numbers and line[0] not in "#>@":
            while index and _is_faulty_row(_split(lines[index - 1], delimiter), len(cells), sequences[0], numbers):
                index -= 1
            above = [_split(own, delimiter) for own in lines[:index] if own.strip(' \t,;"')]
            has_header = above and len(above[-1]) == len(cells)
            titles = [above[-1][column].casefold() if has_header else "" for column in numbers]
            # Some files mix tabs and spaces from row to row.
            is_loose = delimiter == "\t" and cells == line.split()
            return _Layout(index, None if is_loose else delimiter, len(cells), sequences[0], numbers, titles)
    return None


def is_measurements(text: bytes) -> bool:
    return text.lstrip()[:1] not in b">@" and _find_layout(text) is not None


def _parse(lines: pa.Array, layout: _Layout, first_number: int, source: object) -> Measurements:
    if layout.delimiter:
        rows = pc.split_pattern(lines, layout.delimiter)
    else:
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    # Arrays' control spots have an intensity but no sequence.
    is_whole = pc.list_value_length(rows).to_numpy() > max(layout.sequence, *layout.numbers)
    is_whole &= ~pc.starts_with(lines, "#").to_numpy(zero_copy_only=False)
    rows, numbers = rows.filter(is_whole), first_number + np.flatnonzero(is_whole)
    texts, *columns = (pc.ascii_trim(pc.list_element(rows, own), ' "') for own in (layout.sequence, *layout.numbers))
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[: len(texts) + 1].astype(np.int64)
    try:
        sequences = Sequences.from_text(texts.buffers()[2].to_pybytes(), offsets[:-1], offsets[1:])
    except NotDnaError as error:
        raise input_error(source, str(error), numbers[error.index]) from None
    values = np.column_stack([_numbers(column, numbers, source) for column in columns])
    has_bases = sequences.lengths > 0
    return Measurements(sequences.take(has_bases), values[has_bases], layout.titles)


def _numbers(cells: pa.Array, lines: np.ndarray, source: object) -> np.ndarray:
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        has_comma = pc.match_substring(cells, ",")
        is_grouped = pc.match_substring_regex(cells, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
        is_ambiguous = pc.any(has_comma).as_py() and pc.sum(has_comma).as_py() == pc.sum(is_grouped).as_py()
        decimal = pc.replace_substring(cells, ",", ".")
        is_number = pc.and_not(pc.match_substring_regex(decimal, NUMBER), pc.and_(is_grouped, is_ambiguous))
        is_wrong = pc.invert(pc.or_(is_number, pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING))))
        if (row := pc.index(is_wrong, True).as_py()) >= 0:
            problem = f"{cells[row].as_py()!r} is not a plain number; save numbers without thousands separators"
            raise input_error(source, problem, lines[row]) from None
        return pc.if_else(is_number, decimal, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_measurements(blocks: Iterable[bytes], source: object) -> Iterator[Measurements]:
    blocks = iter(blocks)
    first = next(blocks)
    if not (layout := _find_layout(first)):
        raise input_error(source, "no row has a DNA sequence and a number; give a table of both")
    number, skipped = 1, layout.first_line
    for block in chain([first], blocks):
        lines = pa.array(block.decode(errors="replace").splitlines(), pa.string())
        yield _parse(lines[skipped:], layout, number + skipped, source)
        number, skipped = number + len(lines), 0
