"""`explain`: what a BindSpace has learned."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bindkit.analysis.bindspace import BindSpace
from bindkit.analysis.plots import plot_mutagenesis
from bindkit.dna.kmers import canonical_kmers, spell
from bindkit.dna.motif import consensus, letter_heights
from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError
from bindkit.explanation.matching import match_motifs
from bindkit.explanation.space_map import map_figure, space_map
from bindkit.io.files import FilePath, output_folder
from bindkit.io.inputs import Input
from bindkit.io.motifs import Motif, write_meme
from bindkit.io.tables import TableSource
from bindkit.parallel import ordered_map
from bindkit.report.figures import BLUE, GREY, ORANGE, new_figure
from bindkit.report.page import Report
from bindkit.space.groups import table_correlations
from bindkit.space.kernel import Scorer
from bindkit.space.model import Model, Names
from bindkit.space.motifs import aligned_motif
from bindkit.space.probes import read_probes
from bindkit.space.storage import load_model
from bindkit.space.vocabulary import KMERS, K

NEAREST_KMERS, NEAREST_TFS, SEPARATING_KMERS = 200, 5, 15


def _words(kmers: np.ndarray) -> list[str]:
    return Sequences.from_matrix(spell(canonical_kmers(K)[kmers], K)).strings()


def _weights(scorer: Scorer, column: int) -> np.ndarray:
    return scorer.column(column)[:KMERS] * scorer.units[column]


def _nearest_kmers(tfs: list[str], scorer: Scorer) -> pd.DataFrame:
    parts = []
    for column, tf in enumerate(tfs):
        weights = _weights(scorer, column)
        best = np.argsort(-weights, kind="stable")[:NEAREST_KMERS]
        parts.append(
            pd.DataFrame({"tf": tf, "rank": np.arange(1, len(best) + 1), "kmer": _words(best), "weight": weights[best]})
        )
    return pd.concat(parts, ignore_index=True)


def _nearest_tfs(model: Model, labels: np.ndarray) -> pd.DataFrame:
    tfs = model.tfs
    alike = table_correlations(model.embedding, model.heads["label"].vectors.take(np.arange(len(tfs))))
    np.fill_diagonal(alike, -np.inf)
    rows = [
        (tfs[label], rank, tfs[other], alike[label, other])
        for label in labels
        for rank, other in enumerate(np.argsort(-alike[label])[: min(NEAREST_TFS, len(tfs) - 1)], 1)
    ]
    return pd.DataFrame(rows, columns=["tf", "rank", "neighbour", "correlation"])


def _separating(model: Model, pair: np.ndarray) -> tuple[pd.DataFrame, Figure]:
    """Among the 8-mers that either TF favours, those whose standardised weights differ most."""
    scorer, names = model.scorer(pair), [model.tfs[label] for label in pair]
    weights = np.array([own / own.std() for own in (_weights(scorer, 0), _weights(scorer, 1))])
    favoured = np.argsort(-weights.max(axis=0), kind="stable")[:1000]
    order = favoured[np.argsort(weights[1, favoured] - weights[0, favoured], kind="stable")]
    chosen = np.append(order[:SEPARATING_KMERS], order[::-1][:SEPARATING_KMERS])
    table = pd.DataFrame(
        {
            "favours": np.repeat(names, SEPARATING_KMERS),
            "kmer": _words(chosen),
            "first": weights[0, chosen],
            "second": weights[1, chosen],
        }
    )
    figure, axes = new_figure(5.5, 5)
    axes.scatter(*weights[:, favoured], 6, GREY, alpha=0.5, linewidths=0)
    axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
    for (name, own), colour in zip(table.groupby("favours", sort=False), (BLUE, ORANGE), strict=True):
        axes.scatter(own["first"], own["second"], 16, colour, label=f"{name}: {', '.join(own['kmer'][:2])}, ...")
    axes.set(xlabel=f"weight for {names[0]} (standard deviations)", ylabel=f"weight for {names[1]}")
    figure.legend(loc="outside upper center")
    return table, figure


def explain(
    model: FilePath | None = None,
    *,
    output: FilePath,
    probes: TableSource | None = None,
    pair: Names = None,
    sequence: Input | None = None,
    motifs: FilePath | None = None,
    tf: Names = None,
    family: Names = None,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Write a report on a model (by default the shipped one) into the folder `output`. Returns a row per TF."""
    space = load_model(model)
    labels, paralogs = space.select(tf, family), None if pair is None else space.select(pair)
    if paralogs is not None and len(paralogs) != 2:
        raise BindkitError("a pair is two different TFs, such as --pair CEBPB,CEBPG")
    labelled = None if probes is None else read_probes(probes)
    substitutions = None if sequence is None else BindSpace(space).mutagenesis(sequence, tf=pair or tf, threads=threads)
    contributions = None if substitutions is None else plot_mutagenesis(substitutions)
    output_folder(output)
    scorer, tfs = space.scorer(labels, threads=threads), [space.tfs[label] for label in labels]
    logos = list(ordered_map(lambda column: aligned_motif(scorer.column(column)), range(len(labels)), threads))
    kmers, neighbours = _nearest_kmers(tfs, scorer), _nearest_tfs(space, labels)
    table = pd.DataFrame(
        {
            "tf": tfs,
            "family": [space.factors[label].family or None for label in labels],
            "consensus": map(consensus, logos),
        }
    )
    for title, own, column in [("nearest_kmers", kmers, "kmer"), ("nearest_tfs", neighbours, "neighbour")]:
        table[title] = table["tf"].map(own[own["rank"] <= 3].groupby("tf")[column].agg(" ".join))
    if motifs is not None:
        table = table.join(match_motifs(logos, motifs))

    with Report(output, "What the model has learned") as report:
        if contributions is not None:
            report.section(
                "Each base's contribution", "A letter's height is what the score loses, on average, if it changes."
            )
            report.figure("contributions", contributions)
            report.save("contributions", substitutions)
        if paralogs is not None:
            separating, figure = _separating(space, paralogs)
            report.section(
                "What separates the pair", "A dot is an 8-mer. Those far from the line tell the two TFs apart."
            )
            report.figure("pair", figure)
            report.table("pair", separating)
        report.section(
            "Map",
            "t-SNE of the space. Squares are TFs, and dots "
            + ("their best probes." if labelled else "simulated sites."),
        )
        points = space_map(space, scorer, labels, labelled, seed)
        report.figure("map", map_figure(points), "Nearness means similar binding; long distances mean little.")
        report.save("map", points)
        report.section("TFs", "nearest_kmers.tsv and nearest_tfs.tsv go further down each list.")
        report.table("tfs", table, most_rows=len(table))
        report.save("nearest_kmers", kmers)
        report.save("nearest_tfs", neighbours)
        report.section("Logos", "Each TF's 200 best 10-mers, aligned. motifs.meme holds them all.")
        cards = zip(tfs, table["family"].fillna(""), map(letter_heights, logos), strict=True)
        report.logos(sorted(cards, key=lambda card: card[1].casefold() or "~"))
        write_meme(
            (Motif(name, name, logo, 200) for name, logo in zip(tfs, logos, strict=True)), report.folder / "motifs.meme"
        )
    return table
