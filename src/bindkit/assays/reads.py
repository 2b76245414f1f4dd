"""A SELEX experiment's reads, from FASTQ, FASTA, plain lists or count tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.errors import input_error
from bindkit.io.files import read_blocks
from bindkit.io.inputs import open_input
from bindkit.io.measurements import Measurements, is_measurements, parse_measurements
from bindkit.io.records import whole_records
from bindkit.jit import compiled


@dataclass(frozen=True)
class Reads:
    """Some of one cycle's reads. Each was seen `counts` times, or once if that is None."""

    cycle: int
    sequences: Sequences
    counts: np.ndarray | None = None


def _column_cycles(table: Measurements, stated: int | None, path: Path) -> list[int]:
    columns = table.values.shape[1]
    if not ((table.values >= 0) & (table.values == np.floor(table.values))).all():
        raise input_error(path, "read counts must be whole numbers; for scored sequences use the assay `pbm`")
    titled = [int(number[0]) for title in table.titles if (number := re.search(r"\d{1,2}$", title))]
    if len(set(titled)) == columns and (columns > 1 or stated is None):
        return titled
    if columns == 1 and stated is None:
        raise input_error(path, "the table has one column of counts; give its `cycle` in the sheet")
    return [(stated or 0) + column for column in range(columns)]


def read_cycles(path: Path, stated: int | None) -> Iterator[Reads]:
    """A count table has a column for each cycle, counting from the stated one, or from 0."""
    blocks = read_blocks(path)
    if is_measurements(first := next(blocks)):
        for table in parse_measurements(chain([first], blocks), path):
            for cycle, counts in zip(_column_cycles(table, stated, path), table.values.T, strict=True):
                yield Reads(cycle, table.sequences.take(counts > 0), counts[counts > 0])
        return
    opened = open_input(path, named=False)
    if opened.records is None or stated is None:
        raise input_error(path, "give reads (FASTQ, FASTA, a list or a count table), and their `cycle` in the sheet")
    for records in whole_records(opened.records, path):
        yield Reads(stated, records.sequences)


@compiled
def _pack_windows(codes: np.ndarray, offsets: np.ndarray, width: int) -> tuple:
    """Every window that has no unknown base, two bits a base, and its read."""
    words, reads = np.empty((2, np.maximum(np.diff(offsets) - width + 1, 0).sum()), np.int64)
    count = 0
    for read in range(len(offsets) - 1):
        word = known = 0
        for base in codes[offsets[read] : offsets[read + 1]]:
            word, known = (word << 2 | base & 3) & 4**width - 1, known + 1 if base < UNKNOWN else 0
            if known >= width:
                words[count], reads[count], count = word, read, count + 1
    return words[:count], reads[:count]


class WordCounter:
    """Counts the reads' windows of one width, in memory that grows only with the distinct ones."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, reads: Reads) -> None:
        words, rows = _pack_windows(reads.sequences.codes, reads.sequences.offsets, self.width)
        self._parts.append((words, np.ones(len(words)) if reads.counts is None else reads.counts[rows]))
        if sum(len(part[0]) for part in self._parts[1:]) > 2 * len(self._parts[0][0]) + (1 << 20):
            self.distinct()

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The words, in order, and their counts."""
        words, counts = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        words, which = np.unique(words, return_inverse=True)
        self._parts = [(words, np.bincount(which, counts, len(words)))]
        return self._parts[0]
