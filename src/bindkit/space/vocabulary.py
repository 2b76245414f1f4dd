"""The 112,800 tokens: 8-mers with up to two adjacent wildcards, a token and its reverse complement as one."""

from functools import cache

import numpy as np

from bindkit.dna.kmers import canonical_kmers, canonical_ranks, index_kmers, spell
from bindkit.dna.sequences import UNKNOWN, Sequences, reverse_complement

K = 8
LONG_K = 10
KMERS = 32_896
TOKENS_PER_KMER = 16
NO_KMER = KMERS  # The index of an 8-mer that holds an unknown base.

_WILDCARDS = [[], *([place] for place in range(K)), *([place, place + 1] for place in range(K - 1))]


@cache
def _tokenise() -> tuple[np.ndarray, np.ndarray]:
    patterns = np.repeat(spell(canonical_kmers(K), K)[:, None], TOKENS_PER_KMER, axis=1)
    for variant, places in enumerate(_WILDCARDS):
        patterns[:, variant, places] = UNKNOWN
    powers = 5 ** np.arange(K - 1, -1, -1)
    keys = np.minimum(patterns @ powers, reverse_complement(patterns) @ powers)
    distinct, tokens = np.unique(keys, return_inverse=True)
    return (distinct[:, None] // powers % 5).astype(np.uint8), tokens.reshape(keys.shape).astype(np.int32)


def vocabulary() -> list[str]:
    """Every token, in the order of the token embeddings. `N` is the wildcard."""
    return Sequences.from_matrix(_tokenise()[0]).strings()


def kmer_tokens() -> np.ndarray:
    """The 16 tokens of each canonical 8-mer, shape (32896, 16). A palindrome has repeats."""
    return _tokenise()[1]


def kmer_indices(sequences: Sequences) -> np.ndarray:
    """The canonical 8-mer at each position of `sequences.codes`, or `NO_KMER`."""
    return index_kmers(sequences.codes, sequences.offsets, K, canonical_ranks(K))


def normaliser(length: int | np.ndarray) -> np.ndarray:
    """The square root of the number of tokens in `length` bases: the paper's p = 0.5."""
    return np.sqrt(TOKENS_PER_KMER * np.maximum(np.asarray(length) - K + 1, 1))
