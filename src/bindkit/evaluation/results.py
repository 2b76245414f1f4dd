"""Where the tasks put what they find."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bindkit.evaluation.methods import Method


@dataclass
class Results:
    """`values` become the tidy table `task metric item method value`; `calls` count true against called classes."""

    values: list[tuple[str, str, str, str, float]] = field(default_factory=list)
    calls: list[tuple[str, str, str, str, str, int]] = field(default_factory=list)

    def add(self, task: str, item: str, method: str, **metrics: float) -> None:
        self.values += [(task, metric, item, method, float(value)) for metric, value in metrics.items()]

    def count(self, task: str, panel: str, method: str, truth: Iterable[str], called: Iterable[str]) -> None:
        for (true, call), count in pd.Series(zip(truth, called, strict=True)).value_counts(sort=False).items():
            self.calls.append((task, panel, method, true, call, count))

    def confusions(self) -> pd.DataFrame:
        return pd.DataFrame(self.calls, columns=["task", "panel", "method", "true", "called", "count"])

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=["task", "metric", "item", "method", "value"])


@dataclass(frozen=True)
class Bench:
    """The methods under test. Tasks use only the TFs that all of them know."""

    methods: Sequence[Method]
    families: Mapping[str, str]
    results: Results
    rng: np.random.Generator

    @property
    def tfs(self) -> list[str]:
        return sorted(set.intersection(*(set(method.tfs) for method in self.methods)))
