"""ChIP-seq: from the strongest peaks, the 20 bases near each summit that look most like a site."""

from dataclasses import replace

import numpy as np

from bindkit.assays import enrichment
from bindkit.assays.sheet import Experiment, Outcome
from bindkit.dna.random import shuffle_dinucleotides
from bindkit.dna.sequences import Sequences
from bindkit.io.bed import read_regions
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions

SUMMIT_BASES, FLANK_DISTANCE = 100, 300
_SHUFFLES = 5


def read_summits(experiment: Experiment, genome: Genome, count: int) -> tuple[Regions, Sequences, Sequences]:
    """All the peaks, the DNA at the strongest summits, and that of their flanks."""
    path = experiment.files[0][0]
    peaks, check = read_regions(path), BuildCheck(genome, path)
    placed = peaks.take(peaks.starts < check.add(peaks))
    check.warn()
    summits = placed.take(np.argsort(-placed.signals, kind="stable")[: 2 * count]).recentred(SUMMIT_BASES)
    shifts = (-FLANK_DISTANCE, FLANK_DISTANCE)
    flanks = Regions.concatenate(replace(summits, starts=summits.starts + by, ends=summits.ends + by) for by in shifts)
    return peaks, genome.fetch(summits), genome.fetch(flanks)


def process_chip(
    experiment: Experiment, summits: Sequences, flanks: Sequences, count: int, rng: np.random.Generator
) -> Outcome:
    outcome, counts = Outcome(experiment), enrichment.count_kmers(summits)
    # Flanks explain away repeats, and shuffles explain away base composition.
    shuffles = shuffle_dinucleotides(Sequences.concatenate([summits] * _SHUFFLES), rng)
    expected = np.maximum(enrichment.count_kmers(shuffles) / _SHUFFLES, enrichment.count_kmers(flanks) / 2)
    enrichment.check_enrichment(outcome, counts, expected, "flanks and shuffles")
    windows, merits = enrichment.best_windows(summits, enrichment.kmer_evidence(counts, expected))
    has_site = enrichment.keep_complex(outcome, windows) & (merits >= np.median(merits))
    outcome.probes = windows.take(np.flatnonzero(has_site)[:count])
    outcome.note("top probes", len(outcome.probes), f"20-mers from the better half of {len(summits):,} summits")
    return outcome
