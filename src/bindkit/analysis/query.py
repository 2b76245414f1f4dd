"""What every analysis shares: a model, the TFs asked about, and how to score them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError, match_name
from bindkit.io.writers import significant
from bindkit.parallel import Result, Task, ordered_map
from bindkit.space.contest import Contest
from bindkit.space.cores import CoreFinder
from bindkit.space.kernel import Scorer
from bindkit.space.model import Model
from bindkit.space.null import Nulls, Quantiles

NullName = Literal["matched", "paper"]

SITE_P_VALUE = 1e-4
CALL_P_VALUE = 0.05


def p_values(significance: np.ndarray) -> np.ndarray:
    return significant(np.exp(-significance.astype(np.float64)), 3)


def check_p_value(p_value: float, lowest: float = 1e-12, highest: float = 0.5) -> None:
    if not lowest <= p_value <= highest:
        raise BindkitError(f"the p-value must lie between {lowest:g} and {highest:g}, not {p_value:g}")


def coded(indices: np.ndarray, names: list[str], missing: np.ndarray | None = None) -> pa.Array:
    """`names[indices]` as a column that repeats no text. An empty name is a missing value."""
    is_absent = np.array([not name for name in names])[indices]
    mask = is_absent if missing is None else is_absent | missing
    return pa.DictionaryArray.from_arrays(pa.array(indices.astype(np.int32), mask=mask), pa.array(names, pa.string()))


@dataclass(frozen=True)
class Query:
    """Results have a column, or an index, for each of `labels`."""

    model: Model
    labels: np.ndarray
    head: str = "label"
    null: str = "matched"
    threads: int | None = None
    scheduler: str | None = None

    @cached_property
    def scorer(self) -> Scorer:
        return self.model.scorer(self.labels, self.head, self.threads)

    @cached_property
    def contest(self) -> Contest:
        return Contest(self.model, self.labels, self.head, self.threads)

    @cached_property
    def finder(self) -> CoreFinder:
        return CoreFinder(self.model.motifs, self.labels, self.model.window)

    @cached_property
    def nulls(self) -> Nulls:
        return self.model.head(self.head).nulls.take(self.labels)

    @property
    def uses_paper_null(self) -> bool:
        return match_name(self.null, ["matched", "paper"], "null") == "paper"

    @property
    def window_null(self) -> Quantiles:
        return self.nulls.paper if self.uses_paper_null else self.nulls.window

    @property
    def sequence_null(self) -> Quantiles:
        return self.nulls.paper if self.uses_paper_null else self.nulls.sequence

    @property
    def tfs(self) -> list[str]:
        return [self.model.factors[label].name for label in self.labels]

    @property
    def families(self) -> list[str]:
        return [self.model.factors[label].family for label in self.labels]

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        self.scorer  # noqa: B018 - folded once, here, and not by each thread or worker
        return ordered_map(work, tasks, self.threads, self.scheduler)

    def significance(self, sequences: Sequences) -> np.ndarray:
        """-ln p, shape (sequences, TFs); NaN where nothing can be scored."""
        sums, kmers = self.scorer.best(sequences)
        significance = self.sequence_null.significance(sums, sequences.gc_content(), kmers)
        significance[kmers == 0] = np.nan
        return significance
