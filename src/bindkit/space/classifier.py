"""From scores to the probability of each TF."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bindkit.jit import compiled_floats
from bindkit.space.gradients import softmax

PEAK_BASES = 150  # Likelihood ratios are fitted on sites inside this much DNA.

# This much of a pool's odds stays with the TFs that earned it, which keeps their order; the rest is split evenly.
_KEPT_SHARE = np.float32(0.1)


@compiled_floats
def _share(odds: np.ndarray, pools: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Shares out `odds` in place, and returns the standings."""
    standings, totals = np.empty_like(odds), np.empty(len(sizes), np.float32)
    spread = ((1 - _KEPT_SHARE) / sizes[pools]).astype(np.float32)
    for row in range(len(odds)):
        own, standing = odds[row], standings[row]
        totals[:] = 0
        for tf in range(len(own)):
            totals[pools[tf]] += own[tf]
        for tf in range(len(own)):
            standing[tf] = totals[pools[tf]]
        for tf in range(len(own)):
            own[tf] = spread[tf] * standing[tf] + _KEPT_SHARE * own[tf]
            standing[tf] += np.float32(1e-3) * own[tf]
    return standings


@dataclass(frozen=True)
class Classifier:
    """A TF's log-odds against background: its score, background's score and the network's opinion, weighted.

    All are per TF. TFs with the same number in `pools` cannot be told apart, and share their probability.
    """

    score_weights: np.ndarray
    background_weights: np.ndarray
    network_weights: np.ndarray
    biases: np.ndarray
    pools: np.ndarray

    @classmethod
    def one_by_one(
        cls, sites: Sequence[np.ndarray], background: np.ndarray, offset: float, pools: np.ndarray, trust: float
    ) -> "Classifier":
        """For TFs that were not trained together: each one's likelihood ratio, plus `offset` for the priors.

        `sites[i]` are TF i's scores on sequences that hold its site, and `background[:, i]` those on others.
        `trust` is the inverse ridge penalty, which keeps cleanly separated scores from meaning certainty.
        """
        from sklearn.linear_model import LogisticRegression

        lines = []
        for own, others in zip(sites, background.T, strict=True):
            scores = np.nan_to_num(np.append(own, others))[:, None]
            spread, is_site = scores.std() + 1e-12, np.arange(len(scores)) < len(own)
            fit = LogisticRegression(C=trust / len(scores), class_weight="balanced").fit(scores / spread, is_site)
            lines.append((fit.coef_[0, 0] / spread, 0, 0, fit.intercept_[0] + offset))
        return cls(*np.array(lines, np.float32).T.copy(), pools=pools)  # type: ignore[misc]

    def take(self, labels: np.ndarray) -> "Classifier":
        return Classifier(*(getattr(self, field.name)[labels] for field in fields(self)))

    def joined(self, other: "Classifier") -> "Classifier":
        other = replace(other, pools=other.pools + self.pools.max() + 1)
        return Classifier(*(np.append(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))

    def weigh(self, scores: np.ndarray, opinions: np.ndarray | None, stretches: np.ndarray) -> np.ndarray:
        """Log-odds for sequences `stretches` probes long. The last column of `scores` is background's."""
        log_odds = self.score_weights * scores[:, :-1]
        log_odds += self.biases
        # A site may lie in any probe-length stretch, which dilutes what the best one shows.
        log_odds -= np.log(np.maximum(stretches, 1), dtype=np.float32)[:, None]
        if self.background_weights.any():
            log_odds += self.background_weights * scores[:, -1:]
        return log_odds if opinions is None else log_odds + self.network_weights * opinions

    def share(self, odds: np.ndarray) -> np.ndarray:
        """Shares out the odds against background within pools, in place, and returns each TF's standing.

        Standings order TFs by their whole pool's odds, then by their own. One over 1 beats background.
        """
        _, pools, sizes = np.unique(self.pools, return_inverse=True, return_counts=True)
        return odds if len(sizes) == len(pools) else _share(odds, pools.astype(np.uint32), sizes)


def fit_weights(features: np.ndarray, labels: np.ndarray, background_odds: float) -> np.ndarray:
    """Weights that make `features` (probes, TFs, features) the log-odds of TFs against background.

    TFs get equal priors whatever their share of the probes.
    """
    from scipy.optimize import minimize

    tfs = features.shape[1]
    counts = np.bincount(labels, minlength=tfs + 1)
    priors = np.append(np.ones(tfs), background_odds)
    importance = (priors / np.maximum(counts, 1))[labels]
    importance = (importance / importance.sum()).astype(np.float32)
    spreads = np.sqrt((features**2).mean(axis=(0, 1))) + np.float32(1e-9)
    flat = (features / spreads).reshape(-1, features.shape[2])
    rows, logits = np.arange(len(labels)), np.zeros((len(labels), tfs + 1), np.float32)
    # A few probes that all come out right must not pass for certainty.
    ridge = 0.02 / len(labels)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits[:, :-1] = (flat @ weights.astype(np.float32)).reshape(-1, tfs)
        slope = softmax(logits)
        value = -float(importance @ np.log(slope[rows, labels].astype(np.float64)))
        slope[rows, labels] -= 1
        gradient = (slope[:, :-1] * importance[:, None]).ravel() @ flat
        return value + ridge * weights @ weights, gradient + 2 * ridge * weights

    return minimize(loss, np.zeros(features.shape[2]), jac=True, method="BFGS", tol=1e-4).x / spreads
