"""Motif files, sampled into probes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from bindkit.assays.names import Names
from bindkit.assays.sheet import PROBE_BASES, Experiment, Outcome
from bindkit.dna.motif import information, sample_sites
from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError, input_error, match_name
from bindkit.io.motifs import Motif, read_motifs

MIN_BITS = 4


def motifs_by_tf(experiment: Experiment, names: Names) -> dict[str, list[Motif]]:
    """With `tf` empty or `*`, every TF in the file. Else that TF's motifs, or the file's only TF's."""
    path, by_tf = experiment.files[0][0], defaultdict(list)
    for motif in read_motifs(path):
        by_tf[names.symbol(motif.tf)].append(motif)
    if experiment.tf in ("", "*"):
        return by_tf
    try:
        return {
            experiment.tf: by_tf[next(iter(by_tf)) if len(by_tf) == 1 else match_name(experiment.tf, by_tf, "motif")]
        }
    except BindkitError as error:
        raise input_error(path, str(error)) from None


def process_motifs(experiment: Experiment, names: Names, count: int, rng: np.random.Generator) -> list[Outcome]:
    outcomes = []
    for tf, motifs in motifs_by_tf(experiment, names).items():
        outcome = Outcome(replace(experiment, tf=tf))
        bits = [information(motif.probabilities).sum() for motif in motifs]
        outcome.require("information", float(max(bits)), MIN_BITS, f"bits in the best of {len(motifs)} motifs")
        telling = [motif for motif, own in zip(motifs, bits, strict=True) if own >= min(MIN_BITS, max(bits))]
        sampled = [sample_sites(motif.probabilities, -(-count // len(telling)), PROBE_BASES, rng) for motif in telling]
        outcome.probes = Sequences.from_matrix(np.vstack(sampled)[:count])
        outcome.note("top probes", count, f"sampled from {', '.join(motif.accession for motif in telling)}")
        outcomes.append(outcome)
    return outcomes
