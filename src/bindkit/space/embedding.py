"""K-mer embeddings and label vectors as stored: 8-bit integers with scales."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bindkit.dna.kmers import index_kmers, reverse_complements
from bindkit.dna.sequences import Sequences
from bindkit.jit import compiled
from bindkit.space.vocabulary import KMERS, LONG_K, NO_KMER, kmer_indices, normaliser

INT8_LIMIT = 127
# Up to here a dot product of 8-bit vectors is exact in float32, so no BLAS or thread count changes a score.
MAX_DIMENSION = 1024


def _quantise(values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    scales = (np.maximum(np.abs(values).max(axis), 1e-20) / INT8_LIMIT).astype(np.float32)
    return np.rint(values / np.expand_dims(scales, axis)).astype(np.int8), scales


def long_kmer_lookup(long_kmers: np.ndarray) -> np.ndarray:
    """For `index_kmers`: the row of each listed 10-mer, on either strand. The rest add nothing."""
    lookup = np.full(4**LONG_K + 1, NO_KMER, np.int32)
    rows = KMERS + 1 + np.arange(len(long_kmers))
    lookup[long_kmers] = lookup[reverse_complements(LONG_K)[long_kmers]] = rows
    return lookup


@compiled
def _sum_rows(values: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(offsets) - 1, values.shape[1]), np.int64)
    for index in range(len(sums)):
        total = sums[index]
        for row in rows[offsets[index] : offsets[index + 1]]:
            vector = values[row]
            for axis in range(len(total)):
                total[axis] += vector[axis]
    return sums


@dataclass(frozen=True)
class Vectors:
    """Label vectors, one a row. The embedding's column scales are multiplied in; see `Embedding.adopt`."""

    values: np.ndarray
    scales: np.ndarray

    def take(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.values[rows], self.scales[rows])


@dataclass(frozen=True)
class Embedding:
    """Rows: the 32,896 canonical 8-mers, zeros for an unknown k-mer, then one for each of `long_kmers`."""

    values: np.ndarray
    scales: np.ndarray
    long_kmers: np.ndarray

    @classmethod
    def quantise(cls, rows: np.ndarray, long_kmers: np.ndarray) -> "Embedding":
        return cls(*_quantise(rows, axis=0), long_kmers.astype(np.int32))

    @property
    def dimension(self) -> int:
        return self.values.shape[1]

    def adopt(self, vectors: np.ndarray) -> Vectors:
        """Quantised so that a k-mer's dot product with a label is a product of integers times one scale."""
        return Vectors(*_quantise(vectors * self.scales, axis=1))

    def real(self, vectors: Vectors) -> np.ndarray:
        """The inverse of `adopt`."""
        return vectors.values * vectors.scales[:, None].astype(np.float64) / self.scales

    @cached_property
    def _long_lookup(self) -> np.ndarray:
        return long_kmer_lookup(self.long_kmers)

    def rows_of(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray | None]:
        """The row of the 8-mer at each position and, if the model has any, of the 10-mer."""
        if not len(self.long_kmers):
            return kmer_indices(sequences), None
        return kmer_indices(sequences), index_kmers(sequences.codes, sequences.offsets, LONG_K, self._long_lookup)

    def embed(self, sequences: Sequences, window: int) -> np.ndarray:
        """Each whole sequence as one bag of tokens, normalised as at least a full window."""
        streams = [rows for rows in self.rows_of(sequences) if rows is not None]
        sums = sum(_sum_rows(self.values, rows, sequences.offsets) for rows in streams)
        return (sums * self.scales / normaliser(np.maximum(sequences.lengths, window))[:, None]).astype(np.float32)
