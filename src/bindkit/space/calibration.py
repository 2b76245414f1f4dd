"""Measuring the null distributions, by scoring background DNA with the kernel itself."""

from collections.abc import Callable, Sequence

import numpy as np

from bindkit.dna.random import random_dna
from bindkit.dna.sequences import Sequences
from bindkit.jit import compiled
from bindkit.parallel import ordered_map, slices
from bindkit.progress import track
from bindkit.space.background import Background
from bindkit.space.context import CONTEXT_BASES
from bindkit.space.kernel import Scorer
from bindkit.space.null import GC_NODES, LEVELS, SIGNIFICANCES, Nulls, Quantiles, interpolate
from bindkit.space.probes import Probes
from bindkit.space.vocabulary import K

_MIN_OBSERVED = 20  # Scores that must lie beyond a quantile for it to count as measured.
_HITS_PER_STAGE = 400
_CHUNK_BASES = 1 << 19
_SAMPLE_BASES, _FEWEST_SAMPLES, _MOST_SAMPLES = 1_500_000, 2000, 20_000
_ABSENT = -32768


@compiled
def _tally(sums: np.ndarray, lowest: int, bins: int) -> np.ndarray:
    counts = np.zeros((sums.shape[1], bins), np.int32)
    for first in range(0, sums.shape[1], 32):
        for row in range(len(sums)):
            for label in range(first, min(first + 32, sums.shape[1])):
                if sums[row, label] != _ABSENT:
                    counts[label, np.uint64(sums[row, label] - lowest)] += 1
    return counts


@compiled
def _quantiles(counts: np.ndarray, lowest: int, wanted: np.ndarray) -> np.ndarray:
    """The sum that `wanted[level, label]` observations reach, interpolated between whole numbers."""
    quantiles = np.full(wanted.shape, np.float64(lowest))
    for label in range(len(counts)):
        level, reached = len(wanted) - 1, 0
        for place in range(counts.shape[1] - 1, -1, -1):
            reached += counts[label, place]
            while level >= 0 and counts[label, place] and reached >= wanted[level, label]:
                quantiles[level, label] = lowest + place + (reached - wanted[level, label]) / counts[label, place]
                level -= 1
    return quantiles


def _sample_quantiles(sums: np.ndarray) -> np.ndarray:
    """Shape (measured levels, labels): the first of `LEVELS`, as far as the sample supports them."""
    present = sums != _ABSENT
    lowest = int(sums.min(where=present, initial=0))
    levels = LEVELS[: max((LEVELS * len(sums) >= _MIN_OBSERVED * 0.999).sum(), 2)]
    counts = _tally(np.ascontiguousarray(sums), lowest, int(sums.max(initial=0)) - lowest + 1)
    return _quantiles(counts, lowest, levels[:, None] * counts.sum(axis=1))


def _rising(quantiles: np.ndarray) -> np.ndarray:
    """Whole numbers that rise strictly with the level, so that a tied sum gets the larger p-value."""
    ramp = np.arange(len(quantiles))[:, None]
    return np.maximum.accumulate(np.rint(quantiles) - ramp, axis=0) + ramp


def _with_tail(measured: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """All the levels: past the measured ones, p falls in proportion to the reference's."""
    last, knots = len(measured) - 1, SIGNIFICANCES[:, None]
    lead = interpolate(measured[last], reference, knots) - SIGNIFICANCES[last]
    tail = [interpolate(wanted + lead, knots, reference) for wanted in SIGNIFICANCES[last + 1 :]]
    return _rising(np.vstack([measured, *tail]))


def _at_nodes(quantiles: Sequence[np.ndarray], actual_gc: Sequence[float]) -> np.ndarray:
    """Samples are seldom at a node's very GC content; move their quantiles there."""
    knots = np.maximum.accumulate(actual_gc) + 1e-6 * np.arange(len(actual_gc))
    moved = [interpolate(min(gc, knots[-1]), knots[:, None, None], np.array(quantiles)) for gc in GC_NODES]
    return np.array([_rising(node) for node in moved]).clip(-32767, 32767).astype(np.int16)


def _window_quantiles(scorer: Scorer, blocks: Callable[[slice], Sequences], total: int) -> np.ndarray:
    """From `total` blocks. Each deeper level scans more of them, keeping only sums above the level before."""
    per_block, window = CONTEXT_BASES - scorer.window + 1, scorer.window
    first = blocks(slice(0, min(total, 2000)))
    starts = (first.offsets[:-1, None] + np.arange(0, per_block, per_block // 10)).ravel()
    windows = Sequences.from_spans(first.codes, starts, np.full(len(starts), window))
    quantiles = _sample_quantiles(scorer.best(windows)[0])
    quantiles = quantiles[: (LEVELS >= 1e-2).sum()]
    for level in LEVELS[len(quantiles) :]:
        if total * per_block * level < _MIN_OBSERVED:
            break
        used = min(total, int(_HITS_PER_STAGE / level / per_block))
        cuts = np.floor(quantiles[-1:])
        lowest, found = int(cuts.min()), []
        for part in slices(used, _CHUNK_BASES // CONTEXT_BASES):
            sequences = blocks(part)
            found.append(scorer.hits(sequences, cuts, np.zeros(len(sequences.codes), np.uint8)))
        labels, sums = (np.concatenate([getattr(hits, name) for hits in found]) for name in ("labels", "sums"))
        bins = int(sums.max(initial=lowest)) - lowest + 1
        counts = np.bincount(labels * bins + sums - lowest, minlength=scorer.labels * bins).astype(np.int32)
        wanted = np.full((1, scorer.labels), used * per_block * level)
        deeper = _quantiles(counts.reshape(-1, bins), lowest, wanted)
        quantiles = np.vstack([quantiles, np.maximum(deeper, cuts + 1)])
    return quantiles


def _window_null(scorer: Scorer, background: Background, windows: int, seed: int, threads: int | None) -> np.ndarray:
    # A window may be richer or poorer than any surroundings, so the two extreme nodes repeat their neighbours.
    nodes = GC_NODES[1:-1]
    genomic = background.blocks(CONTEXT_BASES, nodes, np.random.default_rng(seed))

    def measure(node: int) -> tuple[np.ndarray, float]:
        rng, gc = np.random.default_rng([seed, node]), nodes[node]

        def simulated(part: slice) -> Sequences:
            return Sequences.from_matrix(random_dna(rng, part.stop - part.start, CONTEXT_BASES, gc))

        def real(part: slice) -> Sequences:
            starts = genomic[node][part]
            return Sequences.from_spans(background.codes, starts, np.full(len(starts), CONTEXT_BASES))

        share = 1 if abs(gc - 0.5) < 0.3 else 0.45
        quantiles = _straight_tail(_window_quantiles(scorer, simulated, int(share * windows) // CONTEXT_BASES))
        if len(genomic[node]) < 200:
            return quantiles, gc
        quantiles = _with_tail(_window_quantiles(scorer, real, len(genomic[node])), quantiles)
        return quantiles, float(real(slice(2000)).gc_content().mean())

    measured = ordered_map(measure, range(len(nodes)), threads)
    return _at_nodes(*zip(*track(measured, "Window null", len(nodes)), strict=True))


def _straight_tail(measured: np.ndarray) -> np.ndarray:
    """All the levels, continuing the last measured slope. Real tails fall faster, so this errs towards large p."""
    knots = SIGNIFICANCES[: len(measured), None]
    tail = [interpolate(wanted, knots, measured) for wanted in SIGNIFICANCES[len(measured) :]]
    return _rising(np.vstack([measured, *tail]))


def _sequence_null(
    scorer: Scorer, background: Background, window_null: np.ndarray, effort: float, seed: int, threads: int | None
) -> tuple[Quantiles, np.ndarray]:
    span = scorer.window - K + 1
    lengths = np.unique([1, 2, span // 3 + 1, 2 * span // 3, span, span + 3, 2 * span, 4 * span, 130, 300, 700, 2000])

    def measure(kmers: int) -> tuple[np.ndarray, float]:
        rng, length = np.random.default_rng([seed, kmers]), kmers + K - 1
        count = max(int(effort * np.clip(_SAMPLE_BASES // length, _FEWEST_SAMPLES, _MOST_SAMPLES)), 400)
        quantiles, actual_gc, usual = [], [], []
        for node, gc in enumerate(GC_NODES):
            sample = background.fragments(count if 0 < gc < 1 else count // 4, length, gc, rng)
            sums, contents = scorer.best(sample)[0], sample.gc_content()
            quantiles.append(_with_tail(_sample_quantiles(sums), window_null[node].astype(float)))
            actual_gc.append(contents.mean())
            if abs(gc - 0.5) < 0.2:
                usual.append((sums[:2000], contents[:2000]))
        own = Quantiles(_at_nodes(quantiles, actual_gc)[None], np.array([kmers]))
        best = np.concatenate([own.significance(*sample).max(axis=1) for sample in usual])
        tries = np.log(0.95) / np.log1p(-np.exp(-max(float(np.quantile(best, 0.95)), 0.1)))
        return own.values[0], max(tries, 1) if scorer.labels > 1 else 1

    measured = ordered_map(measure, lengths[::-1].tolist(), threads)
    values, tries = zip(*list(track(measured, "Sequence null", len(lengths)))[::-1], strict=True)
    return Quantiles(np.array(values), lengths), np.array(tries, np.float64)


def _paper_null(scorer: Scorer, probes: Probes, window_null: np.ndarray, seed: int) -> np.ndarray:
    """The paper's: one window from each training probe that is not of the TF. It ignores GC content."""
    rng = np.random.default_rng(seed)
    probes = probes.take(rng.permutation(len(probes))[: 2 * _MOST_SAMPLES])
    lengths = np.minimum(probes.sequences.lengths, scorer.window)
    starts = probes.sequences.offsets[:-1] + rng.integers(probes.sequences.lengths - lengths + 1)
    sums = scorer.best(Sequences.from_spans(probes.sequences.codes, starts, lengths))[0]
    sums[probes.labels[:, None] == np.arange(scorer.labels)] = _ABSENT
    quantiles = _with_tail(_sample_quantiles(sums), window_null[len(GC_NODES) // 2].astype(float))
    return np.array([quantiles.clip(-32767, 32767)] * len(GC_NODES), np.int16)


def measure_nulls(
    scorer: Scorer, background: Background, probes: Probes, windows: int, seed: int, threads: int | None
) -> Nulls:
    """`windows` are simulated for each GC content; fewer than 20 million leave 1e-6 to extrapolation."""
    window = _window_null(scorer, background, windows, seed, threads)
    sequence, tries = _sequence_null(scorer, background, window, min(windows / 2e7, 1), seed, threads)
    one_length = np.array([scorer.window - K + 1])
    paper = Quantiles(_paper_null(scorer, probes, window, seed)[None], one_length)
    return Nulls(Quantiles(window[None], one_length), sequence, paper, tries)
