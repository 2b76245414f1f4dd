"""A sheet of experiments to one table of probes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pandas as pd

from bindkit.assays.chip import process_chip, read_summits
from bindkit.assays.motif import process_motifs
from bindkit.assays.names import Names
from bindkit.assays.pbm import process_pbm
from bindkit.assays.qc_report import write_qc_report
from bindkit.assays.selex import process_selex
from bindkit.assays.sheet import PROBE_BASES, Experiment, Outcome, read_sheet
from bindkit.dna.sequences import UNKNOWN, Sequences, canonical_strands
from bindkit.errors import BindkitError, match_name
from bindkit.io.bed import read_regions
from bindkit.io.files import FilePath, check_output
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions
from bindkit.io.tables import TableSource
from bindkit.io.writers import write_frame
from bindkit.parallel import ordered_map
from bindkit.progress import track
from bindkit.space.probes import BACKGROUND
from bindkit.space.storage import load_model

log = logging.getLogger(__name__)

_CONSISTENCY_KMERS = 100


@dataclass(frozen=True)
class Prepared:
    """`probes` is ready for training; `qc` has a row for each rule on each experiment."""

    probes: pd.DataFrame
    qc: pd.DataFrame


def _alone(process: Callable[..., Outcome], *arguments: object) -> list[Outcome]:
    return [process(*arguments)]


def _call(job: Callable[[], list[Outcome]]) -> list[Outcome]:
    return job()


def _note_consistency(outcomes: list[Outcome]) -> None:
    """The paper's measure of replicates: the overlap of their 100 most enriched 8-mers."""
    by_tf: dict[str, list[tuple[Outcome, set[int]]]] = {}
    for outcome in outcomes:
        if outcome.enrichment is not None:
            top = set(np.argsort(-outcome.enrichment, kind="stable")[:_CONSISTENCY_KMERS].tolist())
            by_tf.setdefault(outcome.experiment.tf.upper(), []).append((outcome, top))
    for replicates in by_tf.values():
        for outcome, top in replicates:
            if overlaps := [
                (len(top & theirs), other.experiment.name) for other, theirs in replicates if other is not outcome
            ]:
                shared, name = max(overlaps)
                outcome.note("replicates", shared, f"of its top {_CONSISTENCY_KMERS} 8-mers are also those of {name}")
            else:
                outcome.skip("replicates", "the TF has no other measured experiment")


def _rows(sequences: Sequences, **facts: object) -> pd.DataFrame:
    return pd.DataFrame({"sequence": sequences.strings(), "key": canonical_strands(sequences)[0].strings(), **facts})


def _unique_probes(kept: list[Outcome], names: Names) -> pd.DataFrame:
    """A probe that two TFs share says nothing about which binds, so neither keeps it."""
    stated = {own.experiment.tf: own.experiment.family for own in kept if own.experiment.family}
    table = pd.concat(
        [
            _rows(
                outcome.probes,
                tf=(tf := outcome.experiment.tf),
                family=names.family(tf, stated.get(tf, "")) or None,
                evidence="motif" if outcome.experiment.assay == "motif" else "measured",
                experiment=outcome.experiment.name,
                outcome=index,
            )
            for index, outcome in enumerate(kept)
        ],
        ignore_index=True,
    )
    repeats = table.duplicated(["key", "tf"])
    removed = repeats | table["key"].isin(table["key"][~repeats][table["key"][~repeats].duplicated()])
    for outcome, count in zip(kept, np.bincount(table["outcome"][removed], minlength=len(kept)), strict=True):
        outcome.note("unique", int(count), "probes removed as repeats, or as shared with another TF")
    return table[~removed]


def _closed_genome(genome: Genome, opened: list[Regions], count: int, rng: np.random.Generator) -> Sequences:
    """Random 20-mers from outside the open regions."""
    contigs, lengths = np.array(list(genome.lengths), object), np.array(list(genome.lengths.values()))
    which = rng.choice(len(contigs), 2 * count, p=lengths / lengths.sum())
    starts = rng.integers(np.maximum(lengths[which] - PROBE_BASES, 0) + 1)
    places, is_closed = Regions.of(contigs[which], starts, starts + PROBE_BASES), np.ones(2 * count, bool)
    for regions in opened:
        is_closed &= ~places.overlaps(genome.renamed(regions))
    codes = genome.fetch(places.take(is_closed)).codes.reshape(-1, PROBE_BASES)
    return Sequences.from_matrix(codes[(codes < UNKNOWN).all(axis=1)][:count])


def prepare(
    sheet: TableSource,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    genome: Genome | FilePath | None = None,
    open_regions: Sequence[FilePath] = (),
    preset: str = "scaled",
    probes: int = 2000,
    keep_case: bool = False,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Prepared:
    """Probes from a sheet of `tf assay path [cycle experiment family]`; docs/prepare.md has the rules.

    `output` receives the probe table, and the folder `report` the QC report.
    """
    names = Names({factor.name: factor.family for factor in load_model().factors}, keep_case)
    experiments, is_paper = (read_sheet(sheet, names), match_name(preset, ["scaled", "paper"], "preset") == "paper")
    check_output(output, sheet, genome, *open_regions, *(path for own in experiments for path, _ in own.files))
    if probes < 1:
        raise BindkitError(f"probes must be 1 or more, not {probes}")
    if genome is None and (open_regions or any(own.assay == "chip" for own in experiments)):
        raise BindkitError("ChIP-seq peaks and open regions need their genome; give --genome")
    reference = None if genome is None else Genome.of(genome)
    opened = [read_regions(path) for path in open_regions]
    for path, regions in zip(open_regions, opened, strict=True):
        BuildCheck(reference, path).add(regions)  # type: ignore[arg-type]

    def job(index: int, experiment: Experiment) -> Callable[[], list[Outcome]]:
        rng = np.random.default_rng([seed, index])
        if experiment.assay == "chip" and reference:
            peaks, summits, flanks = read_summits(experiment, reference, probes)
            opened.append(peaks)
            return partial(_alone, process_chip, experiment, summits, flanks, probes, rng)
        if experiment.assay == "motif":
            return partial(process_motifs, experiment, names, probes, rng)
        if experiment.assay == "pbm":
            return partial(_alone, process_pbm, experiment, probes, rng)
        return partial(_alone, process_selex, experiment, probes, is_paper, rng)

    jobs: Iterator[Callable[[], list[Outcome]]] = (job(*own) for own in enumerate(experiments))
    done = track(ordered_map(_call, jobs, threads, scheduler), "Experiments", len(experiments))
    outcomes = [outcome for own in done for outcome in own]
    _note_consistency(outcomes)
    kept = [outcome for outcome in outcomes if outcome.is_kept and len(outcome.probes)]
    table = _with_negatives(_unique_probes(kept, names), kept, reference, opened, seed) if kept else None
    qc = _qc_table(outcomes)
    if report is not None:
        write_qc_report(outcomes, qc, report)
    failed = [
        f"{own.experiment} ({own.rule}: {own.value:.3g} < {own.limit:.3g})"
        for own in qc[qc["result"] == "failed"].itertuples()
    ]
    if table is None:
        raise BindkitError(f"every experiment failed a rule: {'; '.join(failed[:5])}")
    if failed:
        log.warning("dropped %d of %d experiments: %s", len(outcomes) - len(kept), len(outcomes), "; ".join(failed[:5]))
    if output is not None:
        write_frame(table, output)
    return Prepared(table, qc)


def _with_negatives(
    table: pd.DataFrame, kept: list[Outcome], genome: Genome | None, opened: list[Regions], seed: int
) -> pd.DataFrame:
    """As many negatives as probes: half from unselected reads and dim probes, half from the genome."""
    rng, sources = np.random.default_rng(seed), {}
    unselected = Sequences.concatenate([outcome.negatives for outcome in kept])
    share = min(len(unselected), len(table) // (2 if genome else 1))
    sources["unselected"] = unselected.take(rng.permutation(len(unselected))[:share])
    if genome:
        sources["genome"] = _closed_genome(genome, opened, len(table) - share, rng)
    negatives = [_rows(own, tf=BACKGROUND, experiment=name) for name, own in sources.items() if len(own)]
    table = pd.concat([table, *negatives], ignore_index=True).drop_duplicates("key", ignore_index=True)
    return table[["sequence", "tf", "family", "evidence", "experiment"]]


def _qc_table(outcomes: list[Outcome]) -> pd.DataFrame:
    rows = [
        {
            "experiment": own.experiment.name,
            "tf": own.experiment.tf,
            "assay": own.experiment.assay,
            "status": "kept" if own.is_kept else "dropped",
            **asdict(check),
        }
        for own in outcomes
        for check in own.checks
    ]
    return pd.DataFrame(rows).astype({"value": float, "limit": float}).round(3)
