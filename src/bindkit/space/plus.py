"""BindSpace+: a ridge logistic classifier per TF on the embedding. Being linear, it scores as a label does."""

import numpy as np

from bindkit.parallel import ordered_map
from bindkit.progress import track
from bindkit.space.kernel import Scorer
from bindkit.space.probes import Probes

_MOST_POSITIVES, _MOST_NEGATIVES = 4000, 8000
# In-sample embeddings look cleaner than new ones will, so the penalty is strong.
_PENALTY = 100


def ridge_heads(
    scorer: Scorer, probes: Probes, against: str, cosine: bool, seed: int, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """A vector and an intercept per TF, and zeros for background. `against` is `rest` or `background`."""
    from sklearn.linear_model import LogisticRegression

    def fit(label: int) -> np.ndarray:
        rng = np.random.default_rng([seed, label])
        is_rival = probes.labels != label if against == "rest" else probes.labels == len(probes.tfs)
        positives = rng.permutation(np.flatnonzero(probes.labels == label))[:_MOST_POSITIVES]
        rows = np.append(positives, rng.permutation(np.flatnonzero(is_rival))[:_MOST_NEGATIVES])
        windows = scorer.best_windows(probes.sequences.take(rows), label)
        points = scorer.embedding.embed(windows, scorer.window)
        if cosine:
            points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
        spread = points.std() + 1e-12
        classifier = LogisticRegression(C=1 / _PENALTY, class_weight="balanced", tol=1e-3, max_iter=500)
        classifier.fit(points / spread, probes.labels[rows] == label)
        return np.append(classifier.coef_[0] / spread, classifier.intercept_)

    fitted = ordered_map(fit, range(len(probes.tfs)), threads)
    heads = np.pad(np.array(list(track(fitted, f"Heads against {against}", len(probes.tfs)))), [(0, 1), (0, 0)])
    lengths = np.linalg.norm(heads[:, :-1], axis=1).clip(1e-12) if cosine else 1
    return heads[:, :-1], heads[:, -1] / lengths
