"""The contest between TFs for a sequence."""

from dataclasses import dataclass

import numpy as np

from bindkit.dna.sequences import Sequences, canonical_strands
from bindkit.space.classifier import Classifier
from bindkit.space.kernel import Scorer
from bindkit.space.model import Model
from bindkit.space.network import Network, crop

_CANDIDATES = 2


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


@dataclass(frozen=True)
class Outcome:
    """Per sequence and chosen TF. See `Classifier.shared` for `odds` and `standing`.

    `sequences` are the strands that were judged, so that ties between windows fall alike on either strand.
    """

    sequences: Sequences
    flipped: np.ndarray
    sums: np.ndarray
    kmers: np.ndarray
    odds: np.ndarray
    standing: np.ndarray


class Contest:
    """Narrowing to some TFs only renormalises, so whatever bears on their odds is still scored."""

    def __init__(self, model: Model, labels: np.ndarray, head: str, threads: int | None) -> None:
        own = model.head(head)
        self.context = model.context
        self.network = model.network if own.classifier.network_weights[labels].any() else None
        needed = np.flatnonzero(
            np.isin(own.classifier.pools, own.classifier.pools[labels])
            | own.classifier.background_weights[labels].any()
        )
        self.columns = np.searchsorted(needed, labels)
        self.classifier: Classifier = own.classifier.take(needed)
        self.scorer = model.scorer(np.append(needed, len(model.factors)), head, threads)
        self._chosen = slice(None) if np.array_equal(needed, labels) else self.columns

    def run(self, sequences: Sequences) -> Outcome:
        weights, (sequences, flipped) = self.classifier, canonical_strands(sequences)
        sums, kmers = self.scorer.best(sequences)
        scores, opinions = evidence(
            self.scorer, self.network, sequences, sums, self.context, weights.background_weights != 0
        )
        odds, standing = weights.shared(weights.weigh(scores, opinions, sequences.lengths / self.context))
        return Outcome(
            sequences, flipped, sums[:, :-1][:, self._chosen], kmers, odds[:, self._chosen], standing[:, self._chosen]
        )
