"""Near-identical TFs, found from how alike their tables are."""

import numpy as np

from bindkit.space.embedding import Embedding, Vectors
from bindkit.space.vocabulary import KMERS

GROUP_CORRELATION = 0.7


def table_correlations(embedding: Embedding, vectors: Vectors) -> np.ndarray:
    """Pearson correlation between labels over all 8-mers, shape (labels, labels)."""
    covariance = vectors.values @ np.cov(embedding.values[:KMERS].T, dtype=np.float32).astype(float) @ vectors.values.T
    spreads = np.sqrt(np.diag(covariance)).clip(1e-12)
    return covariance / np.outer(spreads, spreads)


def leaders(correlations: np.ndarray, threshold: float = GROUP_CORRELATION) -> np.ndarray:
    """For each label, the most central member of its average-linkage cluster."""
    from scipy.cluster.hierarchy import fcluster, linkage

    result = np.arange(len(correlations))
    if len(result) > 1:
        distances = (1 - correlations[np.triu_indices(len(result), 1)]).clip(0)
        clusters = fcluster(linkage(distances, "average"), 1 - threshold, "distance")
        for cluster in np.unique(clusters):
            members = np.flatnonzero(clusters == cluster)
            result[members] = members[correlations[np.ix_(members, members)].sum(axis=1).argmax()]
    return result
