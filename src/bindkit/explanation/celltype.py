"""`celltype explain`: what a HAMPLE attends to."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from bindkit.celltype.features import Features, wide_bases
from bindkit.celltype.marks import BINS, MarkStore
from bindkit.celltype.model import Model, load_model
from bindkit.celltype.sheet import Sheet
from bindkit.celltype.sites import build_sites
from bindkit.dna.motif import consensus, information, letter_heights
from bindkit.dna.shape import SHAPES, base_shapes
from bindkit.errors import BindkitError
from bindkit.explanation.celltype_motifs import BATCH, decisive_motif, kernel_motifs
from bindkit.explanation.matching import match_motifs
from bindkit.io.bed import read_regions
from bindkit.io.files import FilePath, output_folder
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.motifs import Motif, write_meme
from bindkit.io.tables import TableSource
from bindkit.parallel import slices, thread_count
from bindkit.report.figures import draw_heatmap, new_figure
from bindkit.report.page import Report

MOST_SITES, _LEAST_BITS = 3000, 2


def _gates_and_attention(model: Model, features: Features) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Means over the sites, in the ensemble's first network."""
    network, count = model.networks[0], len(features.codes)
    pooled = [
        network.pooled(features.batch(np.arange(count)[part]), [network.cells])[0] for part in slices(count, BATCH)
    ]
    gates, attention = (
        torch.cat([getattr(own, name) for own in pooled], 2).mean(2).numpy() for name in ("gates", "attention")
    )
    names = network.source_names()
    gate_rows = [(model.cells[cell], *names[source], source, value) for (source, cell), value in np.ndenumerate(gates)]
    kernel_rows = [
        (model.cells[cell], *names[source], source, kernel, value)
        for (source, cell, kernel), value in np.ndenumerate(attention)
    ]
    columns = ["cell", "input", "expert", "source"]
    return pd.DataFrame(gate_rows, columns=[*columns, "gate"]), pd.DataFrame(
        kernel_rows, columns=[*columns, "kernel", "attention"]
    )


def _profiles(model: Model, features: Features) -> pd.DataFrame:
    """Shape and marks around the sites, each site weighted by its probability in each cell."""
    rows = np.arange(len(features.codes))
    weights, positions, parts = np.nan_to_num(model.probabilities(features, rows)), np.arange(BINS) - BINS // 2, []
    shapes = base_shapes(features.codes, model.encoding.shape_table) if model.encoding.shape_table.size else None
    marks = features.mark_inputs(rows)[0].numpy()
    for cell, name in enumerate(model.cells):
        signals = {shape: (positions, shapes[..., index]) for index, shape in enumerate(SHAPES) if shapes is not None}
        for index, mark in enumerate(model.marks):
            if features.marks and features.marks.present[cell, index]:
                signals[mark] = 100 * positions, marks[:, cell, index]
        for signal, (offsets, values) in signals.items():
            means = np.ma.filled(np.ma.average(np.ma.masked_invalid(values), 0, weights[:, cell]), np.nan)
            parts.append(pd.DataFrame({"signal": signal, "cell": name, "offset": offsets, "mean": means}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _profile_figure(profiles: pd.DataFrame, cells: list[str]) -> Figure:
    panels = profiles.groupby("signal", sort=False)
    rows = -(-panels.ngroups // 4)
    figure, axes = new_figure(10, 0.5 + 2 * rows, rows, 4, squeeze=False)
    lines = {}
    for panel, (signal, own) in zip(axes.flat, panels, strict=False):
        for cell, curve in own.groupby("cell", sort=False):
            lines[cell] = panel.plot(curve["offset"], curve["mean"], color=f"C{cells.index(cell)}", linewidth=1)[0]
        panel.set(title=signal, xlabel="bp from the site")
    for panel in axes.flat[panels.ngroups :]:
        panel.set_visible(False)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=6, frameon=False)
    return figure


def _heatmap(table: pd.DataFrame, label: str, digits: int | None) -> Figure:
    figure, axes = new_figure(3 + min(0.5 * table.shape[1], 7), 1.6 + 0.28 * len(table))
    figure.colorbar(draw_heatmap(axes, table, 0, table.max(axis=None), digits), label=label)
    return figure


def _experts(table: pd.DataFrame) -> pd.Series:
    return table["input"] + ", " + table["expert"]


def _motifs(
    model: Model, features: Features, attention: pd.DataFrame, wide: np.ndarray
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The whole model's motif, and then those of each sequence expert's most attended kernel."""
    of_dna = attention[attention["input"] != "marks"]
    kernels = of_dna.assign(cell=of_dna["cell"].where(of_dna["expert"] == "own", "all"))
    kernels = kernels.sort_values(["input", "attention"], ascending=[True, False]).drop_duplicates(["source", "cell"])
    logos = [logo for kind, own in kernels.groupby("input") for logo in kernel_motifs(model, features, kind, own)]
    names = (_experts(kernels) + ", " + kernels["cell"] + ", kernel " + kernels["kernel"].astype(str)).tolist()
    table = kernels.drop(columns="source").astype({"kernel": "Int64"}).set_axis(pd.Index(names, name="name"))
    if logos:
        table, logos = table.reindex(["whole model", *names]), [decisive_motif(model, features, wide), *logos]
    # A kernel that never responds has a flat logo, which Tomtom would match to anything.
    telling = [row for row, logo in enumerate(logos) if not row or information(logo).sum() >= _LEAST_BITS]
    logos = [logos[row] for row in telling]
    return table.iloc[telling].reset_index().assign(consensus=list(map(consensus, logos))), logos


def _report_motifs(report: Report, table: pd.DataFrame, logos: list[np.ndarray]) -> None:
    report.section(
        "Motifs",
        "First, the DNA that the whole model's highest predictions depend on. Then what most excites each expert's "
        "most attended kernel. Under each is Tomtom's best match, which a weak logo gets by chance.",
    )
    remarks = [f"like {own.match} (p = {own.match_p_value:.1g})" for own in table.itertuples()]
    report.logos(list(zip(table["name"], remarks, map(letter_heights, logos), strict=True)))
    report.table("kernels", table)
    write_meme(
        (Motif(name, name, logo, 100) for name, logo in zip(table["name"], logos, strict=True)),
        report.folder / "motifs.meme",
    )


@torch.no_grad()
def explain_celltype(
    model: FilePath,
    *,
    genome: Genome | FilePath,
    output: FilePath,
    regions: TableSource | None = None,
    sheet: TableSource | None = None,
    motifs: FilePath | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Write a report on a HAMPLE, as it behaves on `regions`. Returns its motifs and their matches."""
    torch.set_num_threads(thread_count(threads))
    hample, opened, listed = load_model(model), Genome.of(genome), None if sheet is None else Sheet.read(sheet)
    if listed is None and (hample.marks or regions is None):
        raise BindkitError("give --sheet: the model reads its tracks, and without REGIONS its peaks")
    sites = (
        build_sites(listed, hample.tf, opened, "block", seed).regions
        if regions is None and listed
        else read_regions(regions)
    )
    placed = np.flatnonzero(sites.starts < BuildCheck(opened, "the regions").add(sites))
    sites = sites.take(np.random.default_rng(seed).permutation(placed)[:MOST_SITES])
    output_folder(output)
    marks = MarkStore(listed, hample.cells, hample.marks, sites, opened, threads) if listed and hample.marks else None
    features = hample.features(sites, opened, marks, len(hample.cells), threads)
    gates, attention = _gates_and_attention(hample, features)

    kernels, logos = _motifs(hample, features, attention, wide_bases(sites, opened))
    kernels = kernels.join(match_motifs(logos, motifs)) if logos else kernels
    with Report(output, f"How {hample.tf} is predicted") as report:
        if logos:
            _report_motifs(report, kernels, logos)
        report.section("Gates", f"How much each cell draws on each expert, over {len(sites):,} sites.")
        by_cell = gates.pivot_table("gate", "cell", _experts(gates), "sum", sort=False)
        report.figure("gates", _heatmap(by_cell, "gate", 2))
        report.save("gates", gates)
        report.section("Attention", "Each kernel's mean weight, averaged over cells; attention.tsv has each.")
        by_kernel = attention.pivot_table("attention", _experts(attention), "kernel", sort=False)
        report.figure("attention", _heatmap(by_kernel, "attention", None))
        report.save("attention", attention)

        if len(profiles := _profiles(hample, features)):
            report.section(
                "Profiles", "Shape and normalised marks around the sites, weighted by each cell's probabilities."
            )
            report.figure("profiles", _profile_figure(profiles, hample.cells))
            report.save("profiles", profiles)
    return kernels
