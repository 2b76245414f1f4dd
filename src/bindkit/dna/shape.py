"""DNA shape from a pentamer table, as DNAshapeR computes it."""

import numpy as np

from bindkit.dna.kmers import index_kmers
from bindkit.dna.sequences import Sequences

SHAPES = ("MGW", "ProT", "Roll", "HelT")
TABLE_COLUMNS = ("MGW", "ProT", "Roll1", "Roll2", "HelT1", "HelT2")
PENTAMERS = 4**5


def _at_centres(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each base's pentamer's row, shape (sequences, length, 6); NaN where it has none."""
    sequences = Sequences.from_matrix(codes)
    pentamers = index_kmers(sequences.codes, sequences.offsets, 5, np.arange(PENTAMERS + 1, dtype=np.int32))
    return np.pad(table, [(0, 1), (0, 0)], constant_values=np.nan)[np.roll(pentamers.reshape(codes.shape), 2, axis=1)]


def _steps(centres: np.ndarray) -> np.ndarray:
    after, before = centres[:, :-1, 3::2], centres[:, 1:, 2::2]
    return (np.where(np.isnan(after), before, after) + np.where(np.isnan(before), after, before)) / 2


def step_shapes(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Roll and HelT between neighbouring bases, shape (sequences, length - 1, 2): the mean of the pentamers there."""
    return _steps(_at_centres(codes, table))


def base_shapes(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`SHAPES` at each base, shape (sequences, length, 4). NaN for two bases at each end and around an N.

    `table` is (1024 pentamers, `TABLE_COLUMNS`). A base's Roll and HelT are the means of its two steps.
    """
    centres = _at_centres(codes, table)
    steps = np.pad(_steps(centres), [(0, 0), (1, 1), (0, 0)])
    shapes = np.concatenate([centres[..., :2], (steps[:, :-1] + steps[:, 1:]) / 2], axis=2)
    return np.where(np.isnan(centres[..., :1]), np.nan, shapes)
