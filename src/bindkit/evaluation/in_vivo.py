"""The BindSpace paper's tasks on ChIP-seq peaks."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from bindkit.dna.random import shuffle_dinucleotides
from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.evaluation.in_vitro import paralog_calls
from bindkit.evaluation.metrics import aupr, auroc
from bindkit.evaluation.results import Bench
from bindkit.io.bed import read_regions
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions
from bindkit.progress import track
from bindkit.space.background import Background
from bindkit.space.probes import f1_scores

PEAK_BASES, OPEN_BASES, FLANK_DISTANCE = 150, 300, 300
TOP_PEAKS, TOP_OPEN, TOP_SPECIFIC, TOP_FOR_FAMILY = 5000, 10_000, 100, 500
MIN_PEAKS, MIN_GROUP = 50, 30


@dataclass(frozen=True)
class PeakSet:
    """`peaks` run from the strongest."""

    tf: str
    cell: str
    peaks: Regions


def read_peak_sets(rows: pd.DataFrame, genome: Genome) -> list[PeakSet]:
    """For each TF and cell the set with the most peaks, if it has enough. The largest come first."""
    sets = []
    for row in rows.itertuples():
        peaks = read_regions(row.path)
        peaks = genome.renamed(peaks.take(peaks.starts < BuildCheck(genome, row.path).add(peaks)))
        sets.append(PeakSet(row.tf, row.cell, peaks.take(np.argsort(-peaks.signals, kind="stable"))))
    largest: dict[tuple[str, str], PeakSet] = {}
    for own in sorted(sets, key=lambda own: -len(own.peaks)):
        largest.setdefault((own.tf, own.cell), own)
    return [own for own in largest.values() if len(own.peaks) >= MIN_PEAKS]


def one_per_tf(sets: list[PeakSet]) -> list[PeakSet]:
    return list({own.tf: own for own in reversed(sets)}.values())


def known_dna(genome: Genome, regions: Regions, width: int = PEAK_BASES) -> Sequences:
    """Around each summit, less the sequences that hold an N."""
    codes = genome.fetch(regions.recentred(width)).codes.reshape(-1, width)
    return Sequences.from_matrix(codes[(codes < UNKNOWN).all(axis=1)])


def _contrast(bench: Bench, task: str, tf: str, positives: Sequences, negatives: Sequences) -> None:
    if min(len(positives), len(negatives)) < MIN_GROUP:
        return
    sequences = Sequences.concatenate([positives, negatives])
    is_bound = np.arange(len(sequences)) < len(positives)
    for method in bench.methods:
        judgement = method.judge(sequences, [tf])
        scores, f1 = judgement.scores[:, 0], f1_scores(1 - is_bound, judgement.calls(), 2)[0]
        bench.results.add(task, tf, method.name, auROC=auroc(is_bound, scores), auPR=aupr(is_bound, scores), F1=f1)


def against_backgrounds(bench: Bench, sets: list[PeakSet], genome: Genome) -> None:
    background = Background(genome, bench.rng)
    for own in track(one_per_tf(sets), "Peaks"):
        top = own.peaks.take(slice(TOP_PEAKS))
        flanks, bound = replace(top, summits=top.summits - FLANK_DISTANCE), known_dna(genome, top)
        flanks = flanks.take(~flanks.recentred(PEAK_BASES).overlaps(own.peaks.recentred(PEAK_BASES)))
        _contrast(bench, "peaks against flanks", own.tf, bound, known_dna(genome, flanks))
        _contrast(bench, "peaks against shuffles", own.tf, bound, shuffle_dinucleotides(bound, bench.rng))
        if len(bound):
            _contrast(bench, "peaks against GC-matched genome", own.tf, bound, background.matched(bound, bench.rng))


def in_open_chromatin(bench: Bench, sets: list[PeakSet], opened: list[PeakSet], genome: Genome) -> None:
    by_cell = {own.cell: own.peaks.take(slice(TOP_OPEN)) for own in reversed(opened)}
    for own in track(one_per_tf([own for own in sets if own.cell in by_cell]), "Open chromatin"):
        regions = by_cell[own.cell]
        is_bound = regions.recentred(OPEN_BASES).overlaps(own.peaks.recentred(PEAK_BASES))
        sides = (known_dna(genome, regions.take(side), OPEN_BASES) for side in (is_bound, ~is_bound))
        _contrast(bench, "bound against unbound open chromatin", own.tf, *sides)


def family_on_top(bench: Bench, sets: list[PeakSet], genome: Genome) -> None:
    """The share of a TF's peaks whose strongest TF, out of all, is of its family."""
    sets = [own for own in one_per_tf(sets) if bench.families.get(own.tf)]
    parts = [known_dna(genome, own.peaks.take(slice(TOP_FOR_FAMILY))) for own in sets]
    for method in bench.methods if sets else ():
        winners = method.judge(Sequences.concatenate(parts), method.tfs).strengths.argmax(axis=1)
        families = np.array([bench.families.get(tf, "") for tf in method.tfs])[winners]
        for own, called in zip(sets, np.split(families, np.cumsum([len(part) for part in parts])), strict=False):
            bench.results.add(
                "right family on top", own.tf, method.name, share=(called == bench.families[own.tf]).mean()
            )


def within_families(bench: Bench, sets: list[PeakSet], genome: Genome) -> None:
    """Paralogs assayed in one cell: each pair on its specific peaks, and each TF against all the others."""
    kin: dict[tuple[str, str], list[PeakSet]] = {}
    for own in sorted(sets, key=lambda own: own.tf):
        kin.setdefault((own.cell, bench.families.get(own.tf) or own.tf), []).append(own)
    for (cell, family), members in track([item for item in kin.items() if len(item[1]) > 1], "Families"):
        for first, second in combinations(members, 2):
            shared = first.peaks.overlaps(second.peaks)
            groups = [
                first.peaks.take(~shared),
                second.peaks.take(~second.peaks.overlaps(first.peaks)),
                first.peaks.take(shared),
            ]
            if min(map(len, groups[:2])) >= MIN_GROUP:
                sequences = [known_dna(genome, group.take(slice(TOP_SPECIFIC))) for group in groups]
                paralog_calls(
                    bench, "paralog pairs", f"{first.tf}/{second.tf} {cell}", [first.tf, second.tf], sequences
                )
        tfs = np.array([own.tf for own in members])
        for own in members:
            sequences_of_tf = known_dna(genome, own.peaks.take(slice(TOP_OPEN)))
            for method in bench.methods:
                called = tfs[method.judge(sequences_of_tf, tfs.tolist()).strengths.argmax(axis=1)]
                is_first = (called == own.tf).sum() > max((called == tf).sum() for tf in tfs if tf != own.tf)
                metrics = {"share": (called == own.tf).mean(), "called most": is_first}
                bench.results.add("calls within a family", f"{own.tf} {cell}", method.name, **metrics)
                bench.results.count(
                    "calls within a family", f"{family} {cell}", method.name, [own.tf] * len(called), called
                )
