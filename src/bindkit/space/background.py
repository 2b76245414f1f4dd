"""The DNA that p-values refer to: a genome where there is one and it has enough, else random DNA."""

import numpy as np

from bindkit.dna.random import random_dna
from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.errors import BindkitError
from bindkit.io.genome import Genome
from bindkit.io.regions import Regions

_TILE = 50_000
_GENOME_BASES = 120_000_000
_GC_TOLERANCE = 0.03
_CANDIDATES = 1_000_000


def sample_genome(genome: Genome, bases: int, rng: np.random.Generator, tile: int = _TILE) -> np.ndarray:
    """About `bases` known bases from tiles spread over the genome, end to end; all of it if it is smaller."""
    tiles = [(name, start) for name, length in genome.lengths.items() for start in range(0, length, tile)]
    chosen = [tiles[index] for index in np.sort(rng.permutation(len(tiles))[: -(-bases // tile)])]
    starts = np.array([start for _, start in chosen])
    ends = np.minimum(starts + tile, [genome.lengths[name] for name, _ in chosen])
    codes = genome.fetch(Regions.of([name for name, _ in chosen], starts, ends)).codes
    return codes[codes < UNKNOWN]


class Background:
    def __init__(self, genome: Genome | None, rng: np.random.Generator) -> None:
        self.name = "genome" if genome else "random"
        self.codes = sample_genome(genome, _GENOME_BASES, rng) if genome else np.empty(0, np.uint8)
        self._strong = np.zeros(len(self.codes) + 1, np.int32)
        np.cumsum((self.codes == 1) | (self.codes == 2), out=self._strong[1:])

    def _gc(self, starts: np.ndarray, length: int) -> np.ndarray:
        return (self._strong[starts + length] - self._strong[starts]) / length

    def fragments(self, count: int, length: int, gc: float, rng: np.random.Generator) -> Sequences:
        """Sequences of one length, each with about this GC content."""
        # Starts half a length apart, so that a rare GC content is not one place seen many times.
        stride = max(length // 2, 1)
        places = max((len(self.codes) - length) // stride, 0)
        starts = np.arange(rng.integers(places // _CANDIDATES + 1), places, places // _CANDIDATES + 1) * stride
        starts = starts[np.abs(self._gc(starts, length) - gc) <= max(_GC_TOLERANCE, 0.5 / length)]
        if len(starts) < min(count, 200):
            return Sequences.from_matrix(random_dna(rng, count, length, gc, exact=True))
        starts = rng.permutation(starts)[:count]
        return Sequences.from_spans(self.codes, starts, np.full(len(starts), length))

    def blocks(self, length: int, nodes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """For each GC node, the starts of the genome's blocks that are nearest to it, in random order."""
        starts = rng.permutation(len(self.codes) // length) * length
        nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, self._gc(starts, length))
        return [starts[nearest == node] for node in range(len(nodes))]

    def matched(self, sequences: Sequences, rng: np.random.Generator) -> Sequences:
        """For each sequence, a stretch of the genome of its length and about its GC content."""
        lengths = sequences.lengths
        usual = max(int(np.median(lengths)), 1)
        if len(self.codes) < max(20 * usual, lengths.max()):
            raise BindkitError("the genome is too small to draw a GC-matched background from")
        starts = rng.integers(len(self.codes) - usual, size=min(_CANDIDATES // 4, len(self.codes)))
        gc = self._gc(starts, usual)
        order, wanted = np.argsort(gc, kind="stable"), sequences.gc_content()
        low, high = (np.searchsorted(gc[order], wanted + side * max(0.005, 0.5 / usual)) for side in (-1, 1))
        low = np.minimum(low, len(order) - 20)
        picks = starts[order[rng.integers(low, np.maximum(high, low + 20))]] + (usual - lengths) // 2
        return Sequences.from_spans(self.codes, picks.clip(0, len(self.codes) - lengths), lengths)
