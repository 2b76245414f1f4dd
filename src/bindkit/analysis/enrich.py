"""Which TFs mark this set?"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd
from scipy import stats

from bindkit.analysis.query import Query
from bindkit.dna.random import shuffle_dinucleotides
from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError
from bindkit.io.genome import Genome
from bindkit.io.inputs import Batch
from bindkit.io.writers import significant
from bindkit.space.background import Background

# A sequence counts as bound at each of these p-values in turn: weak sites in many, or strong ones in few.
THRESHOLDS = np.array([0.1, 0.02, 0.004, 0.0008])
FDR = 0.05
_CONTROLS_WORTH_HAVING, _MOST_CONTROLS_EACH = 5000, 10

Controls = Callable[[Sequences, np.random.Generator], Sequences]


@dataclass(frozen=True)
class Tally:
    """Of `total` scorable sequences, how many are bound; shape (THRESHOLDS, TFs)."""

    bound: np.ndarray
    total: int

    @classmethod
    def of(cls, significance: np.ndarray) -> "Tally":
        bound = [np.count_nonzero(significance > np.float32(-np.log(level)), axis=0) for level in THRESHOLDS]
        return cls(np.array(bound), int((~np.isnan(significance[:, 0])).sum()))

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        bound, total = np.zeros((), np.int64), 0
        for tally in tallies:
            bound, total = bound + tally.bound, total + tally.total
        return cls(bound, total)


def compare(own: Tally, control: Tally) -> pd.DataFrame:
    """Per TF: a one-sided Fisher test at its best threshold, multiplied by the number of thresholds."""
    if not own.total or not control.total:
        raise BindkitError(f"the {'background' if own.total else 'input'} has no sequence that can be scored")
    total, bound = own.total + control.total, own.bound + control.bound
    p_values = stats.hypergeom.sf(own.bound - 1, total, bound, own.total)
    shares, control_shares = own.bound / own.total, control.bound / control.total
    # P-values underflow on large sets; the normal approximation still tells those apart.
    variance = (bound + 0.5) * (total - bound + 0.5) / total / own.total / control.total
    z_scores = (shares - control_shares) / np.sqrt(variance)
    best = np.lexsort((-z_scores, p_values), axis=0)[0], np.arange(bound.shape[1])
    p_value = (p_values[best] * len(THRESHOLDS)).clip(1e-300, 1)
    return pd.DataFrame(
        {
            "fold": ((shares + 1 / total) / (control_shares + 1 / total))[best],
            "p_value": p_value,
            "q_value": stats.false_discovery_control(p_value),
            "z_score": z_scores[best],
            "share": shares[best],
            "background_share": control_shares[best],
            "threshold": THRESHOLDS[best[0]],
        }
    )


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Best first, except that the best TF of every enriched `group` comes before any group's second."""
    table = table.sort_values(["p_value", "z_score"], ascending=[True, False], kind="stable")
    table["rank_in_group"] = table.groupby("group").cumcount() + 1
    leads = (table["rank_in_group"] == 1) & (table["q_value"] < FDR)
    return pd.concat([table[leads], table[~leads]], ignore_index=True)


def enrich(
    query: Query, batches: Iterable[Batch], background: Iterable[Batch] | None, matched_in: Genome | None, seed: int
) -> pd.DataFrame:
    def tally(sequences: Sequences) -> Tally:
        return Tally.of(query.significance(sequences))

    if background is not None:
        own, control = (
            Tally.sum(query.map(tally, (batch.sequences for batch in side))) for side in (batches, background)
        )
    else:
        draw: Controls = (
            Background(matched_in, np.random.default_rng(seed)).matched if matched_in else shuffle_dinucleotides
        )
        own, control = _against_drawn(tally, batches, draw, seed, query)
    table = compare(own, control).apply(significant, digits=4)
    groups = [query.model.factors[label].group for label in query.labels]
    names = pd.DataFrame({"tf": query.tfs, "family": [family or None for family in query.families], "group": groups})
    return ranked(names.join(table))


def _against_drawn(
    tally: Callable[[Sequences], Tally], batches: Iterable[Batch], draw: Controls, seed: int, query: Query
) -> tuple[Tally, Tally]:
    stream = iter(batches)
    first = list(islice(stream, 2))
    # A small set gains power from several controls a sequence. Every sequence gets the same number.
    each = int(np.clip(_CONTROLS_WORTH_HAVING // len(first[0].names), 1, _MOST_CONTROLS_EACH)) if len(first) == 1 else 1

    def work(task: tuple[int, Batch]) -> tuple[Tally, Tally]:
        sequences, rng = task[1].sequences, np.random.default_rng([seed, task[0]])
        scorable = sequences.take(sequences.lengths > 0)
        controls = Sequences.concatenate([scorable] * each)
        return tally(sequences), tally(draw(controls, rng) if len(controls) else controls)

    own, control = zip(*query.map(work, enumerate(chain(first, stream))), strict=True)
    return Tally.sum(own), Tally.sum(control)
