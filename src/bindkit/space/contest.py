"""The contest between TFs for a sequence."""

from dataclasses import dataclass

import numpy as np

from bindkit.dna.sequences import Sequences, canonical_strands
from bindkit.space.classifier import Classifier
from bindkit.space.kernel import Scorer
from bindkit.space.model import Model
from bindkit.space.network import Network, crop

_CANDIDATES = 2
# Whoever names a few TFs expects them, so together they are at least this likely beforehand against background.
_NAMED_ODDS = 0.2


def candidate_crops(
    scorer: Scorer, sequences: Sequences, scores: np.ndarray, context: int, count: int
) -> list[np.ndarray]:
    """The DNA around the best window of each of the `count` TFs with the highest `scores`."""
    if not len(sequences) or sequences.lengths.max() <= context:
        return [crop(sequences, sequences.lengths // 2, context)]
    crops, scores = [], scores.copy()
    for _ in range(min(count, scores.shape[1])):
        labels = scores.argmax(axis=1)
        scores[np.arange(len(scores)), labels] = -np.inf
        crops.append(crop(sequences, scorer.locate(sequences, labels) + scorer.window // 2, context))
    return crops


def evidence(
    scorer: Scorer,
    network: Network | None,
    sequences: Sequences,
    sums: np.ndarray,
    context: int,
    rivals: np.ndarray | bool = True,
) -> tuple[np.ndarray, np.ndarray | None]:
    """For TFs that were trained together, the `rivals`: the table's scores, and the network's log-odds.

    Training saw probes `context` long, so background, the last label, and the network are asked about
    stretches of that length, around the leading rivals' best windows.
    """
    scores = sums * scorer.units.astype(np.float32)
    if not np.any(rivals):
        return scores, None
    crops = candidate_crops(
        scorer, sequences, np.where(rivals, scores[:, :-1], np.float32(-np.inf)), context, _CANDIDATES
    )
    if (is_long := sequences.lengths > context).any():
        sums = np.min([scorer.best(Sequences.from_matrix(own[is_long]))[0][:, -1] for own in crops], axis=0)
        scores[is_long, -1] = sums * scorer.units[-1]
    return scores, np.max([network.log_odds(own) for own in crops], axis=0) if network else None


def log_odds(
    classifier: Classifier,
    alone: Classifier | None,
    scores: np.ndarray,
    opinions: np.ndarray | None,
    stretches: np.ndarray,
) -> np.ndarray:
    """Of each TF against background. `alone` is the classifier of the table without the network.

    The network knows probes, and the table carries over better to other DNA; on long inputs they count equally.
    """
    together = classifier.weigh(scores, opinions, stretches)
    if alone is None or stretches.max(initial=0) <= 1:
        return together
    share = (0.5 - 0.5 / np.maximum(stretches, 1)).astype(np.float32)[:, None]
    return together + share * (alone.weigh(scores, None, stretches) - together)


@dataclass(frozen=True)
class Outcome:
    """Per sequence and chosen TF. See `Classifier.share` for `odds` and `standing`.

    `sequences` are the strands that were judged, so that ties between windows fall alike on either strand.
    """

    sequences: Sequences
    flipped: np.ndarray
    sums: np.ndarray
    kmers: np.ndarray
    odds: np.ndarray
    standing: np.ndarray


class Contest:
    """Narrowing to some TFs keeps their odds against each other, so whatever bears on those is still scored."""

    def __init__(self, model: Model, labels: np.ndarray, head: str, threads: int | None) -> None:
        own = model.head(head)
        self.context = model.context
        self.network = model.network if own.classifier.network_weights[labels].any() else None
        needed = np.flatnonzero(
            np.isin(own.classifier.pools, own.classifier.pools[labels])
            | own.classifier.background_weights[labels].any()
        )
        self.columns = np.searchsorted(needed, labels)
        self.classifier = own.classifier.take(needed)
        self.alone = model.table_classifier.take(needed) if self.network and model.table_classifier else None
        self.scorer = model.scorer(np.append(needed, len(model.factors)), head, threads)
        self._is_narrowed = not np.array_equal(labels, range(len(model.factors)))
        self._boost = np.float32(
            np.clip(_NAMED_ODDS * model.background_odds, len(labels), len(model.factors)) / len(labels)
        )

    def run(self, sequences: Sequences) -> Outcome:
        weights, (sequences, flipped) = self.classifier, canonical_strands(sequences)
        sums, kmers = self.scorer.best(sequences)
        scores, opinions = evidence(
            self.scorer, self.network, sequences, sums, self.context, weights.background_weights != 0
        )
        odds = log_odds(weights, self.alone, scores, opinions, sequences.lengths / self.context)
        np.exp(np.clip(odds, -60, 60, out=odds), out=odds)
        sums, standing = sums[:, :-1], weights.share(odds)
        if self._is_narrowed:
            sums, odds = sums[:, self.columns], odds[:, self.columns] * self._boost
            standing = weights.take(self.columns).share(odds.copy())
        return Outcome(sequences, flipped, sums, kmers, odds, standing)
