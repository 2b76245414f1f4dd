"""Motif scanning as FIMO does it: log-odds against uniform DNA, and the exact p-value of the best hit."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.evaluation.methods import Judgement
from bindkit.jit import compiled
from bindkit.parallel import ordered_map, slices
from bindkit.space.lanes import LANES, if_greater, load, splat, store

CALL_P_VALUE = 1e-4
_STEPS_PER_BIT = 100
_NO_HIT = -(1 << 24)


@compiled
def _best_hits(codes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """`weights` is (columns, 5, LANES), zero past a motif's width. A hit must lie inside its sequence."""
    best, narrowest, widest = np.empty((len(offsets) - 1, LANES), np.int32), widths.min(), widths.max()
    for index in range(len(best)):
        bases, highest = codes[offsets[index] : offsets[index + 1]], splat(np.int32(_NO_HIT))
        for start in range(len(bases) - narrowest + 1):
            total = splat(np.int32(0))
            for column in range(min(widest, len(bases) - start)):
                total = total + load(weights, (5 * column + bases[np.uint64(start + column)]) * LANES)
            total = if_greater(load(widths, 0), splat(np.int32(len(bases) - start)), highest, total)
            highest = if_greater(total, highest, total, highest)
        store(best, index * LANES, highest)
    return best


def _significances(weights: np.ndarray) -> np.ndarray:
    """-ln P(score >= s) for each s from the motif's lowest score up, by convolving its columns."""
    chances: np.ndarray = np.ones(1)
    for column in weights - weights.min(axis=1, keepdims=True):
        chances = np.mean([np.pad(chances, (step, column.max() - step)) for step in column], axis=0)
    return -np.log(np.cumsum(chances[::-1])[::-1].clip(1e-300, 1))


class MotifMethod:
    """A TF's score is its best hit's, over all its motifs and both strands; its strength is the best p-value's."""

    def __init__(self, name: str, motifs: Mapping[str, list[np.ndarray]], threads: int | None = None) -> None:
        self.name, self.tfs, self.threads = name, list(motifs), threads
        self._weights = {
            tf: [np.rint(_STEPS_PER_BIT * np.log2(4 * motif.clip(1e-9))).astype(np.int32) for motif in own]
            for tf, own in motifs.items()
        }
        self._significances = cache(lambda tf, index: _significances(self._weights[tf][index]))

    def judge(self, sequences: Sequences, tfs: Sequence[str]) -> Judgement:
        motifs = [(column, tf, index) for column, tf in enumerate(tfs) for index in range(len(self._weights[tf]))]
        motifs.sort(key=lambda own: len(self._weights[own[1]][own[2]]))
        groups = [motifs[part] for part in slices(len(motifs), LANES // 2)]

        def scan(group: list[tuple[int, str, int]]) -> np.ndarray:
            strands = [own for _, tf, index in group for own in (self._weights[tf][index],) * 2]
            widths = np.resize([len(own) for own in strands], LANES).astype(np.int32)
            packed = np.zeros((widths.max(), UNKNOWN + 1, LANES), np.int32)
            for lane, own in enumerate(strands):
                packed[: len(own), :UNKNOWN, lane] = own[::-1, ::-1] if lane % 2 else own
            return _best_hits(sequences.codes, sequences.offsets, packed, widths).reshape(-1, LANES // 2, 2).max(axis=2)

        scores, strengths = np.full((2, len(tfs), len(sequences)), _NO_HIT, np.float32)
        for group, hits in zip(groups, ordered_map(scan, groups, self.threads), strict=True):
            for (column, tf, index), best in zip(group, hits.T, strict=False):
                lowest = self._weights[tf][index].min(axis=1).sum()
                significance = self._significances(tf, index).take(best - lowest, mode="clip")
                scores[column] = np.maximum(scores[column], best / _STEPS_PER_BIT)
                strengths[column] = np.maximum(strengths[column], significance + np.log(CALL_P_VALUE))
        return Judgement(scores.T, strengths.T)
