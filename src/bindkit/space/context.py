"""The GC content around a window, which picks the window's null."""

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.jit import compiled

CONTEXT_BASES = 500
FLANK = CONTEXT_BASES // 2
GC_PERCENTS = np.arange(101) / 100
_NEUTRAL_BASES = 20  # Counted in as half GC, for sequences with little or no flank.


@compiled
def _percents(codes: np.ndarray, offsets: np.ndarray, window: int) -> np.ndarray:
    percents = np.empty(len(codes), np.uint8)
    # Running totals of known bases (high half) and of G and C (low half). They wrap, but differences hold.
    totals = np.zeros(np.diff(offsets).max() + 2 * FLANK + window + 1, np.uint32)
    for index in range(len(offsets) - 1):
        bases, own = codes[offsets[index] : offsets[index + 1]], percents[offsets[index] : offsets[index + 1]]
        running, total = totals[FLANK + 1 :], 0
        for position in range(len(bases)):
            base = bases[position]
            total += (np.int64(base < UNKNOWN) << 16) + ((base == 1) | (base == 2))
            running[position] = total
        running[len(bases) : len(bases) + FLANK + window] = total
        starts, ends, far = totals[FLANK:], totals[FLANK + window :], totals[2 * FLANK + window :]
        for position in range(len(bases)):
            counts = np.uint32(starts[position] - totals[position] + far[position] - ends[position])
            strong = np.float32(np.int32(counts & 0xFFFF)) + np.float32(_NEUTRAL_BASES / 2)
            known = np.float32(np.int32(counts >> 16)) + np.float32(_NEUTRAL_BASES)
            own[position] = np.int32(np.float32(100) * strong / known + np.float32(0.5))
    return percents


def surrounding_gc(sequences: Sequences, window: int) -> np.ndarray:
    """For the window at each position: percent GC in the 250 bases on each side.

    The window itself is left out, or a GC-rich site would raise its own threshold.
    """
    return _percents(sequences.codes, sequences.offsets, window)
