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
    scorer: Scorer, sequences: Sequences, leads: np.ndarray, context: int, count: int
) -> list[np.ndarray]:
    """The DNA around the best window of each of the `count` TFs that lead the table's scores."""
    if not len(sequences) or sequences.lengths.max() <= context:
        return [crop(sequences, sequences.lengths // 2, context)]
    crops, leads = [], leads.copy()
    for _ in range(min(count, leads.shape[1])):
        labels = leads.argmax(axis=1)
        leads[np.arange(len(leads)), labels] = -np.inf
        crops.append(crop(sequences, scorer.locate(sequences, labels) + scorer.window // 2, context))
    return crops


def score_leads(scorer: Scorer, sums: np.ndarray) -> np.ndarray:
    """Each TF's score less that of background, which is the scorer's last label."""
    scores = sums * scorer.units.astype(np.float32)
    return scores[:, :-1] - scores[:, -1:]


def second_opinion(
    network: Network, scorer: Scorer, sequences: Sequences, leads: np.ndarray, context: int
) -> np.ndarray:
    crops = candidate_crops(scorer, sequences, leads, context, _CANDIDATES)
    return np.max([network.log_odds(own) for own in crops], axis=0)


@dataclass(frozen=True)
class Outcome:
    """Per sequence and chosen TF. Odds are against background; `pooled` are those of the TF's whole pool.

    `sequences` are the strands that were judged, so that ties between windows fall alike on either strand.
    """

    sequences: Sequences
    flipped: np.ndarray
    sums: np.ndarray
    kmers: np.ndarray
    odds: np.ndarray
    pooled: np.ndarray


class Contest:
    """Narrowing to some TFs only renormalises, so whatever bears on their odds is still scored."""

    def __init__(self, model: Model, labels: np.ndarray, head: str, threads: int | None) -> None:
        own = model.head(head)
        self.context = model.context
        self.network = model.network if own.classifier.network_weights[labels].any() else None
        needed = np.flatnonzero(
            np.isin(own.classifier.pools, own.classifier.pools[labels]) | bool(self.network)
        )
        self.columns = np.searchsorted(needed, labels)
        self.classifier: Classifier = own.classifier.take(needed)
        self.null = own.nulls.sequence.take(needed)
        self.scorer = model.scorer(np.append(needed, len(model.factors)), head, threads)
        self._chosen = slice(None) if np.array_equal(needed, labels) else self.columns

    def run(self, sequences: Sequences) -> Outcome:
        weights, (sequences, flipped) = self.classifier, canonical_strands(sequences)
        sums, kmers = self.scorer.best(sequences)
        log_odds, by_score = weights.biases, weights.significance_weights == 0
        if by_score.any():
            leads, opinions = score_leads(self.scorer, sums), np.zeros(1, np.float32)
            if self.network:
                eligible = np.where(by_score, leads, np.float32(-np.inf))
                opinions = second_opinion(self.network, self.scorer, sequences, eligible, self.context)
            log_odds = weights.weigh(leads, opinions, sequences.lengths / self.context)
        if not by_score.all():
            significance = self.null.significance(sums[:, :-1], sequences.gc_content(), kmers)
            log_odds = log_odds + weights.significance_weights * significance
        odds, pooled = weights.shared(log_odds)
        chosen = self._chosen
        return Outcome(sequences, flipped, sums[:, :-1][:, chosen], kmers, odds[:, chosen], pooled[:, chosen])
