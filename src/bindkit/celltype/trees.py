"""Boosted trees on the summaries. They err differently from the networks, so the mean of the two beats either."""

from dataclasses import dataclass

import numpy as np

from bindkit.celltype.features import Features
from bindkit.jit import compiled
from bindkit.parallel import slices

_MOST_SITES, _SITES_PER_PART = 30_000, 2048
_ANONYMOUS_SHARE = 0.3  # Of the training rows, so that the same trees serve a cell they have not seen.


@compiled
def _walk(rows: np.ndarray, roots: np.ndarray, links: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(rows), np.float32)
    for index in range(len(rows)):
        for node in roots:
            while links[node, 0] >= 0:
                node = links[node, 1 if rows[index, links[node, 0]] <= values[node] else 2]
            totals[index] += values[node]
    return totals


def _design(
    features: Features, rows: np.ndarray, is_named: np.ndarray, rng: np.random.Generator | None = None
) -> np.ndarray:
    """(sites, cells, columns): the site's summaries, the cell's, and which reference cell it is, if it is named."""
    of_cells = features.mark_inputs(rows, rng=rng)[1].numpy()
    identity = np.eye(features.cells, features.references, dtype=np.float32) * is_named[..., None]
    parts = features.summaries[rows, None], of_cells, identity
    return np.dstack([np.broadcast_to(own, (*of_cells.shape[:2], own.shape[-1])) for own in parts])


@dataclass(frozen=True)
class Trees:
    """A row of `links` is a node's column (-1 in a leaf) and its two children; `values` are thresholds, or outputs."""

    roots: np.ndarray
    links: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, boosted: object) -> "Trees":
        """From a fitted HistGradientBoostingClassifier, which offers no public way to its nodes."""
        trees = [own[0].nodes for own in boosted._predictors]  # type: ignore[attr-defined]
        nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
        roots, is_leaf = np.cumsum(sizes) - sizes, nodes["is_leaf"] > 0
        children = (nodes[side] + np.repeat(roots, sizes) for side in ("left", "right"))
        baseline = boosted._baseline_prediction.item() / len(trees)  # type: ignore[attr-defined]
        links = np.column_stack([np.where(is_leaf, -1, nodes["feature_idx"]), *children])
        return cls(roots, links, np.where(is_leaf, nodes["value"] + baseline, nodes["num_threshold"]))

    @classmethod
    def fit(cls, features: Features, rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> "Trees":
        from sklearn.ensemble import HistGradientBoostingClassifier

        chosen = rng.permutation(len(rows))[: _MOST_SITES * 5 // features.cells]
        rows, labels = rows[chosen], labels[chosen]
        is_named = rng.random(labels.shape) > _ANONYMOUS_SHARE
        design = np.vstack(
            [_design(features, rows[part], is_named[part], rng) for part in slices(len(rows), _SITES_PER_PART)]
        )
        boosted = HistGradientBoostingClassifier(
            learning_rate=0.06,
            max_iter=170,
            max_leaf_nodes=12,
            min_samples_leaf=40,
            l2_regularization=20,
            max_features=0.12,
            max_bins=32,
            early_stopping=False,
            random_state=features.settings.seed % 2**32,
        )
        return cls.of(boosted.fit(design[labels >= 0], labels[labels >= 0]))

    def is_sound(self, columns: int) -> bool:
        """Children come after their parents, so every walk ends inside the arrays."""
        inner, count = np.flatnonzero(self.links[:, 0] >= 0), len(self.values)
        children = self.links[inner, 1:]
        has_forms = self.links.shape == (count, 3) and self.links.dtype == self.roots.dtype == np.int64
        is_inside = ((children > inner[:, None]) & (children < count)).all() and self.links[:, 0].max() < columns
        return bool(
            has_forms
            and is_inside
            and self.values.ndim == self.roots.ndim == 1
            and np.isin(self.roots, range(count)).all()
        )

    def sums(self, design: np.ndarray) -> np.ndarray:
        return _walk(design, self.roots, self.links, self.values)

    def logits(self, features: Features, rows: np.ndarray, named: bool) -> np.ndarray:
        parts = (
            _design(features, rows[part], np.full(features.cells, named)) for part in slices(len(rows), _SITES_PER_PART)
        )
        return np.vstack([self.sums(own.reshape(-1, own.shape[2])).reshape(own.shape[:2]) for own in parts])
