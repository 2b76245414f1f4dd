"""K-mers as integers: two bits a base, the first base highest."""

from functools import cache

import numpy as np

from bindkit.dna.sequences import UNKNOWN
from bindkit.jit import compiled


def spell(kmers: np.ndarray, k: int) -> np.ndarray:
    """Base codes, of shape (*kmers.shape, k)."""
    return ((np.asarray(kmers)[..., None] >> 2 * np.arange(k - 1, -1, -1)) & 3).astype(np.uint8)


@cache
def reverse_complements(k: int) -> np.ndarray:
    """The reverse complement of each of the 4**k k-mers."""
    return (4**k - 1 - np.arange(4**k)).reshape((4,) * k).T.ravel()


@cache
def canonical_kmers(k: int) -> np.ndarray:
    """The k-mers that sort no later than their reverse complement, in order."""
    return np.flatnonzero(np.arange(4**k) <= reverse_complements(k))


@cache
def canonical_ranks(k: int) -> np.ndarray:
    """For `index_kmers`: each k-mer's place in `canonical_kmers`. Unknown k-mers come one past the last."""
    canonical = canonical_kmers(k)
    ranks = np.full(4**k + 1, len(canonical), np.min_scalar_type(len(canonical)))
    ranks[canonical] = ranks[reverse_complements(k)[canonical]] = np.arange(len(canonical))
    return ranks


@compiled
def index_kmers(codes: np.ndarray, offsets: np.ndarray, k: int, lookup: np.ndarray) -> np.ndarray:
    """`lookup[kmer]` for the k-mer that starts at each position of `codes`.

    `lookup` has 4**k + 1 entries. The last stands for a k-mer that holds an unknown base or runs off
    the end of its sequence.
    """
    indices = np.empty(len(codes), lookup.dtype)
    unknown = 4**k
    for index in range(len(offsets) - 1):
        bases = codes[offsets[index] : offsets[index + 1]]
        found = indices[offsets[index] : offsets[index + 1]]
        kmer, known = np.int64(0), 0
        for position in range(len(bases) - 1, -1, -1):
            base = np.int64(bases[np.uint64(position)])
            kmer = kmer >> 2 | (base & 3) << 2 * (k - 1)
            known = known + 1 if base < UNKNOWN else 0
            found[np.uint64(position)] = lookup[np.uint64(kmer if known >= k else unknown)]
    return indices
