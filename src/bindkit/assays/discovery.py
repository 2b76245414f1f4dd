"""One motif from one TF's probes."""

import numpy as np

from bindkit.assays.enrichment import Markov, best_windows, count_kmers, count_words, kmer_evidence
from bindkit.dna.sequences import Sequences
from bindkit.space.motifs import aligned_motif, refined

_MOST_PROBES, _MOST_BASES = 4000, 60


def fitted_motif(probes: Sequences, own_background: bool) -> np.ndarray:
    """Seeded from the enriched 8-mers, and then refined.

    With `own_background`, the probes' composition is discounted; that suits probes that are mostly flank.
    """
    probes = probes.take(slice(_MOST_PROBES))
    markov = Markov(count_words(probes, 2) if own_background else np.ones(16))
    counts = count_kmers(probes)
    evidence = kmer_evidence(counts, markov.kmer_shares() * counts.sum())
    if probes.lengths.max() > _MOST_BASES:
        probes = best_windows(probes, evidence)[0]
    usual = np.bincount(probes.codes, minlength=4)[:4] + 1 if own_background else np.ones(4)
    usual = (usual + usual[::-1]) / (2 * usual.sum())
    return refined(aligned_motif(evidence), probes, margin=2, usual=usual, steps=12)
