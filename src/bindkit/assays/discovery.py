"""One motif from one TF's probes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bindkit.assays.enrichment import Markov, best_windows, count_kmers, count_words, kmer_evidence
from bindkit.dna.sequences import Sequences, reverse_complement
from bindkit.space.motifs import aligned_motif
from bindkit.space.network import crop

_REFINEMENTS, _MARGIN, _OVERHANG = 12, 2, 4
_MOST_PROBES, _MOST_BASES = 4000, 60


def fitted_motif(probes: Sequences, own_background: bool) -> np.ndarray:
    """Seeded from the enriched 8-mers, then refined by expectation maximisation with at most one site a probe.

    With `own_background`, the probes' composition is discounted; that suits probes that are mostly flank.
    """
    probes = probes.take(slice(_MOST_PROBES))
    markov = Markov(count_words(probes, 2) if own_background else np.ones(16))
    counts = count_kmers(probes)
    evidence = kmer_evidence(counts, markov.kmer_shares() * counts.sum())
    if probes.lengths.max() > _MOST_BASES:
        probes = best_windows(probes, evidence)[0]
    motif = np.pad(aligned_motif(evidence), [(_MARGIN, _MARGIN), (0, 0)], constant_values=0.25)
    codes = crop(probes, probes.lengths // 2, max(probes.lengths.max() + 2 * _OVERHANG, len(motif)))
    strands = np.stack([codes, reverse_complement(codes)], axis=1)
    windows = np.eye(5, 4, dtype=np.float32)[sliding_window_view(strands, len(motif), axis=2)].reshape(-1, motif.size)
    usual = np.bincount(strands.ravel(), minlength=4)[:4] + 1 if own_background else np.ones(4)
    usual, bound = usual / usual.sum(), 0.5
    for _ in range(_REFINEMENTS):
        odds = np.exp(windows @ np.log(motif / usual).ravel().astype(np.float32)).reshape(len(codes), -1)
        odds *= bound / odds.shape[1]
        shares = odds / (odds.sum(axis=1, keepdims=True) + 1 - bound)
        seen = (shares.ravel() @ windows).reshape(-1, 4) + 1.0
        motif, bound = seen / seen.sum(axis=1, keepdims=True), min(float(shares.sum()) / len(codes), 0.95)
    return motif / usual / (motif / usual).sum(axis=1, keepdims=True)
