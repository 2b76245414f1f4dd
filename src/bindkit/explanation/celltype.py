"""`celltype explain`: what a HAMPLE attends to."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from bindkit.celltype.experts import respond
from bindkit.celltype.features import Features
from bindkit.celltype.marks import BINS, MarkStore
from bindkit.celltype.model import Model, load_model
from bindkit.celltype.sheet import Sheet
from bindkit.celltype.sites import build_sites
from bindkit.dna.motif import consensus, letter_heights
from bindkit.dna.sequences import UNKNOWN
from bindkit.dna.shape import SHAPES, base_shapes
from bindkit.errors import BindkitError
from bindkit.explanation.matching import match_motifs
from bindkit.io.bed import read_regions
from bindkit.io.files import FilePath, output_folder
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.motifs import Motif, write_meme
from bindkit.io.tables import TableSource
from bindkit.parallel import slices, thread_count
from bindkit.report.figures import draw_heatmap, new_figure
from bindkit.report.page import Report

MOST_SITES, KERNELS_SHOWN = 3000, 8
_TOP_SHARE, _BATCH, _FLANK = 0.1, 256, 2


def _gates_and_attention(model: Model, features: Features) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Means over the sites, in the ensemble's first network."""
    network, count = model.networks[0], len(features.codes)
    pooled = [
        network.pooled(features.batch(np.arange(count)[part]), [network.cells])[0] for part in slices(count, _BATCH)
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


def _kernel_motifs(model: Model, features: Features, kind: str, chosen: pd.DataFrame) -> list[np.ndarray]:
    """For each chosen kernel, the bases under its best position in the sites that excite it most."""
    network, rows = model.networks[0], np.arange(len(features.codes))
    index = network.kinds.index(kind)
    experts = network.banks[index]
    peaks = []
    for part in slices(len(rows), _BATCH):
        patches = experts.patches(network.latents(features.batch(rows[part]))[index])
        sources = experts.sources(respond(patches, experts.weights(1, True))[0].view(*patches.shape[:3], -1))
        maps = [
            sources[own.source % len(sources)][
                model.cells.index(own.cell) if own.expert == "own" else 0, :, :, own.kernel
            ]
            for own in chosen.itertuples()
        ]
        peaks.append(torch.stack(maps).max(2))
    heights, places = (torch.cat(own, 1).numpy() for own in zip(*peaks, strict=True))
    margin = (experts.kernel - 1) // 2 + _FLANK
    padded, motifs = np.pad(features.codes, [(0, 0), (margin, margin + 1)], constant_values=UNKNOWN), []
    for height, place in zip(heights, places, strict=True):
        top = np.argsort(-height, kind="stable")[: max(int(_TOP_SHARE * len(rows)), 5)]
        counts = (
            np.eye(5, 4)[padded[top[:, None], place[top, None] + np.arange(experts.kernel + 2 * _FLANK)]].sum(axis=0)
            + 0.5
        )
        motifs.append(counts / counts.sum(axis=1, keepdims=True))
    return motifs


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
    """Write a report on a HAMPLE, as it behaves on `regions`. Returns the most attended kernels and their matches."""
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

    # A shared kernel is one kernel, whichever cell looks through it.
    kernels = attention[attention["input"] != "marks"].drop_duplicates(["source", "kernel", "attention"])
    kernels = (
        kernels.sort_values("attention", ascending=False)
        .groupby("input")
        .head(KERNELS_SHOWN)
        .sort_values("input", kind="stable")
    )
    logos = [logo for kind, own in kernels.groupby("input") for logo in _kernel_motifs(hample, features, kind, own)]
    kernels = kernels.assign(
        cell=kernels["cell"].where(kernels["expert"] == "own", "all"), consensus=list(map(consensus, logos))
    )
    kernels = kernels.drop(columns="source").reset_index(drop=True)

    def experts(table: pd.DataFrame) -> pd.Series:
        return table["input"] + ", " + table["expert"]

    with Report(output, f"How {hample.tf} is predicted") as report:
        report.section("Gates", f"How much each cell draws on each expert, over {len(sites):,} sites.")
        report.figure(
            "gates", _heatmap(gates.pivot_table("gate", "cell", experts(gates), "sum", sort=False), "gate", 2)
        )
        report.save("gates", gates)
        report.section(
            "Attention", "Each kernel's mean weight. The cells' own experts are averaged here; attention.tsv has each."
        )
        report.figure(
            "attention",
            _heatmap(attention.pivot_table("attention", experts(attention), "kernel", sort=False), "attention", None),
        )
        report.save("attention", attention)
        if logos:
            kernels = kernels.join(match_motifs(logos, motifs))
            titles = (experts(kernels) + ", " + kernels["cell"] + ", kernel " + kernels["kernel"].astype(str)).tolist()
            remarks = [f"like {own.match} (p = {own.match_p_value:.1g})" for own in kernels.itertuples()]
            report.section(
                "Motifs", "The DNA that most excites the most attended kernels, and Tomtom's best match for it."
            )
            report.logos(list(zip(titles, remarks, map(letter_heights, logos), strict=True)))
            report.table("kernels", kernels)
            write_meme(
                (Motif(name, name, logo, 100) for name, logo in zip(titles, logos, strict=True)),
                report.folder / "motifs.meme",
            )
        if len(profiles := _profiles(hample, features)):
            report.section(
                "Profiles", "Shape and normalised marks around the sites, weighted by each cell's probabilities."
            )
            report.figure("profiles", _profile_figure(profiles, hample.cells))
            report.save("profiles", profiles)
    return kernels
