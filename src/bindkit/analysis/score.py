"""How well does every TF bind?"""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

import numpy as np

from bindkit.analysis.query import Query, check_p_value, p_values
from bindkit.errors import match_name
from bindkit.io.inputs import Batch
from bindkit.io.matrices import MatrixRows

Value = Literal["score", "p_value", "call"]


def score(query: Query, batches: Iterable[Batch], value: str, p_value: float) -> Iterator[MatrixRows]:
    """float32 rows, NaN where nothing can be scored. A call is 1 where p < `p_value`."""
    value, scorer = match_name(value, get_args(Value), "value"), query.scorer
    check_p_value(p_value)

    def work(batch: Batch) -> MatrixRows:
        if value == "score":
            values = scorer.scores(batch.sequences)
        elif value == "p_value":
            values = p_values(query.significance(batch.sequences)).astype(np.float32)
        else:
            values = np.sign(query.significance(batch.sequences) + np.float32(np.log(p_value))).clip(0)
        return MatrixRows(batch.names, values, batch.regions)

    return query.map(work, batches)
