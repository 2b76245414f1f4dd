"""A motif as 8-mer weights, and trained tables drawn towards their TFs' motifs.

Probes that are easily told apart stop teaching a table long before it knows the weaker sites that genomes are full of.
A motif generalises to those.
"""

from dataclasses import replace

import numpy as np

from bindkit.dna.kmers import canonical_kmers, reverse_complements
from bindkit.dna.motif import with_pseudocount
from bindkit.parallel import slices
from bindkit.space.trainer import Learned
from bindkit.space.vocabulary import KMERS, K, kmer_tokens

SITE_SHARE = 0.2  # How far an 8-mer's weight follows its enrichment before the logarithm flattens it.
_MIN_OVERLAP = 6  # Bases that an 8-mer must share with a site.
_TRUSTED_SITES, _RIDGE, _TFS_PER_PART = 50, 0.01, 256


def kmer_enrichment(motif: np.ndarray) -> np.ndarray:
    """How much likelier each canonical 8-mer is on a site than off it, summed over its placements."""
    ratios = np.pad(4 * motif, [(K, K), (0, 0)], constant_values=1)
    overlap, total = min(_MIN_OVERLAP, len(motif)), np.zeros(4**K)
    for start in range(overlap, len(motif) + K + 1 - overlap):
        product = ratios[start]
        for column in ratios[start + 1 : start + K]:
            product = np.outer(product, column).ravel()
        total += product
    forward = canonical_kmers(K)
    return ((total[forward] + total[reverse_complements(K)[forward]]) / 2).astype(np.float32)


def _standard(tables: np.ndarray) -> np.ndarray:
    return (tables - tables.mean(axis=1, keepdims=True)) / (tables.std(axis=1, keepdims=True) + np.float32(1e-12))


def toward_motifs(learned: Learned, motifs: list[np.ndarray], weight: float) -> Learned:
    """Each table plus `weight` of its motif's, at its old spread. The plain 8-mer tokens take up the change."""
    gram = learned.labels.T @ learned.labels
    ridge = _RIDGE * np.trace(gram) / len(learned.labels) * np.eye(len(gram))
    to_rows = np.linalg.solve(gram + ridge, learned.labels.T).T.astype(np.float32)
    rows, tokens = learned.rows.copy(), learned.tokens.copy()
    for part in slices(len(motifs), _TFS_PER_PART):
        tables = learned.labels[part] @ learned.rows[:KMERS].T
        enrichments = np.array([kmer_enrichment(with_pseudocount(motif, _TRUSTED_SITES)) for motif in motifs[part]])
        mixed = _standard(tables) + np.float32(weight) * _standard(np.log1p(SITE_SHARE * enrichments))
        rows[:KMERS] += (_standard(mixed) * tables.std(axis=1, keepdims=True) - tables).T @ to_rows[part]
    tokens[kmer_tokens()[:, 0]] += rows[:KMERS] - learned.rows[:KMERS]
    return replace(learned, rows=rows, tokens=tokens)
