"""Which TF binds here?"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from bindkit.analysis.query import Query, coded, p_values
from bindkit.errors import BindkitError
from bindkit.io.inputs import Batch
from bindkit.io.writers import significant
from bindkit.parallel import ordered_map, single_threaded_blas
from bindkit.space.contest import Outcome
from bindkit.space.cores import STRANDS
from bindkit.space.probes import BACKGROUND

_OTHER_STRAND = np.array([1, 0, 2])


def _ranking(outcome: Outcome, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading TFs, shape (sequences, top), and where background stands among them."""
    standing = outcome.standing
    order = standing.argmax(axis=1)[:, None] if top == 1 else np.argsort(-standing, axis=1, kind="stable")[:, :top]
    beats_background = np.take_along_axis(standing, order, axis=1) > 1
    return order, np.cumprod(beats_background, axis=1).sum(axis=1)


class _Predictor:
    def __init__(self, query: Query, top: int) -> None:
        self.query, self.top = query, min(top, len(query.labels) + 1)
        self.contest, self.finder = query.contest, query.finder
        # A TF of unknown family is a family of one.
        kin = np.unique(
            [family or f"\0{tf}" for tf, family in zip(query.tfs, query.families, strict=True)], return_inverse=True
        )[1]
        self.is_kin = kin[:, None] == kin

    def _rank(self, batch: Batch, outcome: Outcome, tfs: np.ndarray, is_background: np.ndarray) -> dict[str, pa.Array]:
        """The columns for one rank. A background row describes the best TF's site."""
        query, scorer, rows = self.query, self.contest.scorer, np.arange(len(tfs))
        is_blank, total = outcome.kmers == 0, 1 + outcome.odds.sum(axis=1)
        odds = np.where(is_background, 1, outcome.odds[rows, tfs])
        family_odds = np.where(is_background, 1, np.einsum("ij,ij->i", outcome.odds, self.is_kin[tfs]))
        sums, columns = outcome.sums[rows, tfs], self.contest.columns[tfs]
        significance = query.sequence_null.significance(sums, batch.sequences.gc_content(), outcome.kmers, tfs)
        if not query.uses_paper_null:
            significance = query.nulls.best_tf(significance, outcome.kmers)
        sites = self.finder.cores(outcome.sequences, scorer.locate(outcome.sequences, columns), tfs)
        span = np.array([sites.starts, sites.ends]) - batch.sequences.offsets[:-1]
        span = np.where(outcome.flipped, batch.sequences.lengths - span[::-1], span)
        span += batch.regions.starts if batch.regions else 0
        winners = np.where(is_background, len(query.labels), tfs)
        return {
            "tf": coded(winners, [*query.tfs, BACKGROUND], is_blank),
            "family": coded(winners, [*query.families, ""], is_blank),
            "probability": pa.array(significant(odds / total, 4), mask=is_blank),
            "family_probability": pa.array(significant(np.maximum(family_odds, odds) / total, 4), mask=is_blank),
            "score": pa.array(scorer.to_scores(sums, columns), mask=is_blank),
            "p_value": pa.array(p_values(significance), mask=is_blank),
            "site_start": pa.array(span[0], mask=is_blank),
            "site_end": pa.array(span[1], mask=is_blank),
            "strand": coded(np.where(outcome.flipped, _OTHER_STRAND[sites.strands], sites.strands), STRANDS, is_blank),
        }

    def __call__(self, batch: Batch) -> pa.Table:
        outcome = self.contest.run(batch.sequences)
        order, background_rank = _ranking(outcome, self.top)
        rows, tables = np.arange(len(order)), []
        for rank in range(self.top):
            is_background = background_rank == rank
            tfs = order[rows, np.where(is_background, 0, rank - (background_rank < rank))]
            columns = {"name": pa.array(batch.names, pa.string()), **self._rank(batch, outcome, tfs, is_background)}
            strand = columns.pop("strand")
            if batch.regions:
                chroms = pa.array(batch.regions.chroms, pa.string())
                columns |= {"chrom": chroms, "start": batch.regions.starts, "end": batch.regions.ends}
            tables.append(pa.table(columns | {"strand": strand, "rank": np.full(len(rows), rank + 1)}))
        if self.top == 1:
            return tables[0]
        return pa.concat_tables(tables).take((rows[:, None] + len(rows) * np.arange(self.top)).ravel())


def predict(query: Query, batches: Iterable[Batch], top: int) -> Iterator[pa.Table]:
    if top < 1:
        raise BindkitError(f"top must be 1 or more, not {top}")
    predictor = _Predictor(query, top)
    with single_threaded_blas():
        yield from ordered_map(predictor, batches, query.threads, query.scheduler)
