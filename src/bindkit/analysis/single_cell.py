"""Motif matches for the peaks of an AnnData, where pychromVAR looks for them."""

from typing import Any

import numpy as np
import pandas as pd

from bindkit.analysis.query import Query
from bindkit.analysis.score import score
from bindkit.errors import BindkitError
from bindkit.io.genome import Genome
from bindkit.io.inputs import read_batches
from bindkit.io.matrices import stack_rows

_PEAK_NAME = r"^(?P<chrom>.+)[:_-](?P<start>\d+)[:_-](?P<end>\d+)$"


def annotate(query: Query, adata: Any, genome: Genome, width: int | None, p_value: float) -> None:
    peaks = pd.Series(adata.var_names, dtype=str).str.extract(_PEAK_NAME)
    if (unreadable := peaks["chrom"].isna()).any():
        peaks = adata.var.rename(columns=str.lower).rename(columns={"chr": "chrom", "chromosome": "chrom"})
        if not {"chrom", "start", "end"} <= set(peaks):
            raise BindkitError(
                f"the variable {adata.var_names[unreadable.argmax()]!r} is no peak; keep only variables named like "
                "chr1:100-600, or give `var` the columns chrom, start and end"
            )
    rows = score(query, read_batches(peaks[["chrom", "start", "end"]], genome, width), "call", p_value)
    adata.varm["motif_match"] = stack_rows([(part.values == 1).astype(np.uint8) for part in rows])
    adata.uns["motif_name"] = query.tfs
