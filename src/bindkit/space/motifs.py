"""Motifs: read from a table as its aligned best 10-mers, and refined on probes."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bindkit.dna.kmers import canonical_kmers, canonical_ranks, reverse_complements, spell
from bindkit.dna.motif import information
from bindkit.dna.sequences import Sequences, offsets_of, reverse_complement
from bindkit.jit import compiled
from bindkit.space.network import crop
from bindkit.space.vocabulary import KMERS, LONG_K, K

MAX_MOTIF_WIDTH = 40
_TOP_LONG_KMERS, _SEEDS, _MAX_SHIFT = 200, 400, 5
_MIN_COLUMN_BITS, _PALINDROME_CORRELATION = 0.25, 0.9


def top_long_kmers(table: np.ndarray, count: int = _TOP_LONG_KMERS) -> tuple[np.ndarray, np.ndarray]:
    """The best canonical 10-mers under one label's table, and their sums. They are sought around the top 8-mers."""
    seeds = canonical_kmers(K)[np.argsort(-table[:KMERS], kind="stable")[:_SEEDS]][:, None]
    extra = np.arange(16)
    grown = np.concatenate([seeds << 4 | extra, extra >> 2 << 18 | seeds << 2 | extra & 3, extra << 16 | seeds])
    grown = np.unique(np.minimum(grown, reverse_complements(LONG_K)[grown]))
    sums = np.sum([table[canonical_ranks(K)[grown >> shift & 0xFFFF]] for shift in (0, 2, 4)], axis=0)
    best = np.argsort(-sums, kind="stable")[:count]
    return grown[best], sums[best]


@compiled
def _align(strands: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Base counts of (words, 2 strands, 10) placed one by one where they fit the others best."""
    counts = np.zeros((LONG_K + 2 * _MAX_SHIFT, 4))
    choices = np.zeros((len(strands), 2), np.int64)
    for sweep in range(3):
        for word in range(len(strands)):
            for place in range(LONG_K if sweep else 0):
                counts[choices[word, 1] + place, strands[word, choices[word, 0], place]] -= weights[word]
            best = -np.inf
            for strand in range(2):
                for shift in range(2 * _MAX_SHIFT + 1):
                    fit = -1e-9 * abs(shift - _MAX_SHIFT)
                    for place in range(LONG_K):
                        column = counts[shift + place]
                        fit += 4 * column[strands[word, strand, place]] - column[0] - column[1] - column[2] - column[3]
                    if fit > best:
                        best, choices[word, 0], choices[word, 1] = fit, strand, shift
            for place in range(LONG_K):
                counts[choices[word, 1] + place, strands[word, choices[word, 0], place]] += weights[word]
    return counts


def trimmed(motif: np.ndarray) -> np.ndarray:
    """Without flanks that say next to nothing."""
    bits = information(motif)
    kept = np.flatnonzero(bits >= min(_MIN_COLUMN_BITS, np.sort(bits)[-min(4, len(bits))]))
    return motif[kept[0] : kept[-1] + 1][:MAX_MOTIF_WIDTH]


def aligned_motif(table: np.ndarray) -> np.ndarray:
    """Base probabilities, shape (width, 4)."""
    kmers, sums = top_long_kmers(table)
    words, weights = spell(kmers, LONG_K), np.maximum(sums / max(sums[0], 1), 0.01) ** 2
    counts = _align(np.stack([words, reverse_complement(words)], axis=1), weights).clip(0)
    # Where a word does not reach, it has no preference.
    counts += (1.01 * weights.sum() - counts.sum(axis=1, keepdims=True)) / 4
    return trimmed(counts / counts.sum(axis=1, keepdims=True))


def refined(
    motif: np.ndarray, probes: Sequences, margin: int, usual: np.ndarray | float = 0.25, steps: int = 8
) -> np.ndarray:
    """Widened by `margin` on each side, and fitted by expectation maximisation with at most one site a probe."""
    motif, bound = np.pad(motif, [(margin, margin), (0, 0)], constant_values=0.25), 0.5
    codes = crop(probes, probes.lengths // 2, max(probes.lengths.max() + 2 * margin + 2, len(motif)))
    strands = np.eye(5, 4, dtype=np.float32)[np.stack([codes, reverse_complement(codes)], axis=1)].reshape(
        2 * len(codes), -1
    )
    windows = sliding_window_view(strands, motif.size, axis=1)[:, ::4].reshape(-1, motif.size)
    for _ in range(steps):
        odds = np.exp(windows @ np.log(motif / usual).ravel().astype(np.float32)).reshape(len(codes), -1)
        odds *= bound / odds.shape[1]
        shares = odds / (odds.sum(axis=1, keepdims=True) + 1 - bound)
        seen = (shares.ravel() @ windows).reshape(-1, 4) + 1.0
        seen += (seen.sum(axis=1).max() - seen.sum(axis=1, keepdims=True)) * usual  # Past a probe's end.
        motif, bound = seen / seen.sum(axis=1, keepdims=True), min(float(shares.sum()) / len(codes), 0.95)
    return motif / usual / (motif / usual).sum(axis=1, keepdims=True)


def is_palindrome(motif: np.ndarray) -> bool:
    centred = (motif - 0.25).ravel()
    # Reversing the flat matrix reverses and complements it.
    overlaps = np.correlate(centred, centred[::-1], "full")[3::4]
    return bool(overlaps.max() >= _PALINDROME_CORRELATION * (centred @ centred))


@dataclass(frozen=True)
class Motifs:
    """Motif `i` is `columns[offsets[i]:offsets[i + 1]]`, as probabilities of A, C, G and T."""

    columns: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, motifs: list[np.ndarray]) -> "Motifs":
        return cls(np.vstack(motifs).astype(np.float32), offsets_of([len(motif) for motif in motifs]))

    def __getitem__(self, label: int) -> np.ndarray:
        return self.columns[self.offsets[label] : self.offsets[label + 1]]

    def each(self) -> list[np.ndarray]:
        return np.split(self.columns, self.offsets[1:-1])
