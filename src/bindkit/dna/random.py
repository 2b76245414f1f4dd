"""Random DNA and shuffles."""

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences, copy_spans, offsets_of
from bindkit.jit import compiled, inlined

_MIX = np.uint64(6364136223846793005)


@inlined
def _draw(state: np.uint64, bound: int) -> tuple:
    """The next state of a 64-bit congruential generator, and a number below `bound` from its top bits."""
    state = state * _MIX + np.uint64(1)
    return state, np.int64((state >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))


def _seed(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**63, dtype=np.uint64)


@compiled
def _fill(codes: np.ndarray, strong: int, out_of: int, exact: bool, state: np.uint64) -> None:
    for row in codes:
        strong_left, left = strong, out_of
        for position in range(len(row)):
            state, draw = _draw(state, 2 * left)
            is_strong = int(draw >> 1 < strong_left)
            row[position] = 3 * (draw & 1) ^ is_strong  # A or T, made C or G.
            strong_left, left = strong_left - exact * is_strong, left - exact


def random_dna(rng: np.random.Generator, count: int, length: int, gc: float, *, exact: bool = False) -> np.ndarray:
    """Codes of shape (count, length). With `exact`, every row has the GC count nearest to `gc`."""
    codes = np.empty((count, length), np.uint8)
    out_of = length if exact else 1 << 20
    _fill(codes, round(gc * out_of), out_of, exact, _seed(rng))
    return codes


def with_random_flanks(sequences: Sequences, length: int, rng: np.random.Generator) -> Sequences:
    """Those shorter than `length` are put at a random place in random DNA of that length."""
    lengths = sequences.lengths
    if lengths.min() >= length:
        return sequences
    offsets = offsets_of(np.maximum(lengths, length))
    codes, places = random_dna(rng, 1, offsets[-1], 0.5)[0], offsets[:-1] + rng.integers(np.diff(offsets) - lengths + 1)
    copy_spans(sequences.codes, sequences.offsets[:-1].copy(), lengths, codes, places)
    return Sequences(codes, offsets)


@compiled
def _shuffle(codes: np.ndarray, offsets: np.ndarray, state: np.uint64) -> np.ndarray:
    shuffled = codes.copy()
    successors = np.empty(len(codes), np.uint8)
    firsts, ends, exits = np.zeros((3, UNKNOWN + 1), np.int64)
    for index in range(len(offsets) - 1):
        bases = shuffled[offsets[index] : offsets[index + 1]]
        if len(bases) < 4:
            continue
        ends[:] = 0
        for base in bases[:-1]:
            ends[base] += 1
        filled = 0
        for base in range(UNKNOWN + 1):
            firsts[base], filled = filled, filled + ends[base]
            ends[base] = firsts[base]
        for position in range(len(bases) - 1):
            successors[ends[bases[position]]] = bases[position + 1]
            ends[bases[position]] += 1
        # Wilson's algorithm picks each base's last step so that the walk cannot strand itself.
        settled = 1 << bases[-1]
        for start in range(UNKNOWN + 1):
            if firsts[start] == ends[start]:
                continue
            base = start
            while not settled >> base & 1:
                state, draw = _draw(state, ends[base] - firsts[base])
                exits[base] = firsts[base] + draw
                base = np.int64(successors[exits[base]])
            base = start
            while not settled >> base & 1:
                settled |= 1 << base
                ends[base] -= 1
                successors[exits[base]], successors[ends[base]] = (successors[ends[base]], successors[exits[base]])
                base = np.int64(successors[ends[base]])
        for position in range(1, len(bases)):
            base = np.int64(bases[position - 1])
            state, draw = _draw(state, max(ends[base] - firsts[base], 0))
            bases[position] = successors[firsts[base] + draw]
            successors[firsts[base] + draw] = successors[firsts[base]]
            firsts[base] += 1
    return shuffled


def shuffle_dinucleotides(sequences: Sequences, rng: np.random.Generator) -> Sequences:
    """Each sequence replaced by a uniform draw from those with the same dinucleotide counts."""
    return Sequences(_shuffle(sequences.codes, sequences.offsets, _seed(rng)), sequences.offsets)
