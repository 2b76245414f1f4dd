"""Protein-binding microarrays: the brightest probes, cut to the 20 bases that hold their site."""

import re

import numpy as np

from bindkit.assays import enrichment
from bindkit.assays.sheet import PROBE_BASES, Experiment, Outcome
from bindkit.dna.sequences import Sequences
from bindkit.errors import input_error
from bindkit.io.files import FilePath, read_blocks
from bindkit.io.measurements import parse_measurements

# Only the brightest few hundred of an array's 40,000 probes hold a site.
BRIGHT_PROBES = 600
_MIN_PROBES, _CONSTANT_SHARE = 100, 0.9


def without_primers(sequences: Sequences) -> Sequences:
    """Cut the columns at either end that nearly all probes share."""
    length = int(np.median(sequences.lengths))
    usual = sequences.take(sequences.lengths == length)
    if not len(usual):
        return sequences
    columns = usual.codes.reshape(-1, length)
    varies = np.max([(columns == base).mean(axis=0) for base in range(4)], axis=0) < _CONSTANT_SHARE
    start, end = varies.argmax(), length - varies[::-1].argmax()
    lengths = np.minimum(sequences.lengths, end if end < length else sequences.lengths) - start
    return Sequences.from_spans(sequences.codes, sequences.offsets[:-1] + start * (lengths > 0), lengths.clip(0))


def read_array(path: FilePath) -> tuple[Sequences, np.ndarray]:
    """Probes without their primers, and intensities: the column named so, or else the first."""
    tables = list(parse_measurements(read_blocks(path), path))
    named = [column for column, title in enumerate(tables[0].titles) if re.search("signal|intens|score", title)]
    if not named and len(tables[0].titles) > 1 and any(tables[0].titles):
        raise input_error(path, f"which of {', '.join(tables[0].titles)} is the intensity? Name it `intensity`")
    intensities = np.concatenate([table.values[:, named[0] if named else 0] for table in tables])
    sequences, is_measured = (Sequences.concatenate([table.sequences for table in tables]), np.isfinite(intensities))
    if is_measured.sum() < _MIN_PROBES:
        raise input_error(path, f"an array needs at least {_MIN_PROBES} probes with an intensity")
    return without_primers(sequences.take(is_measured)), intensities[is_measured]


def process_pbm(experiment: Experiment, count: int, rng: np.random.Generator) -> Outcome:
    sequences, intensities = read_array(experiment.files[0][0])
    outcome, order = Outcome(experiment), np.argsort(-intensities, kind="stable")
    outcome.note("primers", int(np.median(sequences.lengths)), f"bases left of each of {len(sequences):,} probes")
    bright = sequences.take(order[: min(BRIGHT_PROBES, len(order) // 10)])
    counts, everywhere = enrichment.count_kmers(bright), enrichment.count_kmers(sequences)
    expected = everywhere * counts.sum() / max(everywhere.sum(), 1)
    enrichment.check_enrichment(outcome, counts, expected, "the whole array")
    windows, merits = enrichment.best_windows(bright, enrichment.kmer_evidence(counts, expected))
    has_site = enrichment.keep_complex(outcome, windows) & (merits >= np.quantile(merits, 0.2))
    outcome.probes = windows.take(np.flatnonzero(has_site)[:count])
    outcome.note("top probes", len(outcome.probes), f"20-mers from the {len(bright)} brightest probes")
    dim = sequences.take(rng.permutation(order[len(order) // 2 :])[:count])
    outcome.negatives = Sequences.from_spans(dim.codes, dim.offsets[:-1], np.minimum(dim.lengths, PROBE_BASES))
    return outcome
