"""Labelled training sequences."""

import logging
import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from bindkit.dna.random import random_dna, shuffle_dinucleotides
from bindkit.dna.sequences import Sequences
from bindkit.errors import input_error
from bindkit.io.inputs import table_sequences
from bindkit.io.tables import Table, TableSource, stream_tables
from bindkit.space.vocabulary import K

log = logging.getLogger(__name__)

BACKGROUND = "background"
MAX_TFS = 5000
MAX_PROBE_BASES = 10_000
_NO_FAMILY = {"", "na", "n/a", "nan", "none", "unknown", "."}
_TABLE_CHARACTERS = 1 << 22


@dataclass(frozen=True)
class Probes:
    """`labels` index `tfs`; `len(tfs)` is background. A family is "" when unknown."""

    sequences: Sequences
    labels: np.ndarray
    tfs: list[str]
    families: list[str]
    evidence: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.tfs) + 1)

    @property
    def epoch_counts(self) -> np.ndarray:
        """The probes of each class that an epoch shows. Among many TFs, more background than this teaches little."""
        of_tfs = self.counts[:-1]
        return np.append(of_tfs, min(self.counts[-1], max(of_tfs.sum() // 4, int(40 * of_tfs.mean()))))

    def epoch(self, rng: np.random.Generator) -> np.ndarray:
        """The rows of one epoch, in random order."""
        is_background = self.labels == len(self.tfs)
        shown = rng.permutation(np.flatnonzero(is_background))[: self.epoch_counts[-1]]
        return rng.permutation(np.append(np.flatnonzero(~is_background), shown))

    def take(self, rows: np.ndarray | slice) -> "Probes":
        return replace(self, sequences=self.sequences.take(rows), labels=self.labels[rows])

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A fold number for each probe, stratified by label. Small classes fill the low numbers first."""
        order = np.lexsort((rng.random(len(self)), self.labels))
        folds = np.empty(len(self), np.int64)
        folds[order] = (np.arange(len(self)) - (np.cumsum(self.counts) - self.counts)[self.labels[order]]) % count
        return folds

    def with_background(self, rng: np.random.Generator) -> "Probes":
        """With negatives generated if there are none: shuffles and random DNA, as long as the probes are."""
        if self.counts[-1]:
            return self
        count = max(len(self) // (2 if len(self.tfs) < 10 else 4), 500)
        models = self.sequences.take(rng.integers(len(self), size=count))
        uniform = Sequences(random_dna(rng, 1, len(models.codes), 0.5)[0], models.offsets)
        sequences = Sequences.concatenate([self.sequences, shuffle_dinucleotides(models, rng), uniform])
        return replace(self, sequences=sequences, labels=np.append(self.labels, np.full(2 * count, len(self.tfs))))


def _note_families(table: Table, tfs: list[str], families: dict[str, str]) -> None:
    for tf, family in dict.fromkeys(zip(tfs, table["family"], strict=True)):
        if tf != BACKGROUND and family.casefold() not in _NO_FAMILY and families.setdefault(tf, family) != family:
            row = list(zip(tfs, table["family"], strict=True)).index((tf, family))
            raise table.error(row, f"{tf} is given two families, {families[tf]} and {family}; keep one")


def _warn_of_lookalikes(names: list[str], source: str) -> None:
    """They stay apart, since the paper keeps mouse Gata3 from human GATA3; but often it is a slip."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(unicodedata.normalize("NFKC", name).casefold().strip("."), name)) != name:
            log.warning("%s: %s and %s are trained as two TFs; spell them alike if they are one", source, other, name)


def read_probes(source: TableSource) -> Probes:
    """From a table with `sequence`, `tf` and optionally `family` and `evidence`."""
    numbers, families = {BACKGROUND: 0}, dict[str, str]()
    from_motifs: dict[str, bool] = {}
    parts, labels = [], []
    for table in stream_tables(source, ["sequence", "tf"], _TABLE_CHARACTERS):
        tfs = [BACKGROUND if tf.casefold() == BACKGROUND else tf for tf in table.filled("tf")]
        labels.append(np.array([numbers.setdefault(tf, len(numbers)) for tf in tfs]))
        if len(numbers) > MAX_TFS + 1:
            raise input_error(table.source, f"the `tf` column holds over {MAX_TFS} names; is it the right column?")
        _note_families(table, tfs, families)
        for tf, evidence in set(zip(tfs, table["evidence"], strict=True)):
            from_motifs[tf] = from_motifs.get(tf, True) and evidence == "motif"
        parts.append(table_sequences(table))
        if (wrong := (parts[-1].lengths < K) | (parts[-1].lengths > MAX_PROBE_BASES)).any():
            raise table.error(int(wrong.argmax()), f"a probe must have {K} to {MAX_PROBE_BASES:,} bases")
    if not (names := sorted(set(numbers) - {BACKGROUND})):
        raise input_error(table.source, "every row is background; add probes for at least one TF")
    _warn_of_lookalikes(names, table.source)
    ranks = np.argsort([numbers[name] for name in [*names, BACKGROUND]])
    return Probes(
        Sequences.concatenate(parts),
        ranks[np.concatenate(labels)],
        names,
        [families.get(name, "") for name in names],
        ["motif" if from_motifs[name] else "measured" for name in names],
    )


def f1_scores(truth: np.ndarray, calls: np.ndarray, classes: int) -> np.ndarray:
    """Per class; NaN for one that never occurs in `truth`."""
    right, true, called = (np.bincount(x, minlength=classes) for x in (truth[truth == calls], truth, calls))
    return np.where(true > 0, 2 * right / np.maximum(true + called, 1), np.nan)


def macro_f1(truth: np.ndarray, calls: np.ndarray, tfs: int) -> float:
    """The mean over TFs. Background takes part in the contest but not in the mean."""
    scores = f1_scores(truth, calls, tfs + 1)[:tfs]
    return float(np.nanmean(scores)) if not np.isnan(scores).all() else float("nan")
