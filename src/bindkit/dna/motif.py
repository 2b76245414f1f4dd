"""Position weight matrices, as base probabilities of shape (width, 4)."""

import numpy as np

from bindkit.dna.random import random_dna
from bindkit.dna.sequences import UNKNOWN, decode, reverse_complement


def information(motif: np.ndarray) -> np.ndarray:
    """Bits per column."""
    return 2 + (motif * np.log2(np.maximum(motif, 1e-12))).sum(axis=1)


def letter_heights(motif: np.ndarray) -> np.ndarray:
    """Of its logo, in bits."""
    return motif * information(motif)[:, None]


def consensus(motif: np.ndarray) -> str:
    return decode(np.where(motif.max(axis=1) > 0.45, motif.argmax(axis=1), UNKNOWN))


def with_pseudocount(motif: np.ndarray, sites: float, pseudocount: float = 1) -> np.ndarray:
    return (motif * sites + pseudocount / 4) / (sites + pseudocount)


def sample_sites(motif: np.ndarray, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Codes (count, length): one site each, anywhere and on either strand, in random DNA.

    Of a motif longer than `length`, the most informative part is used.
    """
    if len(motif) > length:
        start = np.convolve(information(motif), np.ones(length), "valid").argmax()
        motif = motif[start : start + length]
    sites = (rng.random((count, len(motif), 1)) > motif.cumsum(axis=1)[:, :3]).sum(axis=2)
    probes = random_dna(rng, count, length, 0.5)
    places = rng.integers(length - len(motif) + 1, size=(count, 1)) + np.arange(len(motif))
    np.put_along_axis(probes, places, sites, axis=1)
    return np.where(rng.random((count, 1)) < 0.5, probes, reverse_complement(probes))
