"""From probes to a finished model: embeddings, second stage, probabilities, nulls and motifs."""

import logging
from dataclasses import asdict, replace

import numpy as np

import bindkit
from bindkit.dna.random import with_random_flanks
from bindkit.dna.sequences import Sequences, canonical_strands
from bindkit.io.genome import Genome
from bindkit.parallel import ordered_map, single_threaded_blas, slices
from bindkit.space.background import Background
from bindkit.space.calibration import measure_nulls
from bindkit.space.classifier import Classifier, fit_weights
from bindkit.space.contest import candidate_crops, evidence, log_odds
from bindkit.space.embedding import Embedding, Vectors
from bindkit.space.groups import leaders, table_correlations
from bindkit.space.kernel import MAX_WINDOW, MIN_WINDOW, Scorer, table_steps
from bindkit.space.model import Factor, Head, Model
from bindkit.space.motifs import Motifs, aligned_motif, refined, trimmed
from bindkit.space.network import MAX_CONTEXT, Network, crop, train_network
from bindkit.space.plus import ridge_heads
from bindkit.space.prior import toward_motifs
from bindkit.space.probes import Probes, macro_f1
from bindkit.space.settings import Settings
from bindkit.space.trainer import Learned, Trainer

log = logging.getLogger(__name__)

_HELD_OUT_FOLDS, _MOST_HELD_OUT = 20, 20_000
# A call is worth making before it is the likeliest outcome, so background gets less than its share.
_BACKGROUND_DISCOUNT = 0.4
_ROWS_PER_TASK, _MOTIF_PROBES = 4096, 400
_MOST_EASE = 0.35  # A motif of very alike probes is too sharp to outweigh the table.


def hold_out(probes: Probes, rng: np.random.Generator) -> tuple[Probes, Probes]:
    """Training probes, and a twentieth of each class that can spare it. A tiny table has to serve as both."""
    is_held = probes.folds(max(_HELD_OUT_FOLDS, len(probes) // _MOST_HELD_OUT), rng) == 4
    if is_held.sum() < 10:
        return probes, probes
    return probes.take(~is_held), probes.take(is_held)


class Fit:
    """The part of training that decides the calls. `tune` stops here; `finish` adds what p-values need."""

    def __init__(self, probes: Probes, settings: Settings, threads: int | None = None) -> None:
        if not settings.window:  # The paper's window is as long as its probes.
            usual = np.clip(np.median(probes.sequences.lengths), MIN_WINDOW, MAX_WINDOW)
            settings = replace(settings, window=int(usual))
        self.settings, self.threads, self.cosine = settings, threads, settings.similarity == "cosine"
        self.rng = np.random.default_rng(settings.seed)
        self.context = int(
            np.clip(np.quantile(probes.sequences.lengths, 0.5, method="higher"), settings.window, MAX_CONTEXT)
        )
        self.probes = probes.with_background(self.rng)
        if settings.pooling == "best":  # Or a probe's length, and so its source, would give its label away.
            self.probes = replace(
                self.probes, sequences=with_random_flanks(self.probes.sequences, self.context, self.rng)
            )
        self.training, self.held_out = hold_out(self.probes, self.rng)
        self.background_odds = max(_BACKGROUND_DISCOUNT * float(self.probes.counts[-1] / probes.counts[:-1].mean()), 1)
        self.network: Network | None = None
        with single_threaded_blas():
            self._adopt(Trainer(self.training, settings, threads).run(self.held_out))
            self.motifs = list(ordered_map(self._motif, range(len(probes.tfs)), threads))
            if settings.motif_prior and not self.cosine:
                ease = min(max(np.nan_to_num(epoch["f1"]) for epoch in self.learned.history) ** 2, _MOST_EASE)
                self._adopt(toward_motifs(self.learned, self.motifs, settings.motif_prior * ease))
            if settings.second_stage:
                self.network = train_network(
                    self._crops(), self.training, settings.second_stage_epochs, self.rng, threads
                )
            self.classifier = self._classifier(self.scorer, self.learned.offsets, self.network)
            self.table_classifier = self._classifier(self.scorer, self.learned.offsets, None) if self.network else None

    def _adopt(self, learned: Learned) -> None:
        self.learned, self.embedding = learned, Embedding.quantise(learned.rows, learned.long_kmers)
        self.vectors, self.steps, self.scorer = self._fold(learned.labels)

    def _fold(self, real_vectors: np.ndarray) -> tuple[Vectors, np.ndarray, Scorer]:
        vectors = self.embedding.adopt(real_vectors)
        steps = table_steps(self.embedding, vectors, self.cosine)
        return (vectors, steps, Scorer(self.embedding, vectors, steps, self.settings.window, self.cosine, self.threads))

    def _crops(self) -> np.ndarray:
        """The second stage's input. The table's leading TF places the crop: a probe's label must not."""

        def work(rows: slice) -> np.ndarray:
            sequences = self.training.sequences.take(rows)
            if sequences.lengths.max() <= self.context:
                return crop(sequences, sequences.lengths // 2, self.context)
            scores = self.scorer.best(sequences)[0][:, :-1] * self.scorer.units[:-1]
            return candidate_crops(self.scorer, sequences, scores, self.context, 1)[0]

        return np.vstack(list(ordered_map(work, slices(len(self.training), _ROWS_PER_TASK), self.threads)))

    def _evidence(self, sequences: Sequences, scorer: Scorer, network: Network | None) -> tuple[np.ndarray, np.ndarray]:
        """The table's scores, background's last, and the network's log-odds for each TF."""

        def work(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            part = canonical_strands(sequences.take(rows))[0]
            scores, opinions = evidence(scorer, network, part, scorer.best(part)[0], self.context)
            return scores, 0 * scores[:, :-1] if opinions is None else opinions

        scores, opinions = zip(*ordered_map(work, slices(len(sequences), _ROWS_PER_TASK), self.threads), strict=True)
        return np.vstack(scores), np.vstack(opinions)

    def _classifier(self, scorer: Scorer, offsets: np.ndarray, network: Network | None) -> Classifier:
        scores, opinions = self._evidence(self.held_out.sequences, scorer, network)
        offsets, sizes = offsets[:-1] - offsets[-1], np.log(self.training.counts[:-1].clip(1))
        leads, sizes = scores[:, :-1] - scores[:, -1:] + offsets, sizes - sizes.mean()
        features = np.stack(np.broadcast_arrays(leads, opinions, sizes, 1), axis=-1, dtype=np.float32)
        lead, second, size, constant = fit_weights(features, self.held_out.labels, self.background_odds)
        # A classifier discounts sequences longer than the context, which these weights already allow for.
        constant += np.log(np.maximum(self.held_out.sequences.lengths / self.context, 1)).mean()
        ones, biases = np.ones(len(sizes)), lead * offsets + size * sizes + constant
        weights = np.array([lead * ones, -lead * ones, second * ones, biases], np.float32)
        return Classifier(*weights, pools=np.arange(len(sizes)))  # type: ignore[misc]

    def macro_f1(self, probes: Probes) -> float:
        with single_threaded_blas():
            scores, opinions = self._evidence(probes.sequences, self.scorer, self.network)
        odds = log_odds(
            self.classifier, self.table_classifier, scores, opinions, probes.sequences.lengths / self.context
        )
        return macro_f1(probes.labels, np.pad(odds, [(0, 0), (0, 1)]).argmax(axis=1), len(probes.tfs))

    def _head(self, vectors: Vectors, steps: np.ndarray, classifier: Classifier, background: Background) -> Head:
        settings, tfs = self.settings, np.arange(len(self.probes.tfs))
        scorer = Scorer(self.embedding, vectors.take(tfs), steps[tfs], settings.window, self.cosine, self.threads)
        nulls = measure_nulls(scorer, background, self.training, settings.null_windows, settings.seed, self.threads)
        return Head(vectors, steps, nulls, classifier)

    def _motif(self, label: int) -> np.ndarray:
        probes = self.probes.sequences.take(np.flatnonzero(self.probes.labels == label)[: 2 * _MOTIF_PROBES])
        best = probes.take(np.argsort(-self.scorer.best(probes)[0][:, label], kind="stable")[:_MOTIF_PROBES])
        return trimmed(
            refined(aligned_motif(self.scorer.column(label)), self.scorer.best_windows(best, label), margin=5)
        )

    def finish(self, genome: Genome | None = None) -> Model:
        settings, probes, f1 = self.settings, self.probes, self.macro_f1(self.held_out)
        log.info("held-out F1 of the calls: %.3f; now calibrating p-values", f1)
        background, tfs = Background(genome, self.rng), np.arange(len(probes.tfs))
        with single_threaded_blas():
            heads = {"label": self._head(self.vectors, self.steps, self.classifier, background)}
            for against in ("rest", "background") if settings.plus else ():
                real, offsets = ridge_heads(
                    self.scorer, self.training, against, self.cosine, settings.seed, self.threads
                )
                vectors, steps, scorer = self._fold(real)
                heads[against] = self._head(vectors, steps, self._classifier(scorer, offsets, None), background)
            leading = leaders(table_correlations(self.embedding, self.vectors.take(tfs)))
        families = np.reshape(list(self.learned.families.values()), (-1, settings.dimension))
        groups, backgrounds = [probes.tfs[leader] for leader in leading], [background.name] * len(tfs)
        described = probes.tfs, probes.families, probes.evidence, probes.counts.tolist(), groups, backgrounds
        return Model(
            factors=list(map(Factor, *described)),
            embedding=self.embedding,
            heads=heads,
            family_names=list(self.learned.families),
            family_vectors=self.embedding.adopt(families),
            motifs=Motifs.of(self.motifs),
            window=settings.window,
            context=self.context,
            cosine=self.cosine,
            background_odds=self.background_odds,
            provenance={
                "bindkit": bindkit.__version__,
                "settings": asdict(settings),
                "history": self.learned.history,
                "held_out_f1": f1,
            },
            network=self.network,
            table_classifier=self.table_classifier,
            tokens=self.learned.tokens if settings.keep_tokens else None,
        )
