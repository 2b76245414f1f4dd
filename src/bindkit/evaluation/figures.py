"""Figures that compare methods."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bindkit.report.figures import BLUE, GREY, draw_heatmap, new_figure


def comparison_figure(results: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """One task: a panel per metric, a row per method, a dot per item, and the mean with its interval."""
    methods, metrics = list(dict.fromkeys(summary["method"])), list(dict.fromkeys(summary["metric"]))
    size = 2.2 + 2.7 * len(metrics), 1 + 0.33 * len(methods)
    figure, axes = new_figure(*size, 1, len(metrics), sharey=True, squeeze=False)
    for panel, metric in zip(axes[0], metrics, strict=True):
        dots, means = results[results["metric"] == metric], summary[summary["metric"] == metric]
        dots = dots[dots["method"].isin(methods)]
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(dots))
        panel.scatter(dots["value"], dots["method"].map(methods.index) + jitter, 7, GREY, alpha=0.45, linewidths=0)
        rows = means["method"].map(methods.index)
        panel.hlines(rows, means["low"], means["high"], BLUE, linewidth=2.5)
        panel.plot(means["mean"], rows, "o", color=BLUE)
        panel.set(xlabel=metric, yticks=range(len(methods)), yticklabels=methods, ylim=(len(methods) - 0.5, -0.5))
    return figure


def confusion_figure(calls: pd.DataFrame) -> Figure:
    """One family or pair: each method's calls, as shares of each true class."""
    methods, truths = (
        list(dict.fromkeys(calls["method"])),
        sorted(set(calls["true"]), key=lambda own: (own.islower(), own)),
    )
    called = [own for own in truths if own != "common"] + sorted(set(calls["called"]) - set(truths))
    columns = min(len(methods), 4)
    rows, side = -(-len(methods) // columns), min(1.5 + 0.1 * len(called), 3.2)
    figure, axes = new_figure(1.2 + side * columns, 0.2 + (side + 0.3) * rows, rows, columns, squeeze=False)
    for panel, method in zip(axes.flat, methods, strict=False):
        counts = calls[calls["method"] == method].pivot_table("count", "true", "called", aggfunc="sum")
        counts = counts.reindex(index=truths, columns=called).fillna(0)
        image = draw_heatmap(panel, counts.div(counts.sum(axis=1), axis=0), 0, 1)
        panel.set_title(method, fontsize=9)
    for panel in axes.flat[len(methods) :]:
        panel.set_visible(False)
    figure.colorbar(image, ax=axes, label="share of the row", shrink=0.7)
    return figure
