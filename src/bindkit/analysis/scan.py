"""Where are the sites?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bindkit.analysis.query import Query, check_p_value, coded, p_values
from bindkit.dna.sequences import Sequences
from bindkit.io.inputs import GenomeSource, Input
from bindkit.io.stretches import Stretch, read_stretches
from bindkit.space.context import FLANK, GC_PERCENTS, surrounding_gc
from bindkit.space.cores import STRANDS, Sites
from bindkit.space.kernel import MAX_WINDOW
from bindkit.space.motifs import MAX_MOTIF_WIDTH

STRETCH_BASES = 1 << 20
_HITS_PER_STRETCH = 500_000
# A site depends on its neighbours' windows, and those on the GC content around them.
_MARGIN = FLANK + 4 * (MAX_WINDOW + MAX_MOTIF_WIDTH)


@dataclass(frozen=True)
class Found:
    """A stretch's sites; `starts` and `ends` are on their contigs."""

    stretch: Stretch
    sites: Sites
    starts: np.ndarray
    ends: np.ndarray
    significance: np.ndarray

    def sequences(self) -> Sequences:
        return Sequences.from_spans(self.stretch.sequences.codes, self.sites.starts, self.ends - self.starts)

    def table(self, query: Query) -> pa.Table:
        """BED6, and then the unscaled score, the p-value and the family."""
        sites = self.sites
        return pa.table(
            {
                "chrom": coded(sites.rows, self.stretch.names),
                "start": self.starts,
                "end": self.ends,
                "name": coded(sites.labels, query.tfs),
                "score": np.rint(self.significance * (100 / np.log(10))).clip(0, 1000).astype(np.int16),
                "strand": coded(sites.strands, STRANDS),
                "window_score": query.scorer.to_scores(sites.sums, sites.labels),
                "p_value": p_values(self.significance),
                "family": coded(sites.labels, query.families),
            }
        )


def scan(query: Query, source: Input, genome: GenomeSource, width: int | None, p_value: float) -> Iterator[Found]:
    check_p_value(p_value, highest=0.05)
    scorer, finder, null, window = query.scorer, query.finder, query.window_null, query.model.window
    # A window of unknown bases sums to 0, and must never pass.
    cuts = null.cuts(p_value, GC_PERCENTS).clip(0)

    def work(stretch: Stretch) -> Found:
        sequences = stretch.sequences
        gc = surrounding_gc(sequences, window)
        sites = finder.sites(sequences, scorer.hits(sequences, cuts, gc))
        sites = sites.take(slice(*np.searchsorted(sites.starts, [stretch.own.start, stretch.own.stop])))
        significance = null.significance(sites.sums, GC_PERCENTS[gc[sites.windows]], labels=sites.labels)
        shifts = (stretch.origins - sequences.offsets[:-1])[sites.rows]
        return Found(stretch, sites, sites.starts + shifts, sites.ends + shifts, significance)

    size = min(STRETCH_BASES, max(int(_HITS_PER_STRETCH / p_value / len(query.labels)), 1 << 13))
    return query.map(work, read_stretches(source, genome, width, size, _MARGIN))
