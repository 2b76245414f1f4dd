"""Figures of `enrich` and `mutagenesis` results."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bindkit.analysis.enrich import FDR
from bindkit.errors import BindkitError
from bindkit.io.files import FilePath
from bindkit.report.figures import BLUE, GREY, draw_letters, new_figure, save_figure

_MOST_GROUPS, _MOST_PANELS = 15, 6


def plot_enrichment(table: pd.DataFrame, path: FilePath | None = None) -> Figure:
    """The best TF of each leading group."""
    shown = table[table["rank_in_group"] == 1].head(_MOST_GROUPS)[::-1]
    others = shown["group"].map(table[table["q_value"] < FDR]["group"].value_counts() - 1).fillna(0)
    names = [f"{tf} +{more:.0f} alike" if more else tf for tf, more in zip(shown["tf"], others, strict=True)]
    figure, (left, right) = new_figure(8, 1.2 + 0.27 * len(shown), 1, 2, sharey=True)
    left.barh(range(len(shown)), -np.log10(shown["q_value"]), color=np.where(shown["q_value"] < FDR, BLUE, GREY))
    left.axvline(-np.log10(FDR), color="black", linewidth=0.7)
    left.set(yticks=range(len(shown)), yticklabels=names, xlabel=f"-log10 q (line: FDR {FDR:.0%})")
    right.hlines(range(len(shown)), 100 * shown["background_share"], 100 * shown["share"], GREY, linewidth=0.7)
    for column, colour, label in [("background_share", GREY, "background"), ("share", BLUE, "input")]:
        right.plot(100 * shown[column], range(len(shown)), "o", color=colour, label=label)
    right.set(xlabel="sequences with a site (%)", xlim=0)
    figure.legend(loc="outside upper right", ncols=2)
    if path is not None:
        save_figure(figure, path)
    return figure


def plot_mutagenesis(table: pd.DataFrame, path: FilePath | None = None) -> Figure:
    """For each sequence and TF: what each base is worth, above the effect of each substitution."""
    panels = table.groupby(["name", "tf"], sort=False)
    if not 0 < panels.ngroups <= _MOST_PANELS:
        raise BindkitError(
            f"a figure shows 1 to {_MOST_PANELS} pairs of sequence and TF, not {panels.ngroups}; use --tf"
        )
    width = min(2.5 + 0.13 * panels["position"].nunique().max(), 18)
    figure, axes = new_figure(width, 2.6 * panels.ngroups, 2 * panels.ngroups)
    for ((name, tf), own), above, below in zip(panels, axes[::2], axes[1::2], strict=True):
        first, (refs, alts) = (own["position"].min(), (own[allele].map("ACGT".index) for allele in ("ref", "alt")))
        deltas, worth = np.zeros((2, own["position"].max() - first + 1, 4))
        deltas[own["position"] - first, alts] = own["delta"].fillna(0)
        worth[own["position"] - first, refs] = -deltas.sum(axis=1)[own["position"] - first] / 3
        draw_letters(above, worth, first)
        above.set(title=f"{tf} in {name}", ylabel="mean loss", xticks=[])
        limit, edges = np.abs(deltas).max() + 1e-9, (first - 0.5, first + len(deltas) - 0.5, 3.5, -0.5)
        image = below.imshow(deltas.T, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=edges)
        below.set(yticks=range(4), yticklabels=list("ACGT"), ylabel="changed to", xlabel="position")
        below.ticklabel_format(axis="x", style="plain", useOffset=False)
        figure.colorbar(image, ax=[above, below], label="change in score", pad=0.01)
    if path is not None:
        save_figure(figure, path)
    return figure
