"""Signal tracks as means over 25-bp bins: bigWig, bedGraph, or peaks with a signal column."""

import logging
from collections.abc import Iterator

import numpy as np

from bindkit.errors import BindkitError, input_error
from bindkit.io.bed import parse_regions
from bindkit.io.files import FilePath, first_bytes, read_blocks
from bindkit.io.genome import BuildCheck, Genome, contig_key
from bindkit.jit import compiled
from bindkit.parallel import slices

log = logging.getLogger(__name__)

BIN_BASES = 25
_BINS_PER_READ = 400_000
_BIGWIG_MAGIC = b"\x26\xfc\x8f\x88"


def _bin_count(genome: Genome, contig: str) -> int:
    return -(-genome.length(contig) // BIN_BASES)


def _bigwig_bins(path: FilePath, genome: Genome) -> Iterator[tuple[str, np.ndarray]]:
    import pybigtools

    try:
        # As a stream, since given a name pybigtools would go by its extension.
        with open(path, "rb") as stream, pybigtools.open(stream) as bigwig:  # noqa: PTH123
            shared = {name: length for name, length in bigwig.chroms().items() if genome.resolve(name)}
            if not shared:
                sides = f"it has {next(iter(bigwig.chroms()))}; {genome.path} has {next(iter(genome.lengths))}"
                raise input_error(path, f"no contig is in the genome, probably another build: {sides}")
            for name, length in shared.items():
                if length != genome.length(name) and contig_key(name) != "m":  # hg19 and GRCh37 differ in that alone.
                    sides = f"{name} has {length:,} bases here and {genome.length(name):,} in {genome.path}"
                    raise input_error(path, f"probably another build: {sides}")
            for name in shared:
                bins = np.empty(_bin_count(genome, name), np.float32)
                for part in slices(len(bins), _BINS_PER_READ):
                    span = part.start * BIN_BASES, part.stop * BIN_BASES
                    bins[part] = bigwig.values(
                        name, *span, part.stop - part.start, exact=True, uncovered=0, oob=0, fillna=0
                    )
                yield genome.resolve(name) or name, bins
    except (BindkitError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in pybigtools is no Exception.
        raise input_error(path, f"the bigWig is damaged ({error}); get it again") from error


@compiled
def _paint(bins: np.ndarray, starts: np.ndarray, ends: np.ndarray, values: np.ndarray) -> None:
    """Intervals in order of start. Where they overlap, as a peak's several summits do, the first one counts."""
    reached = 0
    for index in range(len(starts)):
        start, end = max(starts[index], reached), min(ends[index], len(bins) * BIN_BASES)
        for place in range(start // BIN_BASES, (end - 1) // BIN_BASES + 1 if start < end else 0):
            bins[place] += values[index] * (
                (min(end, (place + 1) * BIN_BASES) - max(start, place * BIN_BASES)) / BIN_BASES
            )
        reached = max(reached, end)


def _interval_bins(path: FilePath, genome: Genome) -> Iterator[tuple[str, np.ndarray]]:
    check, by_contig, has_signal = BuildCheck(genome, path), dict[str, np.ndarray](), False
    unreadable = 0
    for regions in parse_regions(read_blocks(path), path):
        regions = genome.renamed(regions.take(check.add(regions) > 0))
        # Peak callers that have no signal write nothing, 0 or -1 throughout; their peaks count as 1.
        if not has_signal and (has_signal := bool((regions.signals > 0).any())):
            for bins in by_contig.values():  # The rows so far were real zeros.
                bins[:] = 0
        unreadable += int(np.isnan(regions.signals).sum())
        values = np.nan_to_num(regions.signals) if has_signal else np.ones(len(regions))
        for contig, rows in regions.by_chrom().items():
            bins = by_contig.setdefault(contig, np.zeros(_bin_count(genome, contig), np.float32))
            _paint(bins, regions.starts[rows], regions.ends[rows], values[rows])
    if has_signal and unreadable:
        log.warning("%s: %d rows have no number as their signal, and count as 0", path, unreadable)
    return iter(by_contig.items())


def read_bins(path: FilePath, genome: Genome) -> Iterator[tuple[str, np.ndarray]]:
    """Each covered contig, by the genome's name for it, with its bins. Uncovered bases count as 0."""
    return _bigwig_bins(path, genome) if first_bytes(path).startswith(_BIGWIG_MAGIC) else _interval_bins(path, genome)
