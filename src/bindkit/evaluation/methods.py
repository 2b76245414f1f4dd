"""The one interface that bindkit and its baselines are judged through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bindkit.dna.sequences import Sequences
from bindkit.parallel import ordered_map, single_threaded_blas, slices
from bindkit.space.contest import Contest
from bindkit.space.model import Model

_ROWS_PER_TASK = 2048


@dataclass(frozen=True)
class Judgement:
    """Both are (sequences, TFs). `scores` rank sequences for one TF. `strengths` compare TFs; over 0 is a call."""

    scores: np.ndarray
    strengths: np.ndarray

    def calls(self) -> np.ndarray:
        """The strongest TF's column, or one past the last for background."""
        return np.where(self.strengths.max(axis=1) > 0, self.strengths.argmax(axis=1), self.strengths.shape[1])


class Method(Protocol):
    name: str
    tfs: list[str]

    def judge(self, sequences: Sequences, tfs: Sequence[str]) -> Judgement: ...


class SpaceMethod:
    """`score`'s scores and `predict`'s calls."""

    def __init__(self, name: str, model: Model, head: str = "label", threads: int | None = None) -> None:
        self.name, self.model, self.head, self.threads, self.tfs = name, model, head, threads, model.tfs

    def judge(self, sequences: Sequences, tfs: Sequence[str]) -> Judgement:
        contest = Contest(self.model, np.array([self.tfs.index(tf) for tf in tfs]), self.head, self.threads)

        def work(rows: slice) -> np.ndarray:
            outcome = contest.run(sequences.take(rows))
            return np.array([contest.scorer.to_scores(outcome.sums, contest.columns), np.log(outcome.standing)])

        with single_threaded_blas():
            return Judgement(*np.hstack(list(ordered_map(work, slices(len(sequences), _ROWS_PER_TASK), self.threads))))
