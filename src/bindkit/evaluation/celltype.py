"""`celltype evaluate`: the HAMPLE paper's experiments, on the test sites."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bindkit.celltype.settings import choose_settings
from bindkit.celltype.sites import Sites
from bindkit.errors import BindkitError, match_name, split_names
from bindkit.evaluation.evaluate import Evaluation, report_task
from bindkit.evaluation.grids import GRIDS, Run, Runner, variants
from bindkit.evaluation.metrics import aupr, auroc, calibration_error, summarise
from bindkit.evaluation.results import Results
from bindkit.io.files import FilePath, file_name, output_folder
from bindkit.io.genome import Genome
from bindkit.io.modelfile import read_model, write_model
from bindkit.io.tables import TableSource, is_frame
from bindkit.parallel import ordered_map
from bindkit.progress import quiet, track
from bindkit.report.figures import draw_heatmap, new_figure
from bindkit.report.page import Report

log = logging.getLogger(__name__)

MIN_POSITIVES = 5
_SHARED = "shared and specific sites"
_MARK_REACH = 5050

Predictions = dict[Run, dict[str, np.ndarray]]


def _predictions(runner: Runner, runs: list[Run], folder: Path, scheduler: str | None) -> Predictions:
    paths, done = {run: folder / f"{runner.key(run)}.safetensors" for run in runs}, Predictions()
    left = [run for run, path in paths.items() if not path.exists()]
    log.info("%d runs, of which %d are already done", len(paths), len(paths) - len(left))
    finished = track(ordered_map(runner, left, 1, scheduler), "Runs", len(left))
    with quiet("bindkit.celltype"):
        for run, predictions in zip(left, finished, strict=True):
            write_model(paths[run], "run", 1, predictions, {"run": repr(run)})
    for run, path in paths.items():
        with read_model(path, "run", 1) as (predictions, _):
            done[run] = predictions
    return done


def _cells(
    test: Sites, predictions: np.ndarray, rows: np.ndarray | bool = True
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each cell with enough positives among `rows`: its labels and predictions."""
    for cell, labels, own in zip(test.cells, test.labels.T, predictions.T, strict=True):
        usable = (labels >= 0) & ~np.isnan(own) & rows
        if labels[usable].sum() >= MIN_POSITIVES:
            yield cell, labels[usable] == 1, own[usable]


def _score(
    results: Results,
    task: str,
    method: str,
    tf: str,
    test: Sites,
    predictions: np.ndarray,
    rows: np.ndarray | bool = True,
) -> None:
    for cell, labels, own in _cells(test, predictions, rows):
        results.add(task, f"{tf} {cell}", method, auROC=auroc(labels, own), auPR=aupr(labels, own))


def _score_grid(results: Results, grid: str, named: list[tuple[str, Run]], done: Predictions, test: Sites) -> None:
    tf = named[0][1].tf
    if grid == "new-cells":
        by_cell = [done[run][tf] for _, run in named[:-1]]
        own = np.column_stack([values[:, cell] for cell, values in enumerate(by_cell)])
        others = np.column_stack([np.delete(values, cell, axis=1).mean(axis=1) for cell, values in enumerate(by_cell)])
        # Sequence alone knows nothing of the held-out cell either: it is the mean of the other cells' outputs.
        alone = done[named[-1][1]][tf]
        alone = (alone.sum(axis=1, keepdims=True) - alone) / (len(test.cells) - 1)
        for method, values in {"held out": own, "other cells' mean": others, named[-1][0]: alone}.items():
            _score(results, grid, method, tf, test, values)
        return
    for method, run in named:
        _score(results, grid, method, tf, test, done[run][tf])
    if grid == "models":
        default, cells_bound = done[named[0][1]][tf], (test.labels == 1).sum(axis=1)
        _score(results, _SHARED, "bound in several cells", tf, test, default, cells_bound != 1)
        _score(results, _SHARED, "bound in one cell", tf, test, default, cells_bound <= 1)
        for cell, labels, values in _cells(test, default):
            results.add(
                "calibration", f"{tf} {cell}", "bindkit", **{"calibration error": calibration_error(values, labels)}
            )


def _cross_factor(runner: Runner, done: Predictions) -> pd.DataFrame:
    """Each TF's model on each TF's test sites, less those near a site that the model was fitted on."""
    rows = []
    for trained in runner.sites:
        sites = runner.study(trained).sites
        seen = sites.regions.take(np.setdiff1d(np.arange(len(sites.labels)), sites.rows("test")))
        seen = replace(seen, starts=seen.starts - _MARK_REACH, ends=seen.ends + _MARK_REACH)
        for tested, predictions in done.get(Run(trained, runner.base), {}).items():
            if tested in runner.sites:
                test = runner.study(tested).sites.take(runner.study(tested).sites.rows("test"))
                rows += [
                    (trained, tested, cell, auroc(*own))
                    for cell, *own in _cells(test, predictions, ~test.regions.overlaps(seen))
                ]
    return pd.DataFrame(rows, columns=["trained", "tested", "cell", "auROC"])


def evaluate_celltype(
    sheet: TableSource,
    *,
    tfs: str | Sequence[str],
    genome: Genome | FilePath,
    output: FilePath,
    sites: TableSource | None = None,
    grids: str | Sequence[str] = "models",
    shape_table: FilePath | None = None,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Train each grid's variants for each TF, and report on them in the folder `output`. `settings` apply to all."""
    names, wanted = split_names(tfs), [match_name(name, [*GRIDS, "all"], "grid") for name in split_names(grids)]
    is_folder = sites is not None and not is_frame(sites) and Path(sites).is_dir()
    if not names or (sites is not None and not is_folder and len(names) > 1):
        raise BindkitError("name one TF for a table of sites, or several for a folder with a TF.tsv each")
    tables = {tf: Path(sites) / f"{file_name(tf)}.tsv" if is_folder else sites for tf in names}  # type: ignore[arg-type]
    path = genome.path if isinstance(genome, Genome) else genome
    runner = Runner(
        sheet, path, tables, choose_settings("default", **settings), shape_table, device, None if scheduler else threads
    )
    plan = {
        (grid, tf): list(variants(grid, runner.study(tf), settings))
        for grid in (GRIDS if "all" in wanted else wanted)
        for tf in names
    }
    if any(
        not len(runner.study(tf).sites.rows("test"))
        or ((grid == "new-cells") > (len(runner.study(tf).sites.cells) > 1))
        for grid, tf in plan
    ):
        raise BindkitError("every TF needs test sites and, to hold a cell out, two or more cells")
    runs = list(dict.fromkeys(run for named in plan.values() for _, run in named))
    done, results = _predictions(runner, runs, output_folder(output_folder(output) / "runs"), scheduler), Results()
    for (grid, tf), named in plan.items():
        labelled = runner.study(tf).sites
        _score_grid(results, grid, named, done, labelled.take(labelled.rows("test")))
    if not results.values:
        raise BindkitError(f"no cell has {MIN_POSITIVES} bound test sites")
    table = results.table()
    evaluation = Evaluation(table, summarise(table), _cross_factor(runner, done))
    _write_report(evaluation, output)
    return evaluation


def _write_report(evaluation: Evaluation, folder: FilePath) -> None:
    texts = GRIDS | {
        _SHARED: "The default on sites bound in several cells, or in just one, each beside the sites bound in none.",
        "calibration": "The mean gap between the default's probabilities and the share of sites that are bound.",
    }
    with Report(folder, "How well are cell types told apart?") as report:
        report.save("results", evaluation.results)
        report.save("summary", evaluation.summary)
        for task in dict.fromkeys(evaluation.summary["task"]):
            report.section(task.capitalize(), f"{texts[task]} A dot is one TF in one cell.")
            report_task(report, task, evaluation.results, evaluation.summary)
        if evaluation.details["tested"].nunique() > 1:
            crossed = evaluation.details.pivot_table("auROC", "trained", "tested")
            figure, axes = new_figure(2.5 + 0.5 * crossed.shape[1], 1.5 + 0.4 * len(crossed))
            figure.colorbar(draw_heatmap(axes, crossed, 0.5, 1, 2), label="auROC")
            axes.set(xlabel="tested on", ylabel="trained on")
            report.section("Cross-factor prediction", "Each TF's default model on the other TFs' test sites.")
            report.figure("cross_factor", figure)
            report.save("cross_factor", evaluation.details)
