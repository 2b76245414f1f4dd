"""P-values from stored quantiles of background scores, by GC content and length.

P-values travel as their significance, -ln p, which is close to linear in the score between quantiles.
"""

from dataclasses import dataclass, replace

import numpy as np

from bindkit.jit import compiled_floats

LEVELS = np.array([1, 0.9, 0.7, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6])
SIGNIFICANCES = -np.log(LEVELS)
GC_NODES = np.linspace(0, 1, 9)
# Past the last quantile the last slope goes on, but no claim is made below p = 1e-20.
MAX_SIGNIFICANCE = 20 * np.log(10)


def interpolate(values: np.ndarray | float, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """A piecewise-linear map whose pieces run along axis 0. It is flat below the knots and goes on above."""
    shares = ((values - knots[:-1]) / np.diff(knots, axis=0)).clip(0)
    shares[:-1] = shares[:-1].clip(max=1)
    return images[0] + (shares * np.diff(images, axis=0)).sum(axis=0)


def between(values: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node at or below each value, and how far it is towards the next."""
    places = np.interp(values, nodes, np.arange(len(nodes)))
    below = np.minimum(places.astype(np.int64), max(len(nodes) - 2, 0))
    return below, places - below


@compiled_floats
def _significance(
    sums: np.ndarray, firsts: np.ndarray, table: np.ndarray, corners: np.ndarray, weights: np.ndarray, rises: np.ndarray
) -> np.ndarray:
    """Column `j` of row `i` is label `firsts[i] + j`; its quantiles are a blend of four of `table`'s."""
    result = np.zeros(sums.shape, np.float32)
    width = sums.shape[1]
    previous = np.zeros(width, np.float32)
    for index in range(len(sums)):
        own, total, labels = sums[index], result[index], slice(firsts[index], firsts[index] + width)
        w0, w1, w2, w3 = weights[0, index], weights[1, index], weights[2, index], weights[3, index]
        for level in range(len(rises)):
            q0, q1 = table[corners[0, index], level, labels], table[corners[1, index], level, labels]
            q2, q3 = table[corners[2, index], level, labels], table[corners[3, index], level, labels]
            rise, most = rises[level], np.float32(1 if level < len(rises) - 1 else 1e6)
            for label in range(width):
                quantile = w0 * q0[label] + w1 * q1[label] + w2 * q2[label] + w3 * q3[label]
                share = (own[label] - previous[label]) / max(quantile - previous[label], np.float32(0.5))
                total[label] += rise * min(max(share, np.float32(0)), most)
                previous[label] = quantile
    return result


@dataclass(frozen=True)
class Quantiles:
    """Kernel sums that background reaches with the probabilities `LEVELS`.

    `values` is int16, of shape (lengths, GC_NODES, LEVELS, labels). `lengths` count 8-mers; a null that
    does not depend on length has one.
    """

    values: np.ndarray
    lengths: np.ndarray

    def take(self, labels: np.ndarray) -> "Quantiles":
        return replace(self, values=np.ascontiguousarray(self.values[..., labels]))

    def joined(self, other: "Quantiles") -> "Quantiles":
        return replace(self, values=np.concatenate([self.values, other.values], axis=-1))

    def significance(
        self, sums: np.ndarray, gc: np.ndarray, kmers: np.ndarray | None = None, labels: np.ndarray | None = None
    ) -> np.ndarray:
        """-ln p of `sums`: (rows, all labels), or one a row with its `labels`. `kmers` gives the lengths."""
        kmers = np.ones(len(sums)) if kmers is None else np.maximum(kmers, 1)
        shorter, to_longer = between(np.log(kmers), np.log(self.lengths))
        poorer, to_richer = between(gc, GC_NODES)
        longer = np.minimum(shorter + 1, len(self.lengths) - 1)
        corners = np.array([row * len(GC_NODES) + poorer + step for row in (shorter, longer) for step in (0, 1)])
        weights = [row * column for row in (1 - to_longer, to_longer) for column in (1 - to_richer, to_richer)]
        result = _significance(
            np.ascontiguousarray(sums if labels is None else sums[:, None], np.int16),
            np.zeros(len(sums), np.int64) if labels is None else labels.astype(np.int64),
            self.values.reshape(-1, *self.values.shape[2:]),
            corners,
            np.array(weights, np.float32),
            np.diff(SIGNIFICANCES, prepend=0).astype(np.float32),
        )
        if len(self.lengths) > 1 and (long := kmers > self.lengths[-1]).any():
            result[long] = best_of(result[long], kmers[long, None] / self.lengths[-1])
        return np.minimum(result, np.float32(MAX_SIGNIFICANCE), out=result).reshape(sums.shape)

    def cuts(self, p_value: float, gc: np.ndarray) -> np.ndarray:
        """Of a one-length null: the sums above which p < `p_value`, shape (gc, labels)."""
        poorer, to_richer = between(gc, GC_NODES)
        by_level = self.values[0].swapaxes(0, 1).astype(np.float64)
        knots = by_level[:, poorer] + to_richer[:, None] * np.diff(by_level, axis=1)[:, poorer]
        return interpolate(-np.log(p_value), SIGNIFICANCES[:, None, None], knots)


def best_of(significance: np.ndarray, tries: np.ndarray | float) -> np.ndarray:
    """The significance of the best of `tries` independent ones."""
    p_values = np.exp(-significance.astype(np.float64)).clip(1e-300, 1 - 1e-16)
    return -np.log(-np.expm1(tries * np.log1p(-p_values)))


@dataclass(frozen=True)
class Nulls:
    """`tries` is the effective number of independent TFs at each of `sequence.lengths`."""

    window: Quantiles
    sequence: Quantiles
    paper: Quantiles
    tries: np.ndarray

    def take(self, labels: np.ndarray) -> "Nulls":
        window, sequence, paper = (part.take(labels) for part in (self.window, self.sequence, self.paper))
        return Nulls(window, sequence, paper, np.minimum(self.tries, len(labels)))

    def joined(self, other: "Nulls") -> "Nulls":
        return Nulls(
            self.window.joined(other.window),
            self.sequence.joined(other.sequence),
            self.paper.joined(other.paper),
            self.tries + other.tries,
        )

    def best_tf(self, significance: np.ndarray, kmers: np.ndarray) -> np.ndarray:
        """A TF's significance, allowing for its being picked from all of them."""
        tries = np.interp(np.log(np.maximum(kmers, 1)), np.log(self.sequence.lengths), self.tries)
        return best_of(significance, tries)
