"""Normalised tracks around a set of sites. Each track is read once."""

import tempfile
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from bindkit.celltype.sheet import Sheet
from bindkit.io.genome import Genome
from bindkit.io.regions import Regions
from bindkit.io.tracks import BIN_BASES, read_bins
from bindkit.jit import compiled
from bindkit.parallel import ordered_map
from bindkit.progress import track

BINS, FINE_PER_BIN = 101, 4
FINE_BINS = BINS * FINE_PER_BIN
# Stored in every model: a bin's level is -log10 of the share of the genome that is as high, over these decades.
_DECADES = 4
NORMALISATION = {"rule": "genome-wide rank", "decades": _DECADES, "bin": BIN_BASES}
_LEVELS = 255
_SAMPLED_BINS = 4_000_000
_BYTES_IN_MEMORY = 1 << 29


def rank_levels(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Levels 0 to 255, by rank in `sample`: any rescaling of a track, by depth or by caller, leaves them alone."""
    positive, levels = np.sort(sample[sample > 0]), np.zeros(len(values), np.uint8)
    distinct, counts = np.unique(positive, return_counts=True)
    as_high = (len(positive) - np.cumsum(counts) + counts / 2) / len(sample)
    by_rank = np.rint(_LEVELS * (-np.log10(as_high) / _DECADES).clip(1 / _LEVELS, 1)).astype(np.uint8)
    steps = np.flatnonzero(np.diff(by_rank, prepend=0))
    covered = np.flatnonzero(values > 0)
    levels[covered] = np.append(1, by_rank[steps])[np.searchsorted(distinct[steps], values[covered], "right")]
    return levels


@compiled
def _windows(levels: np.ndarray, tracks: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    cells, marks = tracks.shape
    windows = np.empty((len(firsts), cells, marks, BINS), np.float32)
    for site, first in enumerate(firsts):
        for cell in range(cells):
            for mark in range(marks):
                fine, coarse = levels[tracks[cell, mark], first : first + FINE_BINS], windows[site, cell, mark]
                for place in range(BINS):
                    total = np.int32(fine[4 * place]) + fine[4 * place + 1] + fine[4 * place + 2] + fine[4 * place + 3]
                    coarse[place] = np.float32(total) * np.float32(1 / (FINE_PER_BIN * _LEVELS))
    return windows


class MarkStore:
    """A byte for each 25 bp near any site, so overlapping sites share theirs. A large store lives on disk.

    `present[cell, mark]` says which tracks exist; the others read as 0.
    """

    def __init__(
        self,
        sheet: Sheet,
        cells: Sequence[str],
        marks: Sequence[str],
        sites: Regions,
        genome: Genome,
        threads: int | None,
    ) -> None:
        self._genome = genome
        firsts = (sites.summits + BIN_BASES // 2) // BIN_BASES - FINE_BINS // 2
        around = genome.renamed(Regions.of(sites.chroms, firsts, firsts + FINE_BINS))
        self._spans = around.merged()
        self._span_rows = self._spans.by_chrom()
        self._places = np.append(0, np.cumsum(self._spans.ends - self._spans.starts))
        self._firsts = np.empty(len(sites), np.int64)
        for contig, rows in around.by_chrom().items():
            own = self._span_rows[contig]
            spans = own[np.searchsorted(self._spans.starts[own], firsts[rows], "right") - 1]
            self._firsts[rows] = self._places[spans] + firsts[rows] - self._spans.starts[spans]

        files = [sheet.paths("track", cell, mark) for cell in cells for mark in marks]
        self.present = np.array([bool(paths) for paths in files]).reshape(len(cells), len(marks))
        self._tracks = np.arange(len(files)).reshape(self.present.shape)
        self._shape = (len(files), int(self._places[-1]))
        levels = track(ordered_map(self._levels, files, threads), "Tracks", len(files))
        self._held: np.ndarray | None = None
        if np.prod(self._shape) <= _BYTES_IN_MEMORY:
            self._held = np.fromiter(levels, (np.uint8, self._shape[1:]), len(files))
        else:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the store does
            self._file.writelines(own.data for own in levels)
            self._file.flush()

    def _levels(self, replicates: list[Path]) -> np.ndarray:
        total = np.zeros(self._places[-1], np.uint16)
        for path in replicates:
            values, sample = np.zeros(len(total), np.float32), []
            stride = sum(self._genome.lengths.values()) // BIN_BASES // _SAMPLED_BINS + 1
            for contig, bins in read_bins(path, self._genome):
                sample.append(bins[::stride].copy())
                for span in self._span_rows.get(contig, ()):
                    start, place = self._spans.starts[span], self._places[span]
                    inside = bins[max(start, 0) : max(self._spans.ends[span], 0)]
                    values[place + max(-start, 0) :][: len(inside)] = inside
            total += rank_levels(values, np.concatenate(sample))
        return (total // max(len(replicates), 1)).astype(np.uint8)

    def view(self, cells: Sequence[int], marks: Sequence[int] | None = None) -> "MarkStore":
        """Some of the cells and marks, by number, with nothing copied."""
        chosen, view = np.ix_(cells, range(self.present.shape[1]) if marks is None else marks), copy(self)
        view.present, view._tracks = self.present[chosen], self._tracks[chosen]
        return view

    def windows(self, rows: np.ndarray) -> np.ndarray:
        """Means of 100 bp from 0 to 1, shape (sites, cells, marks, 101)."""
        if self._held is not None:
            return _windows(self._held, self._tracks, self._firsts[rows])
        # Mapped afresh each time, so that the pages read do not pile up in this process.
        return _windows(
            np.asarray(np.memmap(self._file, np.uint8, "r+", shape=self._shape)), self._tracks, self._firsts[rows]
        )
