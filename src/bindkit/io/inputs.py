"""Whatever a user calls INPUT, as a stream of named sequences. Content decides the format."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from bindkit.dna.sequences import NotDnaError, Sequences
from bindkit.errors import BindkitError, input_error
from bindkit.io import files
from bindkit.io.bed import frame_regions, looks_like_regions, parse_regions
from bindkit.io.files import FilePath, number_lines, read_blocks
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.records import MAX_RECORD_BASES, RecordFormat, Records, parse_records, whole_records
from bindkit.io.regions import Regions
from bindkit.io.tables import HEADER_SEARCH_LINES, Table, find_header, is_frame, parse_table, read_table

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Input: TypeAlias = Union[FilePath, Iterable[str], Mapping[str, str], "pd.DataFrame"]
GenomeSource: TypeAlias = Genome | FilePath | None

SUMMIT_WIDTH = 150
BATCH_BASES = 1 << 20
BATCH_ROWS = 1 << 12
GATHERED_REGIONS = 200_000
_FETCH_BASES = 1 << 26


@dataclass(frozen=True)
class Batch:
    """Whole sequences in input order. Regions are clipped, so sequence `i` begins at `regions.starts[i]`."""

    names: list[str]
    sequences: Sequences
    regions: Regions | None = None

    def take(self, rows: slice) -> "Batch":
        if rows.indices(len(self.names))[:2] == (0, len(self.names)):
            return self
        regions = self.regions.take(rows) if self.regions else None
        return Batch(self.names[rows], self.sequences.take(rows), regions)


@dataclass(frozen=True)
class OpenInput:
    """Either `records` or `regions` is set, and can be read once."""

    source: object
    records: Iterator[Records] | None = None
    regions: Iterator[Regions] | None = None


def table_sequences(table: Table) -> Sequences:
    try:
        return Sequences.from_strings(table["sequence"])
    except NotDnaError as error:
        raise table.error(error.index, str(error)) from None


def _table_records(table: Table) -> Records:
    return Records(table["name" if "name" in table.columns else "id"], table_sequences(table))


def _is_file(source: object) -> bool:
    if isinstance(source, str):
        # os.path.exists, unlike Path.exists, allows for a string too long to be a file name.
        return os.path.exists(source) or not re.fullmatch(r"[A-Za-z\s]+", source)  # noqa: PTH110
    return isinstance(source, os.PathLike)


def open_input(source: Input, *, prefer_regions: bool = False, named: bool = True) -> OpenInput:
    """A string is a path if such a file exists or if it holds more than letters; else it is a sequence."""
    if _is_file(source):
        return _open_file(source, prefer_regions, named)  # type: ignore[arg-type]
    if is_frame(source):
        has_sequences = "sequence" in [str(title).strip().casefold() for title in source.columns]
        if (prefer_regions or not has_sequences) and (regions := frame_regions(source)):
            return OpenInput("DataFrame", regions=iter([regions]))
        return OpenInput("DataFrame", iter([_table_records(read_table(source, ["sequence"]))]))
    items = source.values() if isinstance(source, Mapping) else [source] if isinstance(source, str) else source
    strings = list(items)  # type: ignore[arg-type]
    if not strings or not all(isinstance(string, str) for string in strings):
        raise BindkitError("give a path, a DataFrame, or one or more sequences as strings")
    names = [str(name) for name in source] if isinstance(source, Mapping) else [""] * len(strings)
    try:
        return OpenInput("sequences", iter([Records(names, Sequences.from_strings(strings))]))
    except NotDnaError as error:
        what = f"{source[:60]!r} is no file, and" if isinstance(source, str) else f"sequence {error.index + 1}:"
        raise BindkitError(f"{what} {error}") from None


def _open_file(path: FilePath, prefer_regions: bool, named: bool) -> OpenInput:
    blocks = read_blocks(path)
    first = [next(blocks)]
    while sum(map(len, first)) < 1 << 16 and (block := next(blocks, b"")):
        first.append(block)
    blocks, start = chain(first, blocks), b"".join(first).lstrip()[: 1 << 16]
    kind: RecordFormat = "fasta" if start[:1] in b">;" and b">" in start else "plain"
    if start.startswith(b"@"):
        kind = "fastq"
    if start.startswith(b"##fileformat=VCF"):
        raise input_error(path, "this is a VCF; use `bindkit variants`, or give sequences or regions")
    if kind == "plain":
        head = list(islice(enumerate(start.decode(errors="replace").splitlines(), 1), HEADER_SEARCH_LINES))
        head = [row for row in head if row[1].strip()]
        has_sequences = find_header(head, ["sequence"])
        if (prefer_regions or not has_sequences) and looks_like_regions(head):
            return OpenInput(path, regions=parse_regions(blocks, path))
        if has_sequences:
            tables = parse_table(number_lines(blocks, path), path, ["sequence"], files.BLOCK_BYTES)
            return OpenInput(path, map(_table_records, tables))
    return OpenInput(path, parse_records(blocks, kind, path, named=named))


def cut_rows(lengths: np.ndarray, most_bases: int, most_rows: int) -> list[slice]:
    """Consecutive rows in groups of about `most_bases`."""
    is_first = np.diff((np.cumsum(lengths) - lengths) // most_bases, prepend=-1) > 0
    is_first[::most_rows] = True
    return [slice(*pair) for pair in pairwise([*np.flatnonzero(is_first).tolist(), len(lengths)])]


def need_genome(genome: GenomeSource, source: object) -> Genome:
    if genome is None:
        raise input_error(source, "these are regions, so their genome is needed; give --genome")
    return Genome.of(genome)


def _gathered(parts: Iterable[Regions]) -> Iterator[Regions]:
    """Many at a time: unsorted regions then share their reads of the genome, and a wrong build shows at once."""
    held: list[Regions] = []
    for part in parts:
        held.append(part)
        if sum(map(len, held)) >= GATHERED_REGIONS:
            yield Regions.concatenate(held)
            held = []
    if held:
        yield Regions.concatenate(held)


def placed_regions(opened: OpenInput, genome: Genome, width: int | None) -> Iterator[tuple[Regions, np.ndarray]]:
    """Regions checked against the genome, recentred and clipped, with how many bases each really has."""
    check = BuildCheck(genome, opened.source)
    for regions in _gathered(opened.regions or ()):
        if width is None and not check.seen and (regions.ends - regions.starts == 1).all():
            width = SUMMIT_WIDTH
            log.warning("%s holds one-base summits: widened to %d bp (see --width)", opened.source, width)
        contig_lengths = check.add(regions)
        unnamed = np.flatnonzero((regions.names == "") | (regions.names == "."))
        places = zip(*(x[unnamed].tolist() for x in (regions.chroms, regions.starts, regions.ends)), strict=True)
        regions.names[unnamed] = [f"{chrom}:{start}-{end}" for chrom, start, end in places]
        if width is not None:
            regions = regions.recentred(width)
        regions = replace(regions, starts=np.maximum(regions.starts, 0))
        yield regions, np.maximum(np.minimum(regions.ends, contig_lengths) - regions.starts, 0)
    check.warn()


def _region_batches(opened: OpenInput, genome: Genome, width: int | None) -> Iterator[Batch]:
    for regions, lengths in placed_regions(opened, genome, width):
        if lengths.max() > MAX_RECORD_BASES:
            raise input_error(opened.source, f"a region is over {MAX_RECORD_BASES:,} bases; use `scan`")
        for rows in cut_rows(lengths, _FETCH_BASES, len(lengths)):
            part = regions.take(rows)
            sequences = genome.fetch(replace(part, ends=part.starts + lengths[rows]))
            yield Batch(part.names.tolist(), sequences, part)


def named_records(opened: OpenInput, width: int | None) -> Iterator[Records]:
    """Records that have no name are called `seq1`, `seq2`, ... by their place in the input."""
    if width is not None:
        raise input_error(opened.source, "--width recentres regions, but these are sequences; leave it out")
    count = 0
    for records in opened.records or ():
        count -= records.continued
        names = [name or f"seq{number}" for number, name in enumerate(records.names, count + 1)]
        count += len(names)
        yield replace(records, names=names)
    if not count:
        raise input_error(opened.source, "no sequences were found")


def read_batches(source: Input, genome: GenomeSource = None, width: int | None = None) -> Iterator[Batch]:
    """Every input row, in order, in batches of a size that suits one thread."""
    opened = open_input(source, prefer_regions=genome is not None)
    if opened.regions:
        batches = _region_batches(opened, need_genome(genome, opened.source), width)
    else:
        records = whole_records(named_records(opened, width), opened.source)
        batches = (Batch(whole.names, whole.sequences) for whole in records)
    for batch in batches:
        for rows in cut_rows(batch.sequences.lengths, BATCH_BASES, BATCH_ROWS):
            yield batch.take(rows)
