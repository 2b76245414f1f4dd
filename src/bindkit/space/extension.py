"""Adding TFs to a model. They get dimensions of their own, so no score of the old TFs can change."""

from dataclasses import replace

import numpy as np

from bindkit.dna.random import with_random_flanks
from bindkit.errors import BindkitError
from bindkit.io.genome import Genome
from bindkit.space.classifier import PEAK_BASES, Classifier
from bindkit.space.embedding import MAX_DIMENSION, Embedding, Vectors
from bindkit.space.fitting import Fit
from bindkit.space.model import Head, Model
from bindkit.space.motifs import Motifs
from bindkit.space.probes import Probes
from bindkit.space.settings import Settings

_TRUST = 100_000  # Held-out probes are real evidence, so a clean separation may count for much.


def _side_by_side(old: Vectors, new: Vectors) -> Vectors:
    values = np.pad(old.values, [(0, len(new.values)), (0, new.values.shape[1])])
    values[len(old.values) :, old.values.shape[1] :] = new.values
    return Vectors(values, np.append(old.scales, new.scales))


def _classifier(base: Model, added: Model, head: str, fit: Fit) -> Classifier:
    """The old training data is gone, so each new TF enters the contest with its own likelihood ratio."""
    tfs = np.arange(len(added.factors))
    scorer, held_out = added.scorer(tfs, head), fit.held_out if fit.held_out.counts.min() > 0 else fit.probes
    length = max(PEAK_BASES, added.context)

    def scores(label: int | np.integer, count: int) -> np.ndarray:
        rows = fit.rng.choice(np.flatnonzero(held_out.labels == label), count)
        return scorer.scores(with_random_flanks(held_out.sequences.take(rows), length, fit.rng))

    offset = np.log(length / base.context / base.background_odds)
    sites = [scores(label, 200)[:, label] for label in tfs]
    return Classifier.one_by_one(sites, scores(len(tfs), 3000), offset, tfs, _TRUST)


def extend(base: Model, probes: Probes, settings: Settings, genome: Genome | None, threads: int | None) -> Model:
    known = {name.casefold() for name in base.tfs}
    if taken := [name for name in probes.tfs if name.casefold() in known]:
        raise BindkitError(f"the model already has {', '.join(taken[:5])}; rename yours, such as {taken[0]}_LAB")
    if base.cosine or settings.similarity == "cosine" or settings.ten_mers:
        raise BindkitError("TFs can be added only with dot similarity and without new 10-mers")
    dimension = min(settings.dimension, 2 * len(probes.tfs) + 14)
    if base.embedding.dimension + dimension > MAX_DIMENSION:
        raise BindkitError(f"a model has at most {MAX_DIMENSION} dimensions; add all your TFs in one step")
    settings = replace(settings, dimension=dimension, window=base.window, plus="rest" in base.heads, second_stage=False)
    fit = Fit(probes, settings, threads)
    added, old_count, new = fit.finish(genome), len(base.factors), np.arange(len(probes.tfs))

    heads, classifiers = {}, {name: _classifier(base, added, name, fit) for name in base.heads}
    order = np.concatenate([np.arange(old_count), old_count + 1 + new, [old_count]])  # Background stays last.
    for name, old in base.heads.items():
        own = added.heads[name]
        heads[name] = Head(
            _side_by_side(old.vectors, own.vectors).take(order),
            np.append(old.steps, own.steps)[order],
            old.nulls.joined(own.nulls),
            old.classifier.joined(classifiers[name]),
        )
    new_rows = np.pad(added.embedding.values, [(0, len(base.embedding.long_kmers)), (0, 0)])
    scales = np.append(base.embedding.scales, added.embedding.scales)
    new_families = np.flatnonzero([name not in base.family_names for name in added.family_names])
    return replace(
        base,
        factors=base.factors + added.factors,
        embedding=Embedding(np.hstack([base.embedding.values, new_rows]), scales, base.embedding.long_kmers),
        heads=heads,
        family_names=base.family_names + [added.family_names[index] for index in new_families],
        family_vectors=_side_by_side(base.family_vectors, added.family_vectors.take(new_families)),
        motifs=Motifs.of(base.motifs.each() + added.motifs.each()),
        provenance={**base.provenance, "added": [*base.provenance.get("added", []), added.provenance]},
        network=base.network.with_more_tfs(len(new)) if base.network else None,
        table_classifier=base.table_classifier and base.table_classifier.joined(classifiers["label"]),
        tokens=None,
    )
