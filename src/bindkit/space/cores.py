"""From high-scoring windows to sites: the TF's motif marks each window's core and gives it a strand."""

from dataclasses import dataclass, fields

import numpy as np

from bindkit.dna.sequences import Sequences
from bindkit.jit import compiled
from bindkit.space.kernel import Hits
from bindkit.space.motifs import Motifs, is_palindrome

STRANDS = ["+", "-", "."]


@compiled
def _place(
    codes: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    positions: np.ndarray,
    labels: np.ndarray,
    window: int,
    weights: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Per window: start, end, strand and fit of the best match whose centre it holds."""
    placed = np.empty((4, len(positions)), np.int64)
    # Neighbouring windows of one label share their matches, in a ring longer than any window.
    fits, ring = np.empty(128, np.int64), 127
    known_until = 0
    for hit in range(len(positions)):
        low, high, label = offsets[rows[hit]], offsets[rows[hit] + 1], labels[hit]
        motif = weights[bounds[label] : bounds[label + 1]]
        first = positions[hit] - len(motif) // 2
        last = min(positions[hit] + window, high) - (len(motif) + 1) // 2
        if hit == 0 or label != labels[hit - 1] or rows[hit] != rows[hit - 1]:
            known_until = first
        for start in range(max(first, known_until), last + 1):
            both = 0
            for column in range(max(low - start, 0), min(len(motif), high - start)):
                both += motif[np.uint64(column), codes[np.uint64(start + column)]]
            reverse = (both + (1 << 31)) >> 32
            forward = both - (reverse << 32)
            fits[start & ring] = 2 * max(forward, reverse) + (reverse > forward)
        known_until, best = last + 1, first
        for start in range(first + 1, last + 1):
            if fits[start & ring] >> 1 > fits[best & ring] >> 1:
                best = start
        placed[0, hit], placed[1, hit] = max(best, low), min(best + len(motif), high)
        placed[2, hit], placed[3, hit] = fits[best & ring] & 1, fits[best & ring] >> 1
    return placed


@compiled
def _leading_hits(
    placed: np.ndarray, positions: np.ndarray, labels: np.ndarray, sums: np.ndarray, window: int
) -> np.ndarray:
    """One window for each site: the best of those with its core, unless a neighbouring site explains it."""
    starts, ends, fits = placed[0], placed[1], placed[3]
    leads, count = np.empty(len(sums), np.int64), 0
    for hit in range(len(sums)):
        if hit == 0 or labels[hit] != labels[hit - 1] or starts[hit] != starts[hit - 1]:
            leads[count], count = hit, count + 1
        elif sums[hit] > sums[leads[count - 1]]:
            leads[count - 1] = hit
    kept = np.ones(count, np.bool_)
    for index in range(count):
        for other in range(index + 1, count):
            left, right = leads[index], leads[other]
            if labels[left] != labels[right] or starts[right] >= ends[left] + window:
                break
            right_wins = (sums[right], fits[right]) > (sums[left], fits[left])
            winner, loser = (right, left) if right_wins else (left, right)
            is_borrowed = starts[winner] - window < positions[loser] < ends[winner] and 2 * fits[loser] < fits[winner]
            if starts[right] < ends[left] or is_borrowed:
                kept[index if right_wins else other] = False
    return leads[:count][kept]


@dataclass(frozen=True)
class Sites:
    """`rows` are sequences; `starts`, `ends` and `windows` count along `Sequences.codes`."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    strands: np.ndarray
    labels: np.ndarray
    windows: np.ndarray
    sums: np.ndarray

    def take(self, rows: slice) -> "Sites":
        return Sites(*(getattr(self, field.name)[rows] for field in fields(self)))


class CoreFinder:
    def __init__(self, motifs: Motifs, labels: np.ndarray, window: int) -> None:
        chosen = [motifs[label] for label in labels]
        # Whole numbers make both strands add up alike. The reverse strand rides in the high half.
        scores = [np.rint(100 * np.log2(4 * motif.clip(0, 1) + 0.02)).astype(np.int64) for motif in chosen]
        self._weights = np.pad(np.vstack([own + (own[::-1, ::-1] << 32) for own in scores]), [(0, 0), (0, 1)])
        self._bounds, self._window = Motifs.of(chosen).offsets, window
        self._unstranded = np.array([is_palindrome(motif) for motif in chosen])

    def _sites(self, sequences: Sequences, rows: np.ndarray, hits: Hits, merge: bool) -> Sites:
        positions, labels, sums = (np.asarray(x, np.int64) for x in (hits.positions, hits.labels, hits.sums))
        arguments = sequences.codes, sequences.offsets, rows, positions, labels, self._window
        placed = _place(*arguments, self._weights, self._bounds)
        kept = np.arange(len(rows))
        if merge:
            kept = _leading_hits(placed, positions, labels, sums, self._window)
            kept = kept[np.argsort((placed[0, kept] << 8) - placed[0, kept] + placed[1, kept], kind="stable")]
        starts, ends, strands = placed[:3, kept]
        strands[self._unstranded[labels[kept]]] = STRANDS.index(".")
        return Sites(rows[kept], starts, ends, strands, labels[kept], positions[kept], sums[kept])

    def cores(self, sequences: Sequences, starts: np.ndarray, labels: np.ndarray) -> Sites:
        """The core of one window a sequence, which starts `starts[i]` into sequence `i`."""
        hits = Hits(sequences.offsets[:-1] + starts, labels, 0 * labels)
        return self._sites(sequences, np.arange(len(sequences)), hits, merge=False)

    def sites(self, sequences: Sequences, hits: Hits) -> Sites:
        """Windows merged into sites, sorted by start, end and label. No two sites of a label overlap."""
        order = np.argsort(hits.labels.astype(np.uint16), kind="stable")
        hits = Hits(hits.positions[order], hits.labels[order], hits.sums[order])
        rows = np.searchsorted(sequences.offsets, hits.positions, "right") - 1
        return self._sites(sequences, rows, hits, merge=True)
