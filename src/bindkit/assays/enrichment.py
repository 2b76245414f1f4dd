"""8-mer statistics that the assays share."""

import numpy as np

from bindkit.assays.sheet import PROBE_BASES, Outcome
from bindkit.dna.kmers import canonical_kmers, index_kmers, reverse_complements, spell
from bindkit.dna.sequences import UNKNOWN, Sequences, decode
from bindkit.jit import compiled
from bindkit.space.vocabulary import KMERS, K, kmer_indices, kmer_tokens

MAX_DUST = 2
MIN_CONSENSUS_SHARE = 0.05  # The paper's 100 of 2,000.
MIN_FOLD = 2


def count_kmers(sequences: Sequences, weights: np.ndarray | None = None) -> np.ndarray:
    """Canonical 8-mers, each sequence counting `weights` times."""
    repeated = None if weights is None else np.repeat(weights, sequences.lengths)
    return np.bincount(kmer_indices(sequences), repeated, KMERS + 1)[:KMERS].astype(np.float64)


def count_words(sequences: Sequences, k: int, weights: np.ndarray | None = None) -> np.ndarray:
    """K-mers as they are read, on one strand."""
    words = index_kmers(sequences.codes, sequences.offsets, k, np.arange(4**k + 1, dtype=np.int32))
    return np.bincount(words, None if weights is None else np.repeat(weights, sequences.lengths), 4**k + 1)[:-1]


class Markov:
    """A Markov model of a library, from its counts of words one base longer than the order."""

    def __init__(self, word_counts: np.ndarray) -> None:
        counts = word_counts.reshape(-1, 4) + 1.0
        self.k = round(np.log2(counts.size) / 2)
        self._openings = np.log(counts.sum(axis=1) / counts.sum())
        self._steps = np.log(counts / counts.sum(axis=1, keepdims=True)).ravel()

    def log_probabilities(self, words: np.ndarray, length: int) -> np.ndarray:
        """Of words packed two bits a base."""
        total = self._openings[words >> 2 * (length - self.k + 1)]
        for shift in range(length - self.k + 1):
            total += self._steps[words >> 2 * shift & 4**self.k - 1]
        return total

    def kmer_shares(self) -> np.ndarray:
        """The expected share of each canonical 8-mer."""
        shares, canonical = np.exp(self.log_probabilities(np.arange(4**K), K)), canonical_kmers(K)
        reverse = reverse_complements(K)[canonical]
        return shares[canonical] + shares[reverse] * (reverse != canonical)


def kmer_evidence(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How surely each 8-mer is enriched: z-scores averaged over its wildcard tokens, which thin data needs."""
    tokens = kmer_tokens()
    seen, usual = (np.bincount(tokens.ravel(), np.repeat(own, tokens.shape[1])) for own in (counts, expected))
    # Square roots make Poisson counts equally noisy.
    return (2 * (np.sqrt(seen + 0.375) - np.sqrt(usual + 0.375)))[tokens].mean(axis=1).clip(0)


@compiled
def _best_windows(weights: np.ndarray, kmers: np.ndarray, offsets: np.ndarray, width: int) -> tuple:
    starts, totals = np.zeros(len(offsets) - 1, np.int64), np.zeros(len(offsets) - 1)
    for index in range(len(starts)):
        own = kmers[offsets[index] : offsets[index + 1]]
        for start in range(max(len(own) - width, 0) + 1):
            total = 0.0
            for kmer in own[start : start + width - K + 1]:
                total += weights[kmer]
            if total > totals[index]:
                starts[index], totals[index] = start, total
    return starts, totals


def best_windows(sequences: Sequences, evidence: np.ndarray) -> tuple[Sequences, np.ndarray]:
    """Each sequence's 20 bases that hold the most evidence, and how much that is.

    Cutting every assay's probes to one length keeps a model from telling TFs apart by their source.
    """
    weights = np.append(evidence**2, 0)
    starts, totals = _best_windows(weights, kmer_indices(sequences), sequences.offsets, PROBE_BASES)
    lengths = np.minimum(sequences.lengths, PROBE_BASES)
    return Sequences.from_spans(sequences.codes, sequences.offsets[:-1] + starts, lengths), totals


@compiled
def _dust(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    scores, seen = np.zeros(len(offsets) - 1), np.zeros(64, np.int64)
    for index in range(len(scores)):
        bases = codes[offsets[index] : offsets[index + 1]]
        seen[:] = 0
        for start in range(len(bases) - 2):
            triplet = (16 * bases[start] + 4 * bases[start + 1] + bases[start + 2]) & 63
            scores[index] += seen[triplet] / max(len(bases) - 3, 1)
            seen[triplet] += 1
        if len(bases) < K or bases.max() == UNKNOWN:
            scores[index] = np.inf
    return scores


def dust_scores(sequences: Sequences) -> np.ndarray:
    """Pairs of equal triplets over triplets minus one. Infinite for a probe that is too short or has an N."""
    return _dust(sequences.codes, sequences.offsets)


def keep_complex(outcome: Outcome, probes: Sequences) -> np.ndarray:
    is_complex = dust_scores(probes) < MAX_DUST
    outcome.note("dust", int((~is_complex).sum()), f"probes removed for a DUST score of {MAX_DUST} or more, or an N")
    return is_complex


def kmer_word(kmer: int | np.integer) -> str:
    return decode(spell(canonical_kmers(K)[kmer], K))


def check_enrichment(outcome: Outcome, counts: np.ndarray, expected: np.ndarray, against: str) -> None:
    """Picking probes for their 8-mers yields a consensus even from noise, so some 8-mer must stand out first."""
    outcome.enrichment = np.log2((counts + 1) / (expected + 1))
    folds = np.maximum(np.sqrt(counts) - 2, 0) ** 2 / (expected + 0.25)  # Four standard errors below the count.
    what = f"the fold enrichment of {kmer_word(folds.argmax())} over {against}, at its lower bound"
    outcome.require("enrichment", float(folds.max()), MIN_FOLD, what)


def check_consensus(outcome: Outcome, least: float | None = None) -> None:
    counts = count_kmers(outcome.probes)
    least = max(MIN_CONSENSUS_SHARE * len(outcome.probes), 1) if least is None else least
    what = f"occurrences of the commonest 8-mer, {kmer_word(counts.argmax())}, in {len(outcome.probes):,} probes"
    outcome.require("consensus", float(counts.max()), least, what)
