"""The scoring kernel: a window's score for every label, as one table row added and one dropped per base."""

from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bindkit.dna.sequences import Sequences
from bindkit.jit import compiled, compiled_floats, inlined
from bindkit.parallel import ordered_map, single_threaded_blas, slices
from bindkit.space.embedding import INT8_LIMIT, Embedding, Vectors
from bindkit.space.lanes import LANES, Lanes, convert, greater_mask, if_greater, load, prefetch, splat, store
from bindkit.space.vocabulary import LONG_K, NO_KMER, K, normaliser

MIN_WINDOW = LONG_K
# A window holds at most 57 8-mers and 55 10-mers, so no sum passes 112 * 127 = 14,224 in its 16 bits.
MAX_WINDOW = 64
COSINE_STEPS = 2048
_MAX_GAIN = 256
_FOLD_ROWS = 2048
_ROWS_AHEAD = 24  # Many processors keep only part of a block close, so rows are asked for this early.


@inlined
def _row(table: np.ndarray, rows: np.ndarray, position: int) -> Lanes:
    return convert(load(table, np.int64(rows[np.uint64(position)]) * LANES), np.int16)


@compiled
def _slide(
    tables: np.ndarray,
    window: int,
    offsets: np.ndarray,
    kmers: np.ndarray,
    long_kmers: np.ndarray | None,
    gains: np.ndarray | None,
    best: np.ndarray | None,
    located: np.ndarray | None,
    cuts: np.ndarray | None,
    cut_rows: np.ndarray,
    hits: np.ndarray,
) -> int:
    """Visit every window. Numba compiles away whatever is None. Returns the number of hits, stored or not.

    `best` (sequences, labels) receives the highest sums. `located` holds a label per sequence and receives
    the start of that label's best window. Sums above `cuts[block, cut_rows[position]]` go into `hits`.
    """
    count, ahead = 0, window - K + _ROWS_AHEAD
    spill = np.empty(LANES, np.int32)
    # Labels outermost: one block of the table is 1 MB and stays in the processor's cache.
    for block in range(len(tables)):
        table = tables[block]
        for index in range(len(offsets) - 1):
            if located is not None and located[0, index] // LANES != block:
                continue
            start, end = offsets[index], offsets[index + 1]
            last = max(start, end - window)
            total = splat(np.int16(0))
            for position in range(start, min(start + window - K + 1, end)):
                total = total + _row(table, kmers, position)
                if long_kmers is not None and position <= start + window - LONG_K:
                    total = total + _row(table, long_kmers, position)
            highest, place = splat(np.int16(-32768)), splat(np.int32(0))
            position = start
            while position < end:
                sums = total
                if gains is not None:
                    sums = convert(convert(total, np.float32) * splat(gains[position]), np.int16)
                if located is not None:
                    place = if_greater(sums, highest, splat(np.int32(position - start)), place)
                highest = if_greater(sums, highest, sums, highest)
                if cuts is not None:
                    row = block * cuts.shape[1] + cut_rows[np.uint64(position)]
                    mask = greater_mask(sums, load(cuts, row * LANES))
                    if mask:
                        store(spill, 0, convert(sums, np.int32))
                        while mask:
                            lane: int = trailing_zeros(mask)  # type: ignore[call-arg]
                            slot = count if count < len(hits) else 0
                            hits[slot, 0], hits[slot, 1], hits[slot, 2] = (position, block * LANES + lane, spill[lane])
                            count, mask = count + 1, mask & (mask - 1)
                if position == last:
                    break
                total = total + _row(table, kmers, position + window - K + 1) - _row(table, kmers, position)
                if long_kmers is not None:
                    total = total + _row(table, long_kmers, position + window - LONG_K + 1)
                    total = total - _row(table, long_kmers, position)
                position += 1
                prefetch(table, np.int64(kmers[np.uint64(min(position + ahead, len(kmers) - 1))]) * LANES)
            if best is not None:
                store(best, index * best.shape[1] + block * LANES, highest)
            if located is not None:
                store(spill, 0, place)
                located[1, index] = spill[located[0, index] % LANES]
    return count


@compiled_floats
def _window_norms(
    values: np.ndarray, scales: np.ndarray, window: int, offsets: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """The length of each window's summed embedding: the part of a cosine that does not fold."""
    norms = np.zeros(streams.shape[1], np.float32)
    total = np.zeros(len(scales), np.int32)
    for index in range(len(offsets) - 1):
        start, end = offsets[index], offsets[index + 1]
        total[:] = 0
        for position in range(start - window + K, min(max(start, end - window) + 1, end)):
            for stream in range(len(streams)):
                entering = position + window - (LONG_K if stream else K)
                added = values[streams[stream, entering] if start <= entering < end else NO_KMER]
                dropped = values[streams[stream, position - 1] if position > start else NO_KMER]
                for axis in range(len(total)):
                    total[axis] += np.int32(added[axis]) - np.int32(dropped[axis])
            if position >= start:
                squares = np.float32(0)
                for axis in range(len(total)):
                    squares += (np.float32(total[axis]) * scales[axis]) ** 2
                norms[position] = np.sqrt(squares)
    return norms


@compiled
def _count_known(kmers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for index in range(len(counts)):
        own, known = kmers[offsets[index] : offsets[index + 1]], 0
        for position in range(len(own)):
            known += own[position] != NO_KMER
        counts[index] = known
    return counts


def _products(embedding: Embedding, vectors: np.ndarray, rows: slice) -> np.ndarray:
    return embedding.values[rows].astype(np.float32) @ vectors.T


def table_steps(embedding: Embedding, vectors: Vectors, cosine: bool) -> np.ndarray:
    """Per label, the integer dot product that one step of the 8-bit table stands for."""
    labels = vectors.values.astype(np.float32)
    parts = slices(len(embedding.values), _FOLD_ROWS)
    steps = np.max([np.abs(_products(embedding, labels, rows)).max(0) for rows in parts], 0).clip(1) / INT8_LIMIT
    if cosine:  # One gain a window serves all labels, so their steps must be equally long.
        per_length = _cosine_scales(embedding, vectors)
        steps = (steps * per_length).max() / per_length
    return steps.astype(np.float32)


def _cosine_scales(embedding: Embedding, vectors: Vectors) -> np.ndarray:
    lengths = np.linalg.norm(embedding.real(vectors), axis=1)
    return vectors.scales / np.where(lengths > 0, lengths, 1)


def in_blocks(values: np.ndarray, padding: float) -> np.ndarray:
    """(rows, labels) as (blocks, rows, LANES)."""
    padded = np.pad(values, [(0, 0), (0, -values.shape[1] % LANES)], constant_values=padding)
    return padded.reshape(len(values), -1, LANES).swapaxes(0, 1)


@dataclass(frozen=True)
class Hits:
    """Windows, by where they start in `Sequences.codes`. Within a label, positions ascend."""

    positions: np.ndarray
    labels: np.ndarray
    sums: np.ndarray


class Scorer:
    """Some labels' vectors folded with the k-mer embeddings. A score is an integer sum times `units`."""

    def __init__(
        self,
        embedding: Embedding,
        vectors: Vectors,
        steps: np.ndarray,
        window: int,
        cosine: bool,
        threads: int | None = None,
    ) -> None:
        self.embedding, self.window, self.labels = embedding, window, len(steps)
        self.units = steps.astype(np.float64) * vectors.scales / normaliser(window)
        self._gain = 0.0
        if cosine:
            self.units = np.full(self.labels, 1 / COSINE_STEPS)
            self._gain = float(np.float16((steps * _cosine_scales(embedding, vectors)).max() * COSINE_STEPS))
        shape = (-(-self.labels // LANES), len(embedding.values), LANES)
        memory = np.empty(np.prod(shape) + LANES, np.int8)
        # Aligned, or half of all rows would straddle two cache lines.
        self._tables = memory[-memory.ctypes.data % LANES :][: np.prod(shape)].reshape(shape)
        labels = vectors.values.astype(np.float32)

        def fold(rows: slice) -> None:
            products = _products(embedding, labels, rows)
            np.rint(np.divide(products, steps, out=products), out=products)
            self._tables[:, rows] = in_blocks(products.astype(np.int8), 0)

        with single_threaded_blas():
            list(ordered_map(fold, slices(len(embedding.values), _FOLD_ROWS), threads))

    def column(self, label: int) -> np.ndarray:
        """One label's table: an integer for each row of the embedding."""
        return self._tables[label // LANES, :, label % LANES].astype(np.int32)

    def _prepare(self, sequences: Sequences) -> tuple:
        kmers, long_kmers = self.embedding.rows_of(sequences)
        gains = None
        if self._gain:
            streams = np.array([kmers] if long_kmers is None else [kmers, long_kmers], np.int32)
            values, scales = self.embedding.values, self.embedding.scales
            norms = _window_norms(values, scales, self.window, sequences.offsets, streams)
            gains = self._gain / np.maximum(norms, self._gain / _MAX_GAIN)
        return self._tables, self.window, sequences.offsets, kmers, long_kmers, gains

    def best(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """The best window's sum, shape (sequences, labels), and each sequence's number of known 8-mers."""
        prepared = self._prepare(sequences)
        best = np.empty((len(sequences), len(self._tables) * LANES), np.int16)
        _slide(*prepared, best, None, None, *_NO_HITS)
        return best[:, : self.labels], _count_known(prepared[3], sequences.offsets)

    def scores(self, sequences: Sequences) -> np.ndarray:
        """The best window's score, shape (sequences, labels); NaN where no 8-mer is known."""
        sums, known = self.best(sequences)
        scores = self.to_scores(sums)
        scores[known == 0] = np.nan
        return scores

    def to_scores(self, sums: np.ndarray, labels: np.ndarray | slice = slice(None)) -> np.ndarray:
        """As float32, rounded to a decimal place below the label's unit so that they print as they are."""
        tens = 10 ** np.ceil(1 - np.log10(self.units))
        return np.rint(sums * (self.units * tens).astype(np.float32)[labels]) / tens.astype(np.float32)[labels]

    def locate(self, sequences: Sequences, labels: np.ndarray) -> np.ndarray:
        """Where the first best window of `labels[i]` starts in sequence `i`."""
        located = np.array([labels, np.zeros_like(labels)], np.int64)
        _slide(*self._prepare(sequences), None, located, None, *_NO_HITS)
        return located[1]

    def best_windows(self, sequences: Sequences, label: int) -> Sequences:
        starts = sequences.offsets[:-1] + self.locate(sequences, np.full(len(sequences), label))
        return Sequences.from_spans(sequences.codes, starts, np.minimum(sequences.lengths, self.window))

    def hits(self, sequences: Sequences, cuts: np.ndarray, cut_rows: np.ndarray) -> Hits:
        """Every window whose sum is above `cuts[cut_rows[position], label]`."""
        prepared = self._prepare(sequences)
        blocked = np.ascontiguousarray(in_blocks(np.floor(cuts).clip(-32768, 32767), 32767), np.int16)
        room = 1 << 18
        while True:
            hits = np.empty((room, 3), np.int32)
            count = _slide(*prepared, None, None, blocked, cut_rows, hits)
            if count <= room:
                return Hits(*np.ascontiguousarray(hits[:count].T))
            room = count


_NO_HITS = np.empty(0, np.uint8), np.empty((0, 3), np.int32)
