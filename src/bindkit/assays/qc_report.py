"""The QC report of `prepare`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bindkit.assays.sheet import Outcome
from bindkit.io.files import FilePath
from bindkit.report.figures import BLUE, GREY, ORANGE, new_figure
from bindkit.report.page import Report

_MOST_LABELLED = 12


def _cycles_figure(outcomes: list[Outcome]) -> Figure:
    figure, axes = new_figure(6, 3.6)
    for outcome in outcomes:
        style = {} if len(outcomes) <= _MOST_LABELLED else {"color": BLUE if outcome.is_kept else ORANGE, "alpha": 0.4}
        cycles, values = list(outcome.top_kmers), list(outcome.top_kmers.values())
        axes.plot(cycles, values, "o-" if outcome.is_kept else "x--", label=outcome.experiment.name, **style)
    axes.set(xlabel="cycle", ylabel="log2 enrichment of the best 8-mer")
    axes.locator_params(axis="x", integer=True)
    if len(outcomes) <= _MOST_LABELLED:
        axes.legend()
    return figure


def _rules_figure(qc: pd.DataFrame) -> Figure:
    judged = qc[qc["result"].isin(["passed", "failed"])]
    rules = list(dict.fromkeys(judged["rule"]))
    figure, axes = new_figure(6, 1 + 0.5 * len(rules))
    heights = judged["rule"].map(rules.index) + np.random.default_rng(0).uniform(-0.2, 0.2, len(judged))
    for result, colour in {"passed": BLUE, "failed": ORANGE}.items():
        own = judged["result"] == result
        axes.scatter((judged["value"] / judged["limit"]).clip(0.05)[own], heights[own], 18, colour, label=result)
    axes.axvline(1, color=GREY)
    axes.set(xscale="log", xlabel="value / least allowed", yticks=range(len(rules)), yticklabels=rules)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def write_qc_report(outcomes: list[Outcome], qc: pd.DataFrame, folder: FilePath) -> None:
    with Report(folder, "Quality of the experiments") as report:
        summary = pd.DataFrame(
            {
                "experiment": own.experiment.name,
                "tf": own.experiment.tf,
                "assay": own.experiment.assay,
                "status": "kept" if own.is_kept else "dropped",
                "probes": len(own.probes) * own.is_kept,
                "failed": ", ".join(check.rule for check in own.checks if check.result == "failed"),
            }
            for own in outcomes
        )
        report.section("Experiments", f"{(summary['status'] == 'kept').sum()} of {len(summary)} were kept.")
        report.table("experiments", summary)
        report.figure("rules", _rules_figure(qc), "Each point is an experiment. Left of the line, it fails the rule.")
        if selex := [own for own in outcomes if own.top_kmers]:
            report.figure("cycles", _cycles_figure(selex), "A selection that works gains enrichment every cycle.")
        report.section(
            "Rules",
            "Unless the paper's preset is used, count thresholds and the correlation between cycles allow for each "
            "library's depth; the reason says how.",
        )
        report.table("qc", qc, most_rows=2000)
