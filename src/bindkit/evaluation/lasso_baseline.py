"""The paper's LASSO baselines: an L1 logistic regression per TF on its 10,000 most enriched tokens."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from bindkit.dna.sequences import Sequences
from bindkit.evaluation.methods import Judgement
from bindkit.parallel import ordered_map
from bindkit.progress import track
from bindkit.space.embedding import Embedding
from bindkit.space.kernel import MAX_WINDOW, MIN_WINDOW, Scorer, table_steps
from bindkit.space.probes import Probes
from bindkit.space.vocabulary import KMERS, kmer_indices, kmer_tokens, normaliser

FEATURES = 10_000
_NEGATIVES = {"rest": 20_000, "background": 10_000}
_MOST_POSITIVES = 2000
_PENALTIES = (0.02, 0.05, 0.12, 0.3, 1.0)  # scikit-learn's C; the best is found on a few TFs and used for all.
_TUNING_TFS = 6


def _token_matrix() -> sparse.csr_array:
    tokens = kmer_tokens()
    bounds = np.append(np.arange(KMERS + 1) * tokens.shape[1], tokens.size)  # An unknown k-mer has no tokens.
    return sparse.csr_array((np.ones(tokens.size, np.float32), tokens.ravel(), bounds.astype(np.int32)))


class LassoMethod:
    """`against` is `rest` (one against all) or `background` (binary). A call needs a posterior over 0.5."""

    def __init__(self, name: str, probes: Probes, against: str, seed: int, threads: int | None) -> None:
        self.name, self.tfs, self.threads = name, probes.tfs, threads
        self._probes, self._against, self._seed, self._tokens = probes, against, seed, _token_matrix()
        self._window = int(np.clip(np.median(probes.sequences.lengths), MIN_WINDOW, MAX_WINDOW))
        tuning = np.random.default_rng(seed).permutation(len(self.tfs))[:_TUNING_TFS]
        self._penalty = _PENALTIES[np.argmin(sum(ordered_map(self._held_out_losses, tuning, threads)))]
        fitted = track(ordered_map(self._fit, range(len(self.tfs)), threads), name, len(self.tfs))
        tables, intercepts = zip(*fitted, strict=True)
        self._tables, self._intercepts = np.array(tables, np.float32).T, np.array(intercepts)

    def _problem(self, label: int, folds: int = 1) -> tuple[sparse.csr_array, np.ndarray, np.ndarray, np.ndarray]:
        """Counts of the chosen tokens, labels, those tokens, and which rows took no part in choosing them."""
        rng, labels = np.random.default_rng([self._seed, label]), self._probes.labels
        is_rival = labels != label if self._against == "rest" else labels == len(self.tfs)
        positives = rng.permutation(np.flatnonzero(labels == label))[:_MOST_POSITIVES]
        rows = np.append(positives, rng.permutation(np.flatnonzero(is_rival))[: _NEGATIVES[self._against]])
        sequences, is_own, is_held = (
            self._probes.sequences.take(rows),
            labels[rows] == label,
            np.arange(len(rows)) % folds == 1,
        )
        layout = kmer_indices(sequences).astype(np.int32), sequences.offsets.astype(np.int32)
        kmers = sparse.csr_array((np.ones(len(sequences.codes), np.float32), *layout), (len(rows), KMERS + 1))
        own, others = (((side & ~is_held) @ kmers) @ self._tokens for side in (is_own, ~is_own))
        expected = (others + 1) * own.sum() / (others.sum() + len(others))
        chosen = np.argsort((expected - own) / np.sqrt(expected))[:FEATURES]  # The binomial z-score.
        return kmers @ self._tokens[:, chosen], is_own, chosen, is_held

    def _regression(self, penalty: float) -> LogisticRegression:
        # liblinear penalises the intercept too, unless it is scaled up.
        return LogisticRegression(
            C=penalty, l1_ratio=1, solver="liblinear", intercept_scaling=20, tol=1e-3, random_state=0
        )

    def _held_out_losses(self, label: int) -> np.ndarray:
        counts, is_own, _, is_held = self._problem(label, folds=4)
        fits = (self._regression(penalty).fit(counts[~is_held], is_own[~is_held]) for penalty in _PENALTIES)
        return np.array([log_loss(is_own[is_held], fit.predict_proba(counts[is_held]), labels=[0, 1]) for fit in fits])

    def _fit(self, label: int) -> tuple[np.ndarray, float]:
        counts, is_own, chosen, _ = self._problem(label)
        fit = self._regression(self._penalty).fit(counts, is_own)
        return self._tokens[:, chosen] @ fit.coef_[0], fit.intercept_[0]

    def judge(self, sequences: Sequences, tfs: Sequence[str]) -> Judgement:
        """The weights are linear in 8-mers too, so bindkit's own kernel applies them."""
        labels = [self.tfs.index(tf) for tf in tfs]
        embedding = Embedding.quantise(self._tables[:, labels], np.empty(0))
        vectors = embedding.adopt(np.eye(len(labels)) * normaliser(self._window))
        scorer = Scorer(embedding, vectors, table_steps(embedding, vectors, False), self._window, False, self.threads)
        log_odds = np.nan_to_num(scorer.scores(sequences)) + self._intercepts[labels]
        return Judgement(log_odds, log_odds)
