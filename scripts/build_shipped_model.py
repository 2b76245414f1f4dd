"""Rebuilds the model that ships with bindkit. docs/model-card.md describes the method and the sources.

python scripts/build_shipped_model.py DATA_FOLDER [OUTPUT]
"""

import sys
from pathlib import Path

import numpy as np
from shipped_sources import Source, families, measured_sources, motif_sources

import bindkit
from bindkit.dna.kmers import canonical_kmers, reverse_complements
from bindkit.dna.motif import sample_sites
from bindkit.dna.sequences import Sequences
from bindkit.io.genome import Genome
from bindkit.space.background import Background
from bindkit.space.calibration import measure_nulls
from bindkit.space.classifier import PEAK_BASES, Classifier
from bindkit.space.embedding import Embedding
from bindkit.space.groups import GROUP_CORRELATION, leaders
from bindkit.space.kernel import Scorer, table_steps
from bindkit.space.model import Factor, Head, Model
from bindkit.space.motifs import Motifs, trimmed
from bindkit.space.prior import SITE_SHARE, kmer_enrichment
from bindkit.space.probes import Probes
from bindkit.space.settings import Settings
from bindkit.space.storage import save_model
from bindkit.space.vocabulary import KMERS, K, kmer_indices, normaliser

# Chosen on the tuning half of the TFs; see benchmarks/experiments.py.
WINDOW = 16
DIMENSION = 440

DIMER_SHARE = 0.25
NEIGHBOUR_SHARE, NEIGHBOUR_SHARPNESS = 0.7, 4
GENOME_POWER = 0.15  # An 8-mer that is rare in the genome is better evidence.
MIN_AGREEMENT = 0.4  # A measured experiment must correlate this well with its TF's motifs.
POOL_CORRELATION = 0.8  # TFs this alike share their probability.
BACKGROUND_SHARE = 0.25  # Background's prior probability.
TRUST = 5000  # In the sites simulated from a motif; see `Classifier.one_by_one`.
CONTEXT = 20

FORWARD = canonical_kmers(K)
REVERSE = reverse_complements(K)[FORWARD]


def correlations(enrichments: np.ndarray) -> np.ndarray:
    return np.corrcoef(np.log1p(SITE_SHARE / 2 * enrichments), dtype=np.float32)


def without_foreign_dimers(sources: list[Source], family_of: dict[str, str]) -> list[Source]:
    """HOXB13::ELK1 would credit HOXB13 with every Ets site. Such a motif counts only if the TF has no other."""
    return [own for own in sources if len({family_of[tf] for tf in own.partners}) < 2] or sources


def own_evidence(sources: list[Source]) -> tuple[np.ndarray, list[Source]]:
    """A TF's mean 8-mer enrichment, and the sources behind it."""
    enrichments = np.array([kmer_enrichment(source.motif) for source in sources])
    is_measured, is_dimer = np.array([(source.probes > 0, source.is_dimer) for source in sources]).T
    kept = np.ones(len(sources), bool)
    if is_measured.any() and not is_measured.all():
        kept[is_measured] = correlations(enrichments)[is_measured][:, ~is_measured].max(axis=1) >= MIN_AGREEMENT
    alone = kept & ~is_dimer
    weights = (1 - DIMER_SHARE) * alone / max(alone.sum(), 1) + DIMER_SHARE * is_dimer / max(is_dimer.sum(), 1)
    return weights @ enrichments / weights.sum(), [source for source, keep in zip(sources, kept, strict=True) if keep]


def tables(enrichments: np.ndarray, background: Background) -> np.ndarray:
    """Each TF's 8-mer weights, shape (TFs, 8-mers), after it has borrowed from the TFs that resemble it."""
    closeness = correlations(enrichments).clip(0) ** NEIGHBOUR_SHARPNESS
    np.fill_diagonal(closeness, 0)
    borrowed = closeness @ enrichments / (closeness.sum(axis=1, keepdims=True) + 0.3)
    counts = np.bincount(kmer_indices(Sequences.from_matrix(background.codes[None])))[:KMERS] / (
        1 + (FORWARD != REVERSE)
    )
    rarity = (counts.mean() / counts) ** GENOME_POWER
    weights = np.log1p(SITE_SHARE * rarity * (enrichments + NEIGHBOUR_SHARE * borrowed) / (1 + NEIGHBOUR_SHARE))
    return weights - weights.mean(axis=1, keepdims=True)


def factorise(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """8-mer and label vectors whose dot products are the weights, as nearly as `DIMENSION` allows."""
    spreads = weights.std(axis=1, keepdims=True)
    standard = weights / spreads
    basis = np.linalg.eigh(standard @ standard.T)[1][:, ::-1][:, :DIMENSION]
    kept = np.linalg.norm(basis.T @ standard, axis=1) ** 2 @ basis.T**2 / KMERS
    print(f"share of each TF's variance kept: least {kept.min():.3f}, median {np.median(kept):.4f}")
    return standard.T @ basis, basis * spreads * normaliser(WINDOW)


def simulated_peaks(
    scorer: Scorer, motifs: list[np.ndarray], background: Background, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each TF's scores on genomic DNA with one of its sites planted, and all TFs' on such DNA without."""
    # Regulatory DNA is richer in GC than the genome is.
    plain = Sequences.concatenate([background.fragments(750, PEAK_BASES, gc, rng) for gc in (0.42, 0.5, 0.58, 0.68)])
    sites = []
    for label, motif in enumerate(motifs):
        codes = plain.take(rng.integers(len(plain), size=200)).codes.reshape(-1, PEAK_BASES)
        codes[:, 60:84] = sample_sites(motif, len(codes), 24, rng)
        sites.append(scorer.scores(Sequences.from_matrix(codes))[:, label])
    return sites, scorer.scores(plain)


def build(data: Path) -> Model:
    rng, by_tf = np.random.default_rng(0), dict[str, list[Source]]()
    for source in motif_sources(data) + measured_sources(data):
        by_tf.setdefault(source.tf, []).append(source)
    tfs = sorted(by_tf)
    family_of = families(data, tfs)
    by_tf = {tf: without_foreign_dimers(by_tf[tf], dict(zip(tfs, family_of, strict=True))) for tf in tfs}
    enrichments, sources = zip(*(own_evidence(by_tf[tf]) for tf in tfs), strict=True)
    dropped = [source.name for tf, kept in zip(tfs, sources, strict=True) for source in by_tf[tf] if source not in kept]
    print(f"{len(tfs)} TFs; experiments that disagree with their TF's motifs: {dropped}")

    background = Background(Genome(data / "genome" / "GRCh37.20.fa.gz"), rng)
    weights = tables(np.array(enrichments, np.float32), background)
    kmers, labels = factorise(weights)
    embedding = Embedding.quantise(np.pad(kmers, [(0, 1), (0, 0)]), np.empty(0))
    vectors = embedding.adopt(np.pad(labels, [(0, 1), (0, 0)]))  # Background is the origin.
    steps, every = table_steps(embedding, vectors, cosine=False), np.arange(len(tfs))

    # The first source that is no dimer gives the strand, so that it agrees with JASPAR's.
    motifs = [trimmed(min(own, key=lambda source: source.is_dimer).motif) for own in sources]
    sampled = Sequences.from_matrix(np.vstack([sample_sites(motif, 50, WINDOW, rng) for motif in motifs]))
    probes = Probes(sampled, np.repeat(every, 50), tfs, family_of, [])
    scorer = Scorer(embedding, vectors.take(every), steps[every], WINDOW, cosine=False)
    nulls = measure_nulls(scorer, background, probes, Settings.null_windows, 0, None)

    pools, groups = (leaders(np.corrcoef(weights), least) for least in (POOL_CORRELATION, GROUP_CORRELATION))
    background_odds = len(tfs) * BACKGROUND_SHARE / (1 - BACKGROUND_SHARE)
    offset = np.log(PEAK_BASES / CONTEXT / background_odds)
    classifier = Classifier.one_by_one(*simulated_peaks(scorer, motifs, background, rng), offset, pools, TRUST)
    factors = []
    for tf, family, own, group in zip(tfs, family_of, sources, groups, strict=True):
        measured = sum(source.probes for source in own)
        factors.append(Factor(tf, family, "measured" if measured else "motif", measured, tfs[group], background.name))
    family_names = sorted(set(family_of) - {""})
    return Model(
        factors=factors,
        embedding=embedding,
        heads={"label": Head(vectors, steps, nulls, classifier)},
        family_names=family_names,
        family_vectors=embedding.adopt(
            np.array([labels[np.array(family_of) == name].mean(axis=0) for name in family_names])
        ),
        motifs=Motifs.of(motifs),
        window=WINDOW,
        context=CONTEXT,
        background_odds=background_odds,
        cosine=False,
        provenance={
            "bindkit": bindkit.__version__,
            "sources": {tf: [source.name for source in own] for tf, own in zip(tfs, sources, strict=True)},
        },
    )


if __name__ == "__main__":
    default = Path(bindkit.__file__).parent / "data" / "vertebrates.safetensors"
    save_model(build(Path(sys.argv[1])), sys.argv[2] if len(sys.argv) > 2 else default)
