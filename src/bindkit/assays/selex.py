"""HT-SELEX: the BindSpace paper's quality rules and its choice of probes."""

from dataclasses import dataclass, field

import numpy as np

from bindkit.assays import enrichment
from bindkit.assays.enrichment import Markov, count_kmers, count_words
from bindkit.assays.reads import Reads, WordCounter, read_cycles
from bindkit.assays.sheet import PROBE_BASES, Experiment, Outcome
from bindkit.dna.kmers import spell
from bindkit.dna.random import shuffle_dinucleotides
from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError
from bindkit.space.vocabulary import KMERS, K

MARKOV_ORDER = 5
USUAL_CYCLE, LAST_CYCLE = 4, 6
MIN_SPEARMAN, MIN_FREQUENT_PROBES, PAPER_FREQUENCY, PAPER_CONSENSUS = 0.8, 500, 10, 100
PAPER_DEPTH = 1_000_000  # The depth at which the scaled frequency threshold reaches the paper's.
_MOST_NEGATIVES = 50_000
_FALSE_SHARE = 0.05


@dataclass
class _Cycle:
    """`halves` holds the 8-mer counts of two random halves of the reads."""

    rng: np.random.Generator
    reads: float = 0
    halves: np.ndarray = field(default_factory=lambda: np.zeros((2, KMERS)))
    words: WordCounter | None = None

    @property
    def kmers(self) -> np.ndarray:
        return self.halves.sum(axis=0)


class _Library:
    """What one pass over an experiment's files keeps."""

    def __init__(self, experiment: Experiment, rng: np.random.Generator) -> None:
        self.cycles: dict[int, _Cycle] = {}
        self.rng, self._seed, self.read_length = rng, int(rng.integers(2**62)), 0
        self.early_cycle, self.early_words, self.early_reads = 1000, np.zeros(0), [Sequences.empty()]
        stated = [cycle for _, cycle in experiment.files if cycle]
        # Distinct reads are kept only for cycles that may be chosen.
        self._first_candidate = (
            min(max(stated, default=1), USUAL_CYCLE) if all(c is not None for _, c in experiment.files) else 1
        )
        for path, cycle in sorted(experiment.files, key=lambda own: own[1] or 0):
            for reads in read_cycles(path, cycle):
                if len(reads.sequences):
                    self._add(reads)

    def _add(self, reads: Reads) -> None:
        if reads.cycle not in self.cycles:  # With a generator each, how the file falls into blocks does not matter.
            self.cycles[reads.cycle] = _Cycle(np.random.default_rng([self._seed, reads.cycle]))
        sequences, cycle = reads.sequences, self.cycles[reads.cycle]
        self.read_length = self.read_length or int(np.median(sequences.lengths))
        if reads.counts is None:
            cycle.reads += len(sequences)
            in_first = cycle.rng.random(len(sequences)) < 0.5
            cycle.halves += count_kmers(sequences.take(in_first)), count_kmers(sequences.take(~in_first))
        else:
            cycle.reads += reads.counts.sum()
            first = cycle.rng.binomial(reads.counts.astype(np.int64), 0.5)
            cycle.halves += count_kmers(sequences, first), count_kmers(sequences, reads.counts - first)
        if reads.cycle < self.early_cycle:
            self.early_cycle, self.early_words, self.early_reads = (reads.cycle, np.zeros(4 ** (MARKOV_ORDER + 1)), [])
        if reads.cycle == self.early_cycle:
            self.early_words += count_words(sequences, MARKOV_ORDER + 1, reads.counts)
            if room := _MOST_NEGATIVES - sum(map(len, self.early_reads)):
                self.early_reads.append(sequences.take(slice(room)))
        if reads.cycle >= self._first_candidate:
            cycle.words = cycle.words or WordCounter(min(max(self.read_length, K), PROBE_BASES))
            cycle.words.add(reads)


def _spearman(first: np.ndarray, second: np.ndarray) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic)


def _check_agreement(outcome: Outcome, library: _Library, chosen: int, shares: np.ndarray, paper: bool) -> None:
    later = min(chosen, USUAL_CYCLE) if USUAL_CYCLE in library.cycles else chosen
    if later < 2 or later - 1 not in library.cycles:
        outcome.skip("spearman", f"it needs cycle {max(later - 1, 1)} and the next")
        return
    pair = [library.cycles[cycle] for cycle in (later - 1, later)]
    correlation = _spearman(*(cycle.kmers / shares for cycle in pair))
    what = f"the rank correlation of 8-mer enrichment in cycles {later - 1} and {later}"
    if not paper:
        # Counting noise alone lowers the correlation; each cycle's two halves show by how much.
        between_halves = np.array([_spearman(*(cycle.halves / shares)) for cycle in pair]).clip(0.05)
        what += f": {correlation:.2f}, corrected for depth"
        correlation = min(correlation / np.sqrt(np.prod(2 * between_halves / (1 + between_halves))), 1)
    outcome.require("spearman", correlation, MIN_SPEARMAN, what)


def _choose_cycle(library: _Library, outcome: Outcome, paper: bool) -> int:
    """Cycle 4 for short reads. For long ones, the most enriched of cycles 4 to 6 that is still diverse."""
    candidates = {number: cycle for number, cycle in library.cycles.items() if cycle.words}
    late = [number for number in candidates if USUAL_CYCLE <= number <= LAST_CYCLE]
    if library.read_length <= PROBE_BASES or len(late) < 2:
        return min(candidates, key=lambda number: (number < USUAL_CYCLE, abs(number - USUAL_CYCLE)))

    def merit(number: int) -> tuple[bool, float]:
        cycle = candidates[number]
        frequent = (cycle.words.distinct()[1] > _frequency_limit(cycle, paper)).sum() if cycle.words else 0
        return frequent >= MIN_FREQUENT_PROBES, outcome.top_kmers[number]

    return max(late, key=merit)


def _frequency_limit(cycle: _Cycle, paper: bool) -> float:
    return PAPER_FREQUENCY * (1 if paper else min(cycle.reads / PAPER_DEPTH, 1))


def _with_sites(probes: Sequences, held: np.ndarray, evidence: np.ndarray) -> int:
    """How many probes hold so much evidence that few shuffles match them. The very best alone are all one word."""
    sample = probes.take(slice(None, None, len(probes) // _MOST_NEGATIVES + 1))
    shuffles = shuffle_dinucleotides(sample, np.random.default_rng(0))
    by_chance = np.sort(enrichment.best_windows(shuffles, evidence)[1])
    false = len(probes) * (1 - np.searchsorted(by_chance, -np.sort(-held)) / max(len(sample), 1))
    return int((false <= _FALSE_SHARE * np.arange(1, len(probes) + 1)).sum())


def _pick_probes(
    outcome: Outcome, cycle: _Cycle, words: WordCounter, markov: Markov, evidence: np.ndarray, count: int, paper: bool
) -> None:
    distinct, frequencies = words.distinct()
    limit = _frequency_limit(cycle, paper)
    # Libraries that list each read once keep only the duplicates that chance or trimming makes.
    if has_counts := frequencies.sum() > 1.02 * len(distinct):
        what = f"probes seen more than {limit:.3g} times" + (
            "" if paper else f" (10 scaled to {cycle.reads:,.0f} reads)"
        )
        outcome.require("diversity", int((frequencies > limit).sum()), MIN_FREQUENT_PROBES, what)
        distinct, frequencies = distinct[frequencies > limit], frequencies[frequencies > limit]
    else:
        outcome.skip("diversity", "the library lists each read once")
    probes = Sequences.from_matrix(spell(distinct, words.width))
    is_complex = enrichment.keep_complex(outcome, probes)
    if has_counts and limit == PAPER_FREQUENCY:
        merits = np.log(frequencies) - markov.log_probabilities(distinct, words.width)
        pool, how = count, "the most enriched"
    else:  # In a shallow library a read's count is mostly luck.
        held = enrichment.best_windows(probes, evidence)[1]
        merits = np.log(held + 1e-9) + 0.25 * np.log(frequencies)
        pool = count if paper else max(_with_sites(probes, held, evidence), count)
        how = f"spread over the {min(pool, is_complex.sum()):,} with the most enriched 8-mers"
    best = np.flatnonzero(is_complex)[np.argsort(-merits[is_complex], kind="stable")[:pool]]
    ranks = np.arange(min(count, len(best)))  # Close together at the top, and ever further apart.
    outcome.probes = probes.take(best[ranks + (len(best) - len(ranks)) * ranks**2 // count**2])
    outcome.note("top probes", len(outcome.probes), f"{words.width}-mers, {how}")


def _early_negatives(library: _Library, words: WordCounter) -> Sequences:
    """Reads of the starting library that the chosen cycle lacks."""
    early, reads = WordCounter(words.width), Sequences.concatenate(library.early_reads)
    starts = reads.offsets[:-1] + np.maximum(reads.lengths - words.width, 0) // 2
    early.add(Reads(0, Sequences.from_spans(reads.codes, starts, np.minimum(reads.lengths, words.width))))
    unselected = np.setdiff1d(early.distinct()[0], words.distinct()[0], assume_unique=True)
    return Sequences.from_matrix(spell(library.rng.permutation(unselected)[:_MOST_NEGATIVES], words.width))


def process_selex(experiment: Experiment, count: int, paper: bool, rng: np.random.Generator) -> Outcome:
    library, outcome = _Library(experiment, rng), Outcome(experiment)
    if not any(cycle.words and cycle.kmers.any() for cycle in library.cycles.values()):
        raise BindkitError(f"{experiment.name} has no reads from a selected cycle; add a cycle after 0")
    if len(library.cycles) > 1:
        markov, against = Markov(library.early_words), f"a fifth-order model of cycle {library.early_cycle}"
    else:  # A high order would learn the site itself.
        markov, against = (Markov(library.early_words.reshape(16, -1).sum(axis=1)), "the cycle's own dinucleotides")
    outcome.note("background", library.cycles[library.early_cycle].reads, f"reads behind {against}")
    shares = markov.kmer_shares()
    for number, own in sorted(library.cycles.items()):
        outcome.top_kmers[number] = float(np.log2((own.kmers + 5) / (shares * own.kmers.sum() + 5)).max())

    chosen = _choose_cycle(library, outcome, paper)
    cycle, words = library.cycles[chosen], library.cycles[chosen].words
    assert words is not None
    per_cycle = 2 ** (outcome.top_kmers[chosen] / chosen)
    what = f"of {cycle.reads:,.0f} reads of {library.read_length} bp; the best 8-mer gains {per_cycle:.2f}-fold a cycle"
    outcome.note("cycle", chosen, what)
    expected = shares * cycle.kmers.sum()
    enrichment.check_enrichment(outcome, cycle.kmers, expected, against)
    _check_agreement(outcome, library, chosen, shares, paper)
    evidence = enrichment.kmer_evidence(cycle.kmers, expected)
    _pick_probes(outcome, cycle, words, markov, evidence, count, paper)
    enrichment.check_consensus(outcome, PAPER_CONSENSUS if paper else None)
    if library.early_cycle <= 1 and library.early_cycle < chosen - library.early_cycle:
        outcome.negatives = _early_negatives(library, words)
    return outcome
