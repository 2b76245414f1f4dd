"""Labelled sites: from a fixed table, or built from the TF's peaks."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from bindkit.celltype.sheet import Sheet
from bindkit.errors import BindkitError, input_error
from bindkit.io.bed import read_regions, table_regions
from bindkit.io.files import FilePath
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions
from bindkit.io.tables import TableSource, read_table

SITE_BASES = 101
SPLITS = ("train", "valid", "test")
BLOCK_BASES = 500_000
MAX_SITES = 5_000_000
_MOST_OTHER_TFS = 32
_CLEARANCE = 200  # An unbound site keeps this far from every peak of the TF.
_SPLIT_NAMES = {"train": 0, "training": 0, "valid": 1, "validation": 1, "val": 1, "dev": 1, "test": 2, "testing": 2}
_LABELS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1, "": -1, "na": -1, "nan": -1}
_NOT_CELLS = ("chrom", "start", "end", "split", "name", "id", "strand")


@dataclass(frozen=True)
class Sites:
    """`labels` is (sites, cells): 1 bound, 0 unbound, -1 unknown. `splits` index `SPLITS`."""

    regions: Regions
    cells: list[str]
    labels: np.ndarray
    splits: np.ndarray

    def take(self, rows: np.ndarray) -> "Sites":
        return Sites(self.regions.take(rows), self.cells, self.labels[rows], self.splits[rows])

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == SPLITS.index(split))


def assign_splits(regions: Regions, by: str, seed: int) -> np.ndarray:
    """About 60/20/20 of the sites, in whole 500-kb blocks or whole chromosomes."""
    span = max(int(regions.summits.max()), 1)
    # A small genome gets smaller blocks, though never so small that neighbours share their marks.
    size = min(BLOCK_BASES, max(span // 25, 20_000)) if by == "block" else span + 1
    keys = [
        f"{seed} {chrom} {block}"
        for chrom, block in zip(regions.chroms, (regions.summits // size).tolist(), strict=True)
    ]
    names, units, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(names) < len(SPLITS):
        raise BindkitError(f"splitting by {by} needs sites in at least three; these are in {len(names)}")
    order, splits, filled = (
        np.argsort([zlib.crc32(name.encode()) for name in names]),
        np.empty(len(names), int),
        np.zeros(3),
    )
    for unit in order:
        splits[unit] = np.argmin(filled / [0.6, 0.2, 0.2])
        filled[splits[unit]] += sizes[unit]
    return splits[units]


def read_sites(source: TableSource, genome: Genome, split_by: str, seed: int) -> Sites:
    """From `chrom start end`, perhaps `split`, and a 0/1 column per cell."""
    table = read_table(source, ["chrom", "start", "end"])
    regions, cells = table_regions(table), [title for title in table.titles if title.casefold() not in _NOT_CELLS]
    if not cells:
        raise input_error(table.source, "the table needs a column of 0 and 1 for each cell")

    def coded(column: str, codes: dict[str, int], wanted: str) -> list[int]:
        values = [codes.get(cell.casefold()) for cell in table[column]]
        if None in values:
            raise table.error(row := values.index(None), f"`{column}` must be {wanted}, not {table[column][row]!r}")
        return values  # type: ignore[return-value]

    labels = np.array([coded(cell, _LABELS, "0, 1 or NA") for cell in cells], np.int8).T
    has_splits = "split" in table.columns
    splits = (
        coded("split", _SPLIT_NAMES, "train, valid or test") if has_splits else assign_splits(regions, split_by, seed)
    )
    check = BuildCheck(genome, table.source)
    is_placed = regions.starts < check.add(regions)
    check.warn()
    return Sites(regions, cells, labels, np.array(splits)).take(is_placed)


def _read_peaks(paths: list, genome: Genome) -> Regions:
    def placed(path: FilePath) -> Regions:
        peaks = read_regions(path)
        return genome.renamed(peaks.take(peaks.summits < BuildCheck(genome, path).add(peaks)))

    return Regions.concatenate(map(placed, paths))


def _merge_summits(peaks: Regions) -> Regions:
    """One site for each run of summits within half a site of the next; long runs are cut every site's length."""
    parts = [peaks.take(slice(0))]
    for chrom, rows in sorted(peaks.by_chrom().items()):
        summits = np.sort(peaks.summits[rows])
        opens_run = np.diff(summits, prepend=summits[0] - SITE_BASES) > SITE_BASES // 2
        pieces = (summits - summits[opens_run][np.cumsum(opens_run) - 1]) // SITE_BASES
        groups = np.cumsum(opens_run | (np.diff(pieces, prepend=0) > 0)) - 1
        centres = np.rint(np.bincount(groups, summits) / np.bincount(groups)).astype(np.int64)
        parts.append(Regions.of([chrom] * len(centres), centres, centres + 1))
    return Regions.concatenate(parts).recentred(SITE_BASES)


def _unbound(
    sheet: Sheet, tf: str, bound: Regions, peaks: Regions, genome: Genome, rng: np.random.Generator
) -> Regions:
    """As many as are bound, and hard: other TFs' sites, then places near bound sites, which share their marks."""
    cells, targets = sheet.names("peaks")
    others = [
        path
        for target in targets
        if target.casefold() != tf.casefold()
        for cell in cells
        for path in sheet.paths("peaks", cell, target)
    ]
    near = bound.take(rng.integers(len(bound), size=6 * len(bound)))
    distances = np.exp(rng.uniform(np.log(400), np.log(20_000), len(near))).astype(np.int64) * rng.choice(
        [-1, 1], len(near)
    )
    near = replace(near, summits=near.summits + distances)
    pools = [_read_peaks(others, genome)] if others else []
    avoided = replace(peaks, starts=peaks.starts - _CLEARANCE, ends=peaks.ends + _CLEARANCE)
    chosen = [bound.take(slice(0))]
    for pool in map(_merge_summits, [*pools, near]):
        is_inside = (pool.starts >= 0) & (pool.ends <= genome.lengths_of(pool.chroms))
        usable = np.flatnonzero(is_inside & ~pool.overlaps(Regions.concatenate([avoided, *chosen])))
        chosen.append(pool.take(rng.permutation(usable)[: len(bound) - sum(map(len, chosen))]))
    return Regions.concatenate(chosen)


def _is_bound(sites: Regions, peaks: Regions) -> np.ndarray:
    """A summit lies within the site, or a peak over its centre."""
    return sites.overlaps(peaks.recentred(1)) | sites.recentred(1).overlaps(peaks)


def other_tf_labels(sheet: Sheet, tf: str, sites: Regions, cells: list[str], genome: Genome) -> np.ndarray:
    """Which of the sheet's other TFs bind each site: (sites, cells, TFs), -1 where a cell lacks the TF."""
    others = [target for target in sheet.names("peaks")[1] if target.casefold() != tf.casefold()][:_MOST_OTHER_TFS]
    labels, sites = np.full((len(sites), len(cells), len(others)), -1, np.int8), genome.renamed(sites)
    for (cell, other), _ in np.ndenumerate(labels[0]):
        if paths := sheet.paths("peaks", cells[cell], others[other]):
            labels[:, cell, other] = _is_bound(sites, _read_peaks(paths, genome))
    return labels


def build_sites(sheet: Sheet, tf: str, genome: Genome, split_by: str, seed: int) -> Sites:
    by_cell = {cell: _read_peaks(paths, genome) for cell, paths in sheet.peaks(tf).items()}
    peaks = Regions.concatenate(by_cell.values())
    bound = _merge_summits(peaks)
    regions = Regions.concatenate([bound, _unbound(sheet, tf, bound, peaks, genome, np.random.default_rng(seed))])
    regions = regions.take(np.concatenate(list(regions.by_chrom().values())))
    labels = np.array([_is_bound(regions, own) for own in by_cell.values()], np.int8).T
    return Sites(regions, list(by_cell), labels, assign_splits(regions, split_by, seed))
