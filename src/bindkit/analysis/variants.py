"""What does this allele change?"""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from bindkit.analysis.haplotypes import OK, HaplotypeReader, Haplotypes, splice
from bindkit.analysis.query import Query, check_p_value, coded
from bindkit.dna.random import random_dna
from bindkit.dna.sequences import Sequences
from bindkit.io import vcf
from bindkit.io.files import FilePath, open_output
from bindkit.io.genome import Genome
from bindkit.io.tables import TableSource, is_frame
from bindkit.io.writers import significant
from bindkit.jit import compiled
from bindkit.space.background import sample_genome
from bindkit.space.context import GC_PERCENTS

log = logging.getLogger(__name__)

EFFECTS = ["none", "loss", "gain", "kept"]
_RANDOM_CHANGES = 10_000
_SAMPLE_BASES, _SAMPLE_TILE = 1_000_000, 2000
# A change's kind is the size class of what it removes and of what it puts there.
_CLASS_TOPS = np.array([0, 1, 2, 4, 8, 20, 100])
_CLASS_SIZES = np.array([0, 1, 2, 3, 6, 13, 45, 300])
_drawing = threading.Lock()


class _ChangeNull:
    """How far each TF's score moves when the genome is changed at random. Kinds are drawn as they are met."""

    def __init__(self, query: Query, genome: Genome, seed: int) -> None:
        self.scorer, self.seed, rng = query.scorer, seed, np.random.default_rng(seed)
        self.codes = sample_genome(genome, _SAMPLE_BASES, rng, _SAMPLE_TILE)
        if len(self.codes) < _SAMPLE_BASES // 100:
            self.codes = random_dna(rng, 1, _SAMPLE_BASES, 0.5)[0]
        self._sizes: dict[int, np.ndarray] = {}

    def _sorted_sizes(self, kind: int) -> np.ndarray:
        """Each TF's absolute changes, shape (TFs, changes)."""
        rng, reach = (np.random.default_rng([self.seed, kind]), np.full(_RANDOM_CHANGES, self.scorer.window - 1))
        removed, inserted = _CLASS_SIZES[list(divmod(kind, len(_CLASS_SIZES)))]
        starts = rng.integers(reach, len(self.codes) - reach - _CLASS_SIZES[-1])
        alleles = self.codes[rng.permutation(starts)[:, None] + np.arange(inserted)]
        if removed and inserted:  # A replacement differs at both its ends.
            for place in (0, -1):
                replaced = self.codes[starts + place % removed]
                alleles[:, place] = (replaced + rng.integers(1, 4, len(starts))) % 4
        ref, alt = splice(self.codes, starts, 0 * starts + removed, Sequences.from_matrix(alleles), reach, reach)
        return np.sort(np.ascontiguousarray(np.abs(self.scorer.best(alt)[0] - self.scorer.best(ref)[0]).T))

    def p_values(self, removed: np.ndarray, inserted: np.ndarray, labels: np.ndarray, deltas: np.ndarray) -> np.ndarray:
        kinds = np.searchsorted(_CLASS_TOPS, removed) * len(_CLASS_SIZES) + np.searchsorted(_CLASS_TOPS, inserted)
        smaller = np.zeros(len(kinds), np.int64)
        for kind in np.unique(kinds).tolist():
            with _drawing:
                if kind not in self._sizes:
                    self._sizes[kind] = self._sorted_sizes(kind)
            rows = np.flatnonzero(kinds == kind)
            smaller[rows] = _count_smaller(self._sizes[kind], labels[rows], np.abs(deltas[rows]))
        return (_RANDOM_CHANGES - smaller + 1) / (_RANDOM_CHANGES + 1)


@compiled
def _count_smaller(sorted_sizes: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    counts = np.empty(len(labels), np.int64)
    for row in range(len(labels)):
        counts[row] = np.searchsorted(sorted_sizes[labels[row]], sizes[row])
    return counts


class _Effects:
    def __init__(self, query: Query, genome: Genome, p_value: float, every_tf: bool, seed: int) -> None:
        self.query, self.every_tf, self.null = query, every_tf, _ChangeNull(query, genome, seed)
        self.cuts = np.floor(query.window_null.cuts(p_value, GC_PERCENTS)).clip(0, 32767).astype(np.int16)

    def __call__(self, task: tuple[vcf.Variants, np.ndarray, Haplotypes]) -> tuple[vcf.Variants, np.ndarray, pa.Table]:
        """The table, and which of the variants each of its rows is about."""
        (variants, statuses, haplotypes), scorer = task, self.query.scorer
        (ref, ref_known), (alt, alt_known) = scorer.best(haplotypes.ref), scorer.best(haplotypes.alt)
        scored, is_scorable = np.flatnonzero(statuses == OK), (ref_known > 0) & (alt_known > 0)
        statuses[scored[~is_scorable]] = "unscorable"
        cuts = self.cuts[np.rint(100 * haplotypes.gc).astype(int)]
        in_ref, in_alt = ref > cuts, alt > cuts
        changes, labels = np.nonzero(((in_ref != in_alt) | self.every_tf) & is_scorable[:, None])
        ref, alt, effects = (
            ref[changes, labels],
            alt[changes, labels],
            in_ref[changes, labels] + 2 * in_alt[changes, labels],
        )
        p_values = self.null.p_values(haplotypes.removed[changes], haplotypes.inserted[changes], labels, alt - ref)

        # An allele with nothing to report keeps one row; the others' rows run from the least likely change.
        rows = np.append(scored[changes], np.setdiff1d(np.arange(len(statuses)), scored[changes]))
        padding = (0, len(rows) - len(labels))
        order = np.lexsort((np.pad(p_values * (not self.every_tf), padding), rows))
        rows, is_blank = rows[order], order >= len(labels)
        ref, alt, labels, effects, p_values = (np.pad(x, padding)[order] for x in (ref, alt, labels, effects, p_values))

        def repeated(cells: list[str] | np.ndarray) -> pa.Array:
            return pa.array(cells, pa.string()).take(rows)

        table = {
            "chrom": repeated(variants.chroms),
            "pos": variants.positions[rows],
            "id": repeated(variants.ids),
            "ref": repeated(variants.refs),
            "alt": repeated(variants.alts),
            "tf": coded(labels, self.query.tfs, is_blank),
            "ref_score": pa.array(scorer.to_scores(ref, labels), mask=is_blank),
            "alt_score": pa.array(scorer.to_scores(alt, labels), mask=is_blank),
            "delta": pa.array(scorer.to_scores(alt - ref, labels), mask=is_blank),
            "p_value": pa.array(significant(p_values, 3), mask=is_blank),
            "status": repeated(statuses),
            "effect": coded(effects, EFFECTS, statuses[rows] != OK),
            "family": coded(labels, self.query.families, is_blank),
        }
        return variants, rows, pa.table(table)


def _notes(rows: np.ndarray, table: pa.Table) -> Iterator[tuple[int, tuple[str, ...]]]:
    facts = (table[name].cast(pa.string()).to_pylist() for name in ("tf", "effect", "delta", "p_value"))
    return (note for note in zip(rows.tolist(), zip(*facts, strict=True), strict=True) if note[1][0] is not None)


def variant_effects(
    query: Query,
    source: TableSource,
    genome: Genome,
    p_value: float,
    every_tf: bool,
    annotated: FilePath | None,
    seed: int,
) -> Iterator[pa.Table]:
    check_p_value(p_value, highest=0.05)
    header, batches = vcf.read_vcf(source)
    reader = HaplotypeReader(genome, "DataFrame" if is_frame(source) else source, query.model.window)
    effects = _Effects(query, genome, p_value, every_tf, seed)
    tasks = ((variants, *reader.read(variants)) for variants in batches)
    with ExitStack() as stack:
        if stream := annotated and stack.enter_context(open_output(annotated, blocked=True)):
            vcf.write_header(stream, header)
        for variants, rows, table in query.map(effects, tasks):
            if stream:
                vcf.write_annotated(stream, variants, _notes(rows, table))
            yield table
    reader.check.warn()
    if reader.mismatched:
        log.warning(
            "%s: REF differs from the genome in %d alleles, which have no result", reader.source, reader.mismatched
        )
