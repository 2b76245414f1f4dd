"""BindSpace's score as the paper states it: token by token, window by window, in float64."""

import numpy as np
from toy import revcomp


def tokens(window, long_kmers=()):
    found = []
    for start in range(len(window) - 7):
        kmer = window[start : start + 8]
        if "N" not in kmer:
            found.append(kmer)
            found += [kmer[:at] + "N" + kmer[at + 1 :] for at in range(8)]
            found += [kmer[:at] + "NN" + kmer[at + 2 :] for at in range(7)]
    tens = (window[start : start + 10] for start in range(len(window) - 9))
    return found + [kmer for kmer in tens if kmer in long_kmers or revcomp(kmer) in long_kmers]


class Oracle:
    def __init__(self, space, cosine=False):
        vectors = space.embeddings("token")
        self.rows = {token: row for row, token in enumerate(vectors.index)}
        self.vectors, self.labels = vectors.to_numpy(np.float64), space.embeddings("tf").to_numpy()[:-1]
        self.window, self.cosine = space.window, cosine

    def embed(self, window):
        rows = [self.rows[token if token in self.rows else revcomp(token)] for token in tokens(window, self.rows)]
        return self.vectors[rows].sum(axis=0) / np.sqrt(16 * (max(self.window, len(window)) - 7))

    def score(self, sequence):
        if not tokens(sequence):
            return np.full(len(self.labels), np.nan)
        starts = range(max(len(sequence) - self.window, 0) + 1)
        points = np.array([self.embed(sequence[start : start + self.window]) for start in starts])
        scores = points @ self.labels.T
        if self.cosine:
            scores /= np.outer(np.linalg.norm(points, axis=1).clip(1e-30), np.linalg.norm(self.labels, axis=1))
        return scores.max(axis=0)
