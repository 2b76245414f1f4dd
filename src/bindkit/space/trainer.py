"""Learning token and label embeddings.

Each large minibatch folds the tokens into 8-mers once, so that a probe touches one row per 8-mer instead of
sixteen, and the gradient is unfolded once. With dot similarity the labels are folded in as well.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bindkit.dna.kmers import canonical_kmers, canonical_ranks, index_kmers
from bindkit.dna.sequences import Sequences
from bindkit.parallel import ordered_map, slices
from bindkit.progress import track
from bindkit.space import gradients
from bindkit.space.embedding import long_kmer_lookup
from bindkit.space.kernel import in_blocks
from bindkit.space.lanes import LANES
from bindkit.space.probes import MAX_PROBE_BASES, Probes, macro_f1
from bindkit.space.settings import Settings
from bindkit.space.vocabulary import KMERS, LONG_K, NO_KMER, TOKENS_PER_KMER, kmer_indices, kmer_tokens, normaliser

log = logging.getLogger(__name__)

_TOKEN_SPREAD = 0.001
_COSINE_SHARPNESS = 10  # Cosines span too little for a softmax.
_ROWS_PER_TASK = 2048
_PROBES_WORTH_SEEING = 1_500_000
_MAX_LONG_KMERS = 200_000


@dataclass(frozen=True)
class Learned:
    """Float embeddings. `rows` are ordered as in `Embedding`; `labels` end with background."""

    tokens: np.ndarray
    rows: np.ndarray
    long_kmers: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray
    families: dict[str, np.ndarray]
    history: list[dict[str, float]]


def enriched_long_kmers(probes: Probes, per_tf: int) -> np.ndarray:
    """Each TF's most over-represented 10-mers, against all other probes."""
    if not per_tf:
        return np.empty(0, np.int32)
    known = len(canonical_kmers(LONG_K))

    def count(sequences: Sequences) -> np.ndarray:
        ranks = index_kmers(sequences.codes, sequences.offsets, LONG_K, canonical_ranks(LONG_K))
        return np.bincount(ranks, minlength=known + 1)[:known]

    everywhere, chosen = count(probes.sequences), []
    per_tf = min(per_tf, _MAX_LONG_KMERS // len(probes.tfs))
    for label in range(len(probes.tfs)):
        own = count(probes.sequences.take(probes.labels == label))
        seen = np.flatnonzero(own > 1)
        expected = (everywhere[seen] - own[seen] + 1) * own.sum() / (everywhere.sum() - own.sum() + known)
        chosen.append(seen[np.argsort((expected - own[seen]) / np.sqrt(expected + 1), kind="stable")[:per_tf]])
    return canonical_kmers(LONG_K)[np.unique(np.concatenate(chosen))].astype(np.int32)


def _label_mixture(probes: Probes, families: list[str], with_families: bool) -> np.ndarray:
    """Each class as a normalised sum of entities: its own label, and perhaps its family's."""
    membership = np.array([[own == family for family in families] for own in [*probes.families, ""]], bool)
    mixture = np.hstack([np.eye(len(membership)), membership * with_families])
    return (mixture / np.sqrt(mixture.sum(axis=1, keepdims=True))).astype(np.float32)


def _unit_rows(rows: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Rows scaled to length 1, and the function that carries a gradient back through that."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12)
    unit = rows / lengths
    return unit, lambda gradient: (gradient - unit * (gradient * unit).sum(axis=1, keepdims=True)) / lengths


class Trainer:
    def __init__(self, probes: Probes, settings: Settings, threads: int | None) -> None:
        self.probes, self.settings, self.threads = probes, settings, threads
        self.rng = np.random.default_rng(settings.seed)
        self.cosine = settings.similarity == "cosine"
        self.window = settings.window if settings.pooling == "best" and not self.cosine else MAX_PROBE_BASES
        self.long_kmers = enriched_long_kmers(probes, settings.ten_mers)
        self.long_lookup = long_kmer_lookup(self.long_kmers) if len(self.long_kmers) else None
        self.families = sorted(set(probes.families) - {""})
        self.mixture = _label_mixture(probes, self.families, settings.family_labels)

        # Which tokens make each row, and the reverse. A 10-mer is a token of its own.
        sizes = np.concatenate([np.full(KMERS, TOKENS_PER_KMER), [0], np.ones(len(self.long_kmers), int)])
        self.row_tokens = np.append(kmer_tokens(), kmer_tokens().max() + 1 + np.arange(len(self.long_kmers)))
        self.row_bounds = np.append(0, np.cumsum(sizes))
        self.token_rows = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(self.row_tokens, kind="stable")]
        self.token_bounds = np.append(0, np.cumsum(np.bincount(self.row_tokens)))

        self.tokens = self._normal(len(self.token_bounds) - 1, _TOKEN_SPREAD)
        self.entities = self._normal(self.mixture.shape[1], settings.label_spread)
        self.token_squares, self.entity_squares = np.zeros(len(self.tokens)), np.zeros(len(self.entities))
        # Softmax takes the classes' frequencies as offsets, so the vectors need not learn them.
        self.priors = (np.maximum(probes.epoch_counts, 1) / probes.epoch_counts.sum()).astype(np.float32)
        self.has_offsets = settings.loss == "softmax" and not settings.negatives
        self.offsets = np.log(self.priors) * self.has_offsets

        self.columns = settings.dimension if self.cosine else len(self.mixture)
        self.rows = np.empty((len(sizes), settings.dimension), np.float32)
        self.table = np.zeros((len(sizes), self.columns + -self.columns % LANES), np.float32)
        self.table_gradient = np.ascontiguousarray(in_blocks(self.table, 0))

    def _normal(self, count: int, spread: float) -> np.ndarray:
        return self.rng.standard_normal((count, self.settings.dimension), np.float32) * np.float32(spread)

    def _each(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        return list(ordered_map(work, tasks, self.threads))

    def _fold(self) -> np.ndarray:
        """Bring `rows` and `table` up to date, and return the class vectors."""
        vectors = self.mixture @ self.entities

        def fold(part: slice) -> None:
            gradients.sum_members(self.tokens, self.row_tokens, self.row_bounds[part.start :], self.rows[part])
            self.table[part, : self.columns] = self.rows[part] if self.cosine else self.rows[part] @ vectors.T

        self._each(fold, slices(len(self.rows), _ROWS_PER_TASK))
        return vectors

    def _loss(self, scores: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        settings = self.settings
        drawn = rng.choice(self.probes.labels, len(labels) + gradients.NEGATIVE_DRAWS)
        if settings.loss == "hinge":
            most = settings.negatives or gradients.NEGATIVE_DRAWS
            return gradients.hinge_loss(scores, labels, drawn, most, settings.margin)
        if settings.negatives:
            rivals = np.c_[labels, sliding_window_view(drawn, settings.negatives)[: len(labels)]]
            left_out = np.ones(scores.shape, bool)
            np.put_along_axis(left_out, rivals, False, axis=1)
            scores = np.where(left_out, np.float32(-np.inf), scores)
        return gradients.softmax_loss(scores, labels)

    def _forward(self, probes: Probes, vectors: np.ndarray, seed: int, dropout: float) -> "_Pass":
        rng, sequences = np.random.default_rng(seed), probes.sequences
        streams = kmer_indices(sequences)[None].astype(np.int64)
        if self.long_lookup is not None:
            streams = np.vstack([streams, index_kmers(sequences.codes, sequences.offsets, LONG_K, self.long_lookup)])
        if dropout:
            streams[rng.random(streams.shape) < dropout] = NO_KMER
        padded, starts = gradients.pool_windows(self.table, streams, sequences.offsets, self.window)
        pooled = padded[:, : self.columns]
        if self.cosine:
            sharpness = _COSINE_SHARPNESS if self.settings.loss == "softmax" else 1
            (unit_probes, to_probes), (unit_vectors, to_vectors) = _unit_rows(pooled), _unit_rows(vectors)
            scores = sharpness * unit_probes @ unit_vectors.T + self.offsets
            loss, slope = self._loss(scores, probes.labels, rng)
            pooled[:], vector_gradient = to_probes(slope @ unit_vectors), to_vectors(slope.T @ unit_probes)
        else:
            width = self.window if self.window < MAX_PROBE_BASES else sequences.lengths.clip(self.settings.window)
            scale = np.reshape(1 / normaliser(width), (-1, 1)).astype(np.float32)
            scores = pooled * scale + self.offsets
            loss, slope = self._loss(scores, probes.labels, rng)
            pooled[:], vector_gradient = slope * scale, np.zeros_like(vectors)
        calls = (scores - np.log(self.priors) * self.has_offsets).argmax(axis=1)
        return _Pass(loss, calls, slope.sum(axis=0), vector_gradient, (padded, starts, streams, sequences.offsets))

    def _passes(
        self, probes: Probes, rows: np.ndarray, vectors: np.ndarray, seed: int, dropout: float
    ) -> list["_Pass"]:
        return self._each(
            lambda part: self._forward(probes.take(rows[part]), vectors, seed + part.start, dropout),
            slices(len(rows), _ROWS_PER_TASK),
        )

    def _step(self, batch: np.ndarray, remaining: float) -> None:
        settings, vectors = self.settings, self._fold()
        passes = self._passes(self.probes, batch, vectors, int(self.rng.integers(2**62)), settings.dropout)

        def spread(index: int) -> None:
            block = self.table_gradient[index]
            block[:] = 0
            for done in passes:
                gradients.spread_windows(*done.pooling, self.window, index * LANES, block)

        def to_rows(part: slice) -> np.ndarray | float:
            """Replaces `rows` by their gradient, and returns this part of the class vectors'."""
            slope = np.hstack(list(self.table_gradient[:, part]))[:, : self.columns]
            vector_gradient = 0.0 if self.cosine else slope.T @ self.rows[part]
            self.rows[part] = slope if self.cosine else slope @ vectors
            return vector_gradient

        def to_tokens(part: slice) -> None:
            slope = np.empty_like(self.tokens[part])
            gradients.sum_members(self.rows, self.token_rows, self.token_bounds[part.start :], slope)
            rate = settings.learning_rate * remaining
            gradients.adagrad(self.tokens[part], slope, self.token_squares[part], rate, float(settings.max_norm))

        self._each(spread, range(len(self.table_gradient)))
        vector_gradient = sum(self._each(to_rows, slices(len(self.rows), _ROWS_PER_TASK)))
        self._each(to_tokens, slices(len(self.tokens), _ROWS_PER_TASK // 4))
        slope = self.mixture.T @ (vector_gradient + sum(done.vector_gradient for done in passes))
        rate = settings.label_rate * remaining
        gradients.adagrad(self.entities, slope, self.entity_squares, rate, float(settings.max_norm))
        if self.has_offsets:
            excess = sum(done.offset_gradient for done in passes) / (len(batch) * self.priors + 1)
            self.offsets -= np.float32(remaining / 2) * np.clip(excess, -1, 1)

    def run(self, held_out: Probes) -> Learned:
        settings = self.settings
        # The hinge loss draws its negatives from the labels as they stand, so it has to see them all.
        total = int(self.probes.epoch_counts.sum()) if self.has_offsets else len(self.probes)
        epochs = settings.epochs or int(np.clip(_PROBES_WORTH_SEEING // total, 2, 6))
        batches = -(-total // (settings.batch_size or int(np.clip(total // 8, 64, 32_768))))
        history: list[dict[str, float]] = []
        best_epoch, kept = 0, None
        for epoch in range(epochs):
            order = np.array_split(
                self.probes.epoch(self.rng) if self.has_offsets else self.rng.permutation(total), batches
            )
            for step, batch in enumerate(track(order, f"Epoch {epoch + 1}"), epoch * batches):
                self._step(batch, 1 - step / (epochs * batches))
            passes = self._passes(held_out, np.arange(len(held_out)), self._fold(), 0, 0)
            loss = sum(done.loss for done in passes) / len(held_out)
            f1 = macro_f1(held_out.labels, np.concatenate([done.calls for done in passes]), len(held_out.tfs))
            history.append({"epoch": epoch + 1, "loss": loss, "f1": f1})
            log.info("epoch %d/%d: held-out loss %.4f, F1 %.3f", epoch + 1, epochs, loss, f1)
            if settings.patience and loss <= history[best_epoch]["loss"]:
                best_epoch, kept = epoch, (self.tokens.copy(), self.entities.copy(), self.offsets.copy())
            elif settings.patience and epoch - best_epoch >= settings.patience:
                log.info("stopping early, and keeping epoch %d", best_epoch + 1)
                break
        if kept:
            self.tokens, self.entities, self.offsets = kept
        return self._learned(history)

    def _learned(self, history: list[dict[str, float]]) -> Learned:
        vectors = self._fold()
        offsets = self.offsets - np.log(self.priors) * self.has_offsets
        if self.cosine:
            offsets = offsets / _COSINE_SHARPNESS
        else:
            # With the average 8-mer at the origin, an unknown one that adds nothing counts as average.
            centre = self.rows[:KMERS].mean(axis=0)
            self.tokens[: kmer_tokens().max() + 1] -= centre / TOKENS_PER_KMER
            offsets = offsets + vectors @ centre * normaliser(self.settings.window) / TOKENS_PER_KMER
            self._fold()
        members = np.array(self.probes.families) == np.array(self.families, str)[:, None]
        averages = members / members.sum(axis=1, keepdims=True) @ vectors[:-1]
        families = self.entities[len(vectors) :] if self.settings.family_labels else averages
        by_name = dict(zip(self.families, families, strict=True))
        return Learned(self.tokens, self.rows, self.long_kmers, vectors, offsets, by_name, history)


@dataclass(frozen=True)
class _Pass:
    """What a forward pass over some probes leaves for the backward one."""

    loss: float
    calls: np.ndarray
    offset_gradient: np.ndarray
    vector_gradient: np.ndarray
    pooling: tuple
