"""INPUT cut into overlapping stretches of bounded size, so that a scan needs no whole chromosome."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bindkit.dna.sequences import Sequences
from bindkit.io.genome import Genome
from bindkit.io.inputs import (
    GenomeSource,
    Input,
    OpenInput,
    cut_rows,
    named_records,
    need_genome,
    open_input,
    placed_regions,
)
from bindkit.io.records import Records
from bindkit.io.regions import Regions


@dataclass(frozen=True)
class Stretch:
    """Sequence `i` starts at `origins[i]` on the contig `names[i]`.

    This stretch answers for the positions `own` of `sequences.codes`; the rest is margin.
    """

    names: list[str]
    origins: np.ndarray
    sequences: Sequences
    own: range


_Piece = tuple[Records, np.ndarray]


def _region_pieces(opened: OpenInput, genome: Genome, width: int | None, size: int) -> Iterator[_Piece]:
    """Regions sorted and merged, so that the sites come out sorted and once each."""
    clipped = (
        replace(part, ends=part.starts + lengths).take(lengths > 0)
        for part, lengths in placed_regions(opened, genome, width)
    )
    regions = Regions.concatenate(part.merged() for part in clipped).merged()
    counts = -(-(regions.ends - regions.starts) // size)
    parts = regions.take(np.repeat(np.arange(len(regions)), counts))
    places = np.arange(len(parts)) - np.repeat(np.cumsum(counts) - counts, counts)
    parts = replace(
        parts, starts=parts.starts + places * size, ends=np.minimum(parts.ends, parts.starts + (places + 1) * size)
    )
    # Every part but a region's last is `size` long, so a continuation always opens a new group.
    for rows in cut_rows(parts.ends - parts.starts, size, len(parts) + 1):
        group = parts.take(rows)
        yield Records(group.chroms.tolist(), genome.fetch(group), bool(places[rows.start])), group.starts


def _record_pieces(blocks: Iterable[Records], size: int) -> Iterator[_Piece]:
    for block in blocks:
        offsets, total = block.sequences.offsets, len(block.sequences.codes)
        first = 0
        for start in range(0, max(total, 1), size):
            end = min(start + size, total)
            last = len(block.names) if end == total else int(np.searchsorted(offsets, end))
            sequences = Sequences(block.sequences.codes[start:end], offsets[first : last + 1].clip(start, end) - start)
            continued = bool(offsets[first] < start or (block.continued and not first))
            yield Records(block.names[first:last], sequences, continued), np.zeros(last - first, np.int64)
            first = last - int(offsets[last] > end)


def _with_margins(pieces: Iterable[_Piece], margin: int) -> Iterator[Stretch]:
    """The end of each piece is held back and put before the next, since its record may go on there."""
    held = None
    for records, origins in pieces:
        names, sequences, start = records.names, records.sequences, 0
        if held:
            goes_on = int(records.continued)
            names, origins = held.names + names[goes_on:], np.append(held.origins, origins[goes_on:])
            offsets = np.append(0, sequences.offsets[goes_on:] + len(held.sequences.codes))
            sequences, start = (Sequences(np.append(held.sequences.codes, sequences.codes), offsets), held.own.start)
        last, total = int(sequences.offsets[-2]), len(sequences.codes)
        end = max(total - margin, last, start)
        yield Stretch(names, origins, sequences, range(start, end))
        kept = max(end - margin, last)
        tail = Sequences.from_matrix(sequences.codes[None, kept:])
        held = Stretch(names[-1:], origins[-1:] + kept - last, tail, range(end - kept, total - kept))
    if held:
        yield held


def read_stretches(source: Input, genome: GenomeSource, width: int | None, size: int, margin: int) -> Iterator[Stretch]:
    opened = open_input(source, prefer_regions=genome is not None)
    if opened.regions:
        return _with_margins(_region_pieces(opened, need_genome(genome, opened.source), width, size), margin)
    return _with_margins(_record_pieces(named_records(opened, width), size), margin)
