"""Random access to a genome: FASTA in any compression, with or without an index, or 2bit."""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences, copy_spans, encode, offsets_of
from bindkit.errors import BindkitError, input_error
from bindkit.io.files import FilePath, first_bytes, read_blocks
from bindkit.io.records import parse_records
from bindkit.io.regions import Regions

log = logging.getLogger(__name__)

Reader = Callable[[str, int, int], np.ndarray]

# Regions this close are read in one request, so that a compressed block is inflated only once.
_SPAN_GAP = 1 << 15
_SPAN_BASES = 1 << 23
_MAX_SHARE_PAST_ENDS = 0.01
_MIN_COUNT_PAST_ENDS = 5


def contig_key(name: str) -> str:
    """The same for `chr20` and `20`, and for `chrM` and `MT`."""
    key = name.casefold().removeprefix("chr")
    return "m" if key == "mt" else key


def _quote(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")


class Genome:
    """An open genome. Read it from one thread at a time."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.lengths, self._read = _open_2bit(path) or _open_indexed(path) or _unpack(path)
        self._by_key = {contig_key(name): name for name in reversed(self.lengths)}

    @classmethod
    def of(cls, genome: "Genome | FilePath") -> "Genome":
        return genome if isinstance(genome, Genome) else cls(genome)

    def resolve(self, chrom: str) -> str | None:
        """The genome's own name for a contig, if it has the contig."""
        return chrom if chrom in self.lengths else self._by_key.get(contig_key(chrom))

    def length(self, chrom: str) -> int:
        """0 for a contig that the genome lacks."""
        return self.lengths.get(self.resolve(chrom) or "", 0)

    def lengths_of(self, chroms: np.ndarray) -> np.ndarray:
        lengths = {chrom: self.length(chrom) for chrom in set(chroms)}
        return np.array([lengths[chrom] for chrom in chroms], np.int64)

    def renamed(self, regions: Regions) -> Regions:
        """With the genome's own names for the contigs that it has."""
        names = {chrom: self.resolve(chrom) or chrom for chrom in set(regions.chroms)}
        return replace(regions, chroms=np.array([names[chrom] for chrom in regions.chroms], object))

    def read(self, chrom: str, start: int, end: int) -> np.ndarray:
        """Base codes. Whatever lies outside the contig is unknown."""
        codes = np.full(end - start, UNKNOWN, np.uint8)
        low, high = max(start, 0), min(end, self.length(chrom))
        if low < high:
            codes[low - start : high - start] = self._read(self.resolve(chrom) or "", int(low), int(high))
        return codes

    def fetch(self, regions: Regions) -> Sequences:
        """Each region's bases, in the regions' order, padded as `read` pads."""
        lengths = regions.ends - regions.starts
        fetched = Sequences(np.empty(lengths.sum(), np.uint8), offsets_of(lengths))
        for chrom, rows in regions.by_chrom().items():
            starts, reach = regions.starts[rows], np.maximum.accumulate(regions.ends[rows])
            is_break = (starts[1:] > reach[:-1] + _SPAN_GAP) | (np.diff(starts // _SPAN_BASES) > 0)
            for span in np.split(rows, np.flatnonzero(is_break) + 1):
                start = regions.starts[span[0]]
                codes = self.read(chrom, start, regions.ends[span].max())
                copy_spans(codes, regions.starts[span] - start, lengths[span], fetched.codes, fetched.offsets[span])
        return fetched


@dataclass
class BuildCheck:
    """Watches regions go by for signs that they belong to another genome build."""

    genome: Genome
    source: object
    seen: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    past_ends: int = 0

    def add(self, regions: Regions) -> np.ndarray:
        """Each region's contig length (0 if absent). Raises once the build is plainly wrong."""
        lengths = self.genome.lengths_of(regions.chroms)
        past = np.flatnonzero((lengths > 0) & (regions.starts >= lengths))
        self.seen += len(regions)
        self.missing.update(regions.chroms[lengths == 0])
        self.past_ends += len(past)
        placed = self.seen - self.missing.total()
        if not placed:
            theirs = f"it has {_quote(self.missing)}; {self.genome.path} has {_quote(self.genome.lengths)}"
            raise input_error(self.source, f"no contig is in the genome, probably another build: {theirs}")
        many = min(max(_MAX_SHARE_PAST_ENDS * placed, _MIN_COUNT_PAST_ENDS), placed // 2 + 1)
        if len(past) and self.past_ends >= many:
            row = past[0]
            raise input_error(
                self.source,
                f"{self.past_ends:,} of {placed:,} rows lie past a chromosome's end, probably another build: "
                f"one is at {regions.chroms[row]}:{regions.starts[row]:,}, but that contig has "
                f"{lengths[row]:,} bases in {self.genome.path}",
            )
        return lengths

    def warn(self) -> None:
        if self.missing:
            message = "%s: %d of %d rows are on contigs that the genome lacks (%s) and have no result"
            log.warning(message, self.source, self.missing.total(), self.seen, _quote(self.missing))
        if self.past_ends:
            log.warning("%s: %d rows lie past a chromosome's end and have no result", self.source, self.past_ends)


def _open_2bit(path: FilePath) -> tuple[dict[str, int], Reader] | None:
    if not first_bytes(path).startswith(b"\x43\x27\x41\x1a"):
        return None
    import py2bit

    try:
        twobit = py2bit.open(os.fspath(path))
    except RuntimeError as error:
        raise input_error(path, "the 2bit file is damaged; get it again") from error
    return twobit.chroms(), lambda chrom, start, end: encode(twobit.sequence(chrom, start, end))


def _open_indexed(path: FilePath) -> tuple[dict[str, int], Reader] | None:
    """Plain or bgzip FASTA with indexes that are no older than it."""
    start = first_bytes(path)
    suffixes = [".fai"] if start.startswith(b">") else [".fai", ".gzi"] if start[12:14] == b"BC" else []
    indexes = [Path(f"{path}{suffix}") for suffix in suffixes]
    if not indexes or not all(i.is_file() and i.stat().st_mtime >= Path(path).stat().st_mtime for i in indexes):
        return None
    import pysam

    stale = f"{path} is damaged or does not match {indexes[0]}; delete the index, or get both files again"
    try:
        fasta = pysam.FastaFile(os.fspath(path))
    except (OSError, ValueError) as error:
        raise BindkitError(stale) from error

    def read(chrom: str, start: int, end: int) -> np.ndarray:
        try:
            codes = encode(fasta.fetch(chrom, start, end))
        except (OSError, ValueError) as error:
            raise BindkitError(f"{stale} ({error})") from error
        if len(codes) != end - start:
            raise BindkitError(stale)
        return codes

    return dict(zip(fasta.references, fasta.lengths, strict=True)), read


def _unpack(path: FilePath) -> tuple[dict[str, int], Reader]:
    """Any other FASTA is read once into a temporary file, a byte a base."""
    blocks = read_blocks(path)
    first = next(blocks)
    if not first.lstrip().startswith(b">"):
        raise input_error(path, "a genome must be FASTA or 2bit")
    unpacked = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the reader does
    starts: dict[str, int] = {}
    for records in parse_records(chain([first], blocks), "fasta", path):
        for row in range(records.continued, len(records.names)):
            if records.names[row] in starts:
                raise input_error(path, f"two records are named {records.names[row]!r}; rename one")
            starts[records.names[row]] = unpacked.tell() + int(records.sequences.offsets[row])
        unpacked.write(records.sequences.codes.data)
    unpacked.flush()
    lengths = np.diff([*starts.values(), unpacked.tell()]).tolist()

    def read(chrom: str, start: int, end: int) -> np.ndarray:
        return np.frombuffer(os.pread(unpacked.fileno(), end - start, starts[chrom] + start), np.uint8)

    return dict(zip(starts, lengths, strict=True)), read
