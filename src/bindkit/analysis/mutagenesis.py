"""What would each possible substitution change?"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from bindkit.analysis.haplotypes import splice
from bindkit.analysis.query import Query, coded
from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.errors import BindkitError
from bindkit.io.inputs import Batch

MAX_CHANGES = 20_000_000
_BASES = list("ACGT")


def _substitutions(query: Query, name: str, codes: np.ndarray, origin: int) -> pa.Table:
    if 3 * len(codes) * len(query.labels) > MAX_CHANGES:
        raise BindkitError(f"{name}: over {MAX_CHANGES:,} substitutions x TFs; give a shorter sequence or fewer TFs")
    scorer, reach = query.scorer, query.model.window - 1
    positions = np.repeat(np.flatnonzero(codes < UNKNOWN), 3)
    bases = (codes[positions] + np.arange(len(positions)) % 3 + 1) % 4
    flanks = np.minimum(positions, reach), np.minimum(len(codes) - 1 - positions, reach)
    pair = splice(codes, positions, np.ones_like(positions), Sequences.from_matrix(bases[:, None]), *flanks)
    (ref, known), (alt, _) = map(scorer.best, pair)
    labels, changes = (axis.ravel() for axis in np.indices(ref.T.shape))
    sums = {"ref_score": ref, "alt_score": alt, "delta": alt - ref}
    return pa.table(
        {
            "name": coded(0 * changes, [name]),
            "position": origin + positions[changes],
            "ref": coded(codes[positions[changes]], _BASES),
            "alt": coded(bases[changes], _BASES),
            "tf": coded(labels, query.tfs),
            **{
                title: pa.array(scorer.to_scores(own).T.ravel(), mask=known[changes] == 0)
                for title, own in sums.items()
            },
        }
    )


def mutagenesis(query: Query, batches: Iterable[Batch]) -> Iterator[pa.Table]:
    """As for a variant, each score is the best among the windows that hold the position."""
    for batch in batches:
        for row, name in enumerate(batch.names):
            yield _substitutions(query, name, batch.sequences[row], batch.regions.starts[row] if batch.regions else 0)
