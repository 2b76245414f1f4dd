"""Genomic intervals, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bindkit.errors import BindkitError


@dataclass(frozen=True)
class Regions:
    """0-based, half-open intervals. `summits` are positions, not offsets; `signals` are NaN where absent."""

    chroms: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray
    summits: np.ndarray
    signals: np.ndarray

    @classmethod
    def of(cls, chroms: Sequence[str] | np.ndarray, starts: np.ndarray, ends: np.ndarray) -> "Regions":
        starts, ends = np.asarray(starts, np.int64), np.asarray(ends, np.int64)
        names, signals = np.full(len(starts), "", object), np.full(len(starts), np.nan)
        return cls(np.asarray(chroms, object), starts, ends, names, (starts + ends) // 2, signals)

    @classmethod
    def concatenate(cls, parts: Iterable["Regions"]) -> "Regions":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray | slice) -> "Regions":
        return Regions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def recentred(self, width: int) -> "Regions":
        """`width` bases around each summit. Starts may be negative: a region is never shifted."""
        if width < 1:
            raise BindkitError(f"the width must be 1 or more, not {width}")
        return replace(self, starts=self.summits - width // 2, ends=self.summits - width // 2 + width)

    def by_chrom(self) -> dict[str, np.ndarray]:
        """Each chromosome's row numbers, in order of start."""
        numbering: dict[str, int] = {}
        numbers = np.array([numbering.setdefault(chrom, len(numbering)) for chrom in self.chroms], np.int64)
        groups = np.split(np.lexsort((self.starts, numbers)), np.cumsum(np.bincount(numbers))[:-1])
        return dict(zip(numbering, groups, strict=False))

    def overlaps(self, others: "Regions") -> np.ndarray:
        """Whether each region shares a base with any of the others."""
        found, others = np.zeros(len(self), bool), others.merged()
        theirs = others.by_chrom()
        for chrom, rows in self.by_chrom().items():
            if chrom in theirs:
                started = np.searchsorted(others.starts[theirs[chrom]], self.ends[rows])
                found[rows] = started > np.searchsorted(others.ends[theirs[chrom]], self.starts[rows], "right")
        return found

    def merged(self, gap: int = 0) -> "Regions":
        """Sorted by chromosome name and start, with regions at most `gap` apart joined."""
        parts = [self.take(slice(0))]
        for chrom, rows in sorted(self.by_chrom().items()):
            starts, reach = self.starts[rows], np.maximum.accumulate(self.ends[rows])
            breaks = np.flatnonzero(starts[1:] > reach[:-1] + gap)
            firsts, lasts = np.append(0, breaks + 1), np.append(breaks, -1)
            parts.append(Regions.of([chrom] * len(firsts), starts[firsts], reach[lasts]))
        return Regions.concatenate(parts)
