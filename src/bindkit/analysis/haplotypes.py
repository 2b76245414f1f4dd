"""The DNA around a variant, with each of its two alleles."""

from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from bindkit.dna.sequences import Sequences
from bindkit.errors import input_error
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions
from bindkit.io.vcf import Variants, is_bases
from bindkit.space.context import FLANK

OK = "ok"
MAX_ALLELE_BASES = 100_000
_MAX_SHARE_MISMATCHED, _MIN_COUNT_MISMATCHED = 0.25, 10
_NOT_BASES = {"*": "spanning_deletion", ".": "no_alt", "": "no_alt"}


@dataclass(frozen=True)
class Haplotypes:
    """`ref[i]` and `alt[i]` hold just the windows that touch change `i`. `gc` is that of its surroundings."""

    ref: Sequences
    alt: Sequences
    removed: np.ndarray
    inserted: np.ndarray
    gc: np.ndarray


def splice(
    codes: np.ndarray,
    starts: np.ndarray,
    removed: np.ndarray,
    alleles: Sequences,
    before: np.ndarray,
    after: np.ndarray,
) -> tuple[Sequences, Sequences]:
    """`removed[i]` bases at `starts[i]`, and `alleles[i]` in their place, between `before` and `after` bases."""
    ref = Sequences.from_spans(codes, starts - before, before + removed + after)
    part_starts = np.column_stack([starts - before, len(codes) + alleles.offsets[:-1], starts + removed])
    part_lengths = np.column_stack([before, alleles.lengths, after])
    parts = Sequences.from_spans(np.append(codes, alleles.codes), part_starts.ravel(), part_lengths.ravel())
    return ref, Sequences(parts.codes, parts.offsets[::3].copy())


def _shared_ends(ref: str, alt: str) -> tuple[int, int]:
    """VCF pads indels, and a multi-allelic record pads all its alleles. Padding is no change."""
    if len(ref) == len(alt) == 1:
        return 0, 0
    suffix = len(commonprefix([ref[:0:-1], alt[:0:-1]]))
    prefix = len(commonprefix([ref[: len(ref) - suffix], alt[: len(alt) - suffix]]))
    return prefix, len(commonprefix([ref[prefix:][::-1], alt[prefix:][::-1]]))


def _allele_status(ref: str, alt: str) -> str:
    if not is_bases(alt):
        return _NOT_BASES.get(alt, "symbolic_allele")
    return "too_long" if max(len(ref), len(alt)) > MAX_ALLELE_BASES else OK


class HaplotypeReader:
    """Builds haplotypes, and watches for signs that the VCF is of another genome build."""

    def __init__(self, genome: Genome, source: object, window: int) -> None:
        self.genome, self.source, self.reach = genome, source, window - 1
        self.check = BuildCheck(genome, source)
        self.compared = self.mismatched = 0

    def _count_mismatches(self, variants: Variants, rows: np.ndarray, found: Sequences, differs: np.ndarray) -> None:
        self.compared, self.mismatched = self.compared + len(rows), self.mismatched + int(differs.sum())
        many = min(max(_MAX_SHARE_MISMATCHED * self.compared, _MIN_COUNT_MISMATCHED), max(self.compared // 2 + 1, 3))
        if differs.any() and self.mismatched >= many:
            row, genomic = rows[differs.argmax()], found.take(differs).take(slice(1)).strings()[0]
            raise input_error(
                self.source,
                f"REF differs from the genome in {self.mismatched:,} of {self.compared:,} alleles, probably another "
                f"build: {variants.chroms[row]}:{variants.positions[row]} is {variants.refs[row][:20]} here and "
                f"{genomic[:20]} in {self.genome.path}",
            )

    def read(self, variants: Variants) -> tuple[np.ndarray, Haplotypes]:
        """Every row's status, and the haplotypes of the rows that are `ok`."""
        statuses = np.array(list(map(_allele_status, variants.refs, variants.alts)), object)
        starts, lengths = variants.positions - 1, np.array(list(map(len, variants.refs)), np.int64)
        places = Regions.of(variants.chroms, starts, starts + lengths)
        contig_lengths = self.check.add(places) if len(places) else lengths
        statuses[(starts < 0) | (places.ends > contig_lengths)] = "outside_contig"
        statuses[contig_lengths == 0] = "unknown_contig"

        rows = np.flatnonzero(statuses == OK)
        around = self.genome.fetch(Regions.of(places.chroms[rows], starts[rows] - FLANK, places.ends[rows] + FLANK))
        found = Sequences.from_spans(around.codes, around.offsets[:-1] + FLANK, lengths[rows])
        stated = Sequences.from_strings(variants.refs[row] for row in rows)
        differs = np.diff(np.append(0, np.cumsum(found.codes != stated.codes))[found.offsets]) > 0
        self._count_mismatches(variants, rows, found, differs)
        statuses[rows[differs]] = "ref_mismatch"

        rows, around = rows[~differs], around.take(~differs)
        pairs = [(variants.refs[row].upper(), variants.alts[row].upper()) for row in rows]
        prefixes, suffixes = np.array([_shared_ends(*pair) for pair in pairs], np.int64).reshape(-1, 2).T
        padded = Sequences.from_strings(alt for _, alt in pairs)
        alleles = Sequences.from_spans(
            padded.codes, padded.offsets[:-1] + prefixes, padded.lengths - prefixes - suffixes
        )
        removed = lengths[rows] - prefixes - suffixes
        before = np.minimum(starts[rows] + prefixes, self.reach)
        after = np.minimum(contig_lengths[rows] - places.ends[rows] + suffixes, self.reach)
        ref, alt = splice(around.codes, around.offsets[:-1] + FLANK + prefixes, removed, alleles, before, after)
        return statuses, Haplotypes(ref, alt, removed, alleles.lengths, around.gc_content())
