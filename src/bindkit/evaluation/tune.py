"""Choosing settings by stratified cross-validation."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bindkit.errors import BindkitError
from bindkit.io.files import FilePath, open_output, output_folder
from bindkit.io.tables import TableSource
from bindkit.parallel import ordered_map, single_threaded_blas
from bindkit.progress import quiet, track
from bindkit.report.figures import BLUE, GREY, ORANGE, new_figure
from bindkit.report.page import Report
from bindkit.space.fitting import Fit
from bindkit.space.probes import Probes, read_probes
from bindkit.space.settings import Settings, choose_settings

log = logging.getLogger(__name__)

# The paper's values, plus its final dimension and the default recipe's learning rate.
PAPER_SEARCH: dict[str, list[Any]] = {
    "learning_rate": [0.01, 0.02, 0.05, 0.1, 0.2],
    "dimension": [50, 100, 150, 200, 300],
    "negatives": [3, 5, 10, 15],
    "dropout": [0.0, 0.001, 0.01, 0.1],
}
MAX_CANDIDATES = 10_000

Candidate = dict[str, Any]


@dataclass(frozen=True)
class Tuned:
    """`best` can be passed to `BindSpace.fit` as keywords; `trials` has a row per candidate and fold."""

    best: Candidate
    trials: pd.DataFrame


def _fold_f1(probes: Probes, folds: np.ndarray, task: tuple[Settings, int]) -> float:
    settings, fold = task
    return Fit(probes.take(folds != fold), settings, 1).macro_f1(probes.take(folds == fold))


def _figure(summary: pd.DataFrame) -> Figure:
    figure, axes = new_figure(7, 3.2)
    colours = np.where(summary["f1"] == summary["f1"].max(), ORANGE, np.where(summary["stage"] == "recipe", GREY, BLUE))
    axes.vlines(summary["candidate"], summary["f1"] - summary["sd"], summary["f1"] + summary["sd"], colours)
    axes.scatter(summary["candidate"], summary["f1"], c=colours)
    axes.set(xlabel="candidate", ylabel="macro F1, mean and sd over folds")
    axes.locator_params(axis="x", integer=True)
    return figure


def tune(
    probes: TableSource,
    *,
    output: FilePath | None = None,
    recipe: str = "default",
    grid: Mapping[str, Sequence[Any]] | None = None,
    samples: int = 20,
    folds: int = 5,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Tuned:
    """Try every combination in `grid`, or else the paper's search: `samples` draws, then one setting at a time."""
    if folds < 2 or samples < 1:
        raise BindkitError("tuning needs at least 2 folds and 1 sample")
    space = {name.replace("-", "_"): list(values) for name, values in (grid or PAPER_SEARCH).items()}
    if not 0 < np.prod([len(values) for values in space.values()], dtype=float) <= MAX_CANDIDATES:
        raise BindkitError(f"a grid must have 1 to {MAX_CANDIDATES:,} combinations")
    combinations = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    for candidate in combinations:
        choose_settings(recipe, **candidate)
    if output is not None:
        output_folder(output)
    rng = np.random.default_rng(seed)
    labelled = read_probes(probes).with_background(rng)
    if labelled.counts.min() < folds:
        raise BindkitError(f"{folds} folds need {folds} probes of every TF; one has {labelled.counts.min()}")
    work = partial(_fold_f1, labelled, labelled.folds(folds, rng))
    results: dict[Settings, tuple[str, Candidate, list[float]]] = {}

    def attempt(stage: str, candidates: list[Candidate]) -> Candidate:
        """The best candidate so far, after these."""
        fresh = {choose_settings(recipe, **({"seed": seed} | own)): own for own in candidates}
        tasks = [(settings, fold) for settings in fresh if settings not in results for fold in range(folds)]
        scores = track(ordered_map(work, tasks, threads, scheduler), stage.capitalize(), len(tasks))
        with quiet("bindkit.space"), single_threaded_blas():
            for (settings, fold), f1 in zip(tasks, scores, strict=True):
                results.setdefault(settings, (stage, fresh[settings], []))[2].append(f1)
                if fold == folds - 1:
                    log.info("F1 %.4f with %s", np.mean(results[settings][2]), fresh[settings] or "the recipe")
        return max(results.values(), key=lambda result: np.mean(result[2]))[1]

    if grid:
        best = attempt("grid", combinations)
    else:
        attempt("recipe", [{}])
        best = attempt("sampled", [combinations[index] for index in rng.permutation(len(combinations))[:samples]])
        for name, values in space.items():
            best = attempt(f"varying {name}", [best | {name: value} for value in values])

    trials = pd.DataFrame(
        {
            "candidate": number,
            "stage": stage,
            **{name: getattr(settings, name) for name in space},
            "fold": fold,
            "f1": f1,
        }
        for number, (settings, (stage, _, scores)) in enumerate(results.items(), 1)
        for fold, f1 in enumerate(scores, 1)
    )
    tuned = Tuned({"recipe": recipe, **best}, trials)
    if output is not None:
        _write_report(tuned, list(space), output)
    return tuned


def _write_report(tuned: Tuned, varied: list[str], folder: FilePath) -> None:
    summary = tuned.trials.groupby(["candidate", "stage", *varied], as_index=False)["f1"].agg(f1="mean", sd="std")
    with Report(folder, "Choosing settings") as report:
        with open_output(report.folder / "best.json") as stream:
            stream.write(json.dumps(tuned.best, indent=2).encode() + b"\n")
        report.section("Best settings", f"{json.dumps(tuned.best)}. To use them: bindkit train --settings best.json")
        report.figure("candidates", _figure(summary), "The best is orange. Gaps smaller than the bars mean little.")
        report.table("candidates", summary.sort_values("f1", ascending=False))
        report.save("trials", tuned.trials)
