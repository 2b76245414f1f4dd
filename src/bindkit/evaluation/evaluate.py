"""`evaluate`: bindkit and its baselines, trained on one split and put through the same tasks."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from bindkit.assays.discovery import fitted_motif
from bindkit.assays.names import Names
from bindkit.dna.motif import with_pseudocount
from bindkit.errors import BindkitError, match_name, require
from bindkit.evaluation import in_vitro, in_vivo
from bindkit.evaluation.figures import comparison_figure, confusion_figure
from bindkit.evaluation.methods import Method, SpaceMethod
from bindkit.evaluation.metrics import summarise
from bindkit.evaluation.motif_baseline import MotifMethod
from bindkit.evaluation.results import Bench, Results
from bindkit.io.files import FilePath, output_folder
from bindkit.io.genome import Genome
from bindkit.io.motifs import read_motifs
from bindkit.io.tables import TableSource, read_table
from bindkit.report.page import Report
from bindkit.space.fitting import Fit
from bindkit.space.model import Model
from bindkit.space.probes import Probes, read_probes
from bindkit.space.settings import choose_settings
from bindkit.space.storage import load_model

log = logging.getLogger(__name__)

BASELINES = ("motif", "lasso", "binary-lasso", "cnn")
_ASSAYS = ("chip", "open", "pbm", "kmers")
_MOST_PANELS = 4
_TASKS = {
    "held-out probes": "Which TF selected each probe? A dot is a TF, judged against all the other probes.",
    "PBM": "Do scores follow the brightest 5,000 probes' intensities, and better than a relative's scores do?",
    "paralogs on arrays": "Which of two TFs prefers a probe? The preferences are derived from their intensities.",
    "k-mer modules": "Is a set of k-mers nearest to the label of its own family?",
    "peaks against flanks": "150 bp at each summit against 300 bp upstream. Base composition alone can win this.",
    "peaks against shuffles": "150 bp at each summit against a shuffle with the same dinucleotides.",
    "peaks against GC-matched genome": "150 bp at each summit against genomic DNA with as much GC.",
    "bound against unbound open chromatin": "300 bp of open chromatin with a peak of the TF against that without.",
    "right family on top": "The share of a TF's peaks whose strongest TF, out of all, is of its family.",
    "paralog pairs": "The 100 strongest peaks that only one of two relatives has: which is it?",
    "calls within a family": "Among the relatives assayed in one cell, how often is the assayed TF called?",
}


@dataclass(frozen=True)
class Evaluation:
    """`results` has a row per task, metric, item and method; `summary` has their means and tests.

    `details` counts true against called TFs or, for cell types, holds the cross-factor results.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    details: pd.DataFrame


def motif_method(path: FilePath, tfs: Sequence[str], threads: int | None) -> MotifMethod:
    """A motif file's TFs, under the spelling that `tfs` has for them. Dimers are left out."""
    names, by_tf = Names({}), dict[str, list[np.ndarray]]()
    spellings = {names.symbol(tf): tf for tf in tfs}
    for motif in read_motifs(path):
        if "::" not in motif.tf:
            tf = spellings.get(names.symbol(motif.tf), names.symbol(motif.tf))
            by_tf.setdefault(tf, []).append(with_pseudocount(motif.probabilities, motif.sites, 0.1))
    return MotifMethod("motif scanning", by_tf, threads)


def _baselines(wanted: Sequence[str], probes: Probes, seed: int, threads: int | None) -> Iterator[Method]:
    from bindkit.evaluation.lasso_baseline import LassoMethod

    for baseline in wanted:
        log.info("training the baseline %s", baseline)
        if baseline == "motif":
            own = (probes.sequences.take(probes.labels == label) for label in range(len(probes.tfs)))
            motifs = {tf: [fitted_motif(sequences, False)] for tf, sequences in zip(probes.tfs, own, strict=True)}
            yield MotifMethod("motif scanning", motifs, threads)
        elif baseline == "cnn":
            from bindkit.evaluation.cnn_baseline import CnnMethod

            yield CnnMethod("DeepBind-style CNN", probes, seed, threads)
        else:
            name, against = ("one-against-all LASSO", "rest") if baseline == "lasso" else ("binary LASSO", "background")
            yield LassoMethod(name, probes, against, seed, threads)


def _trained(probes: Probes, recipe: str, settings: dict[str, Any], threads: int | None) -> tuple[Model, list[Method]]:
    model = Fit(probes, choose_settings(recipe, **({"plus": True} | settings)), threads).finish()
    methods: list[Method] = [SpaceMethod("bindkit", model, "label", threads)]
    if model.table_classifier:
        alone = replace(model.heads["label"], classifier=model.table_classifier)
        methods.append(SpaceMethod("bindkit, table alone", replace(model, heads={"label": alone}), "label", threads))
    plus = (SpaceMethod(f"BindSpace+ ({head})", model, head, threads) for head in model.heads if head != "label")
    return model, [*methods, *plus]


def _read_sheet(sheet: TableSource | None) -> pd.DataFrame:
    columns = ["tf", "cell", "experiment", "family"]
    if sheet is None:
        return pd.DataFrame(columns=["assay", "path", *columns])
    table = read_table(sheet, ["assay", "path"])
    assays, paths = table.choices("assay", _ASSAYS), list(map(table.path, range(len(table))))
    return pd.DataFrame({"assay": assays, "path": paths, **{column: table[column] for column in columns}})


def _run_sheet(bench: Bench, model: Model, rows: pd.DataFrame, genome: Genome | None) -> None:
    names = Names(bench.families)
    spellings = {names.symbol(tf): tf for tf in bench.tfs} | {tf: tf for tf in bench.tfs}
    known = [spellings.get(tf) or spellings.get(names.symbol(tf), "") for tf in rows["tf"]]
    rows = rows.assign(family=list(map(names.family, rows["tf"], rows["family"])), given=rows["tf"], tf=known)
    is_unknown = rows["assay"].isin(["chip", "pbm"]) & (rows["tf"] == "")
    if unknown := sorted(set(rows["given"][is_unknown])):
        log.warning("left out, as not every method knows them: %d TFs (%s)", len(unknown), ", ".join(unknown[:8]))
    by_assay = {assay: rows[(rows["assay"] == assay) & ~is_unknown] for assay in _ASSAYS}
    in_vitro.arrays(bench, by_assay["pbm"])
    in_vitro.kmer_modules(bench, model, by_assay["kmers"])
    if genome and (sets := in_vivo.read_peak_sets(by_assay["chip"], genome)):
        in_vivo.against_backgrounds(bench, sets, genome)
        in_vivo.in_open_chromatin(bench, sets, in_vivo.read_peak_sets(by_assay["open"], genome), genome)
        in_vivo.family_on_top(bench, sets, genome)
        in_vivo.within_families(bench, sets, genome)


def evaluate(
    probes: TableSource | None = None,
    *,
    output: FilePath | None = None,
    test: TableSource | None = None,
    model: FilePath | None = None,
    sheet: TableSource | None = None,
    genome: Genome | FilePath | None = None,
    motifs: FilePath | None = None,
    baselines: Sequence[str] | None = None,
    recipe: str = "default",
    seed: int = 0,
    threads: int | None = None,
    **settings: Any,
) -> Evaluation:
    """With `probes`, train everything on them (less a third, unless there is a `test`). Without, judge `model`.

    `sheet` adds peaks, arrays and modules; `motifs` replaces the motifs learned from the probes.
    """
    if probes is not None and model is not None:
        raise BindkitError("probes are trained on, so --model has no part; to judge a model on them, use --test")
    if baselines is None:
        baselines = BASELINES if find_spec("torch") else BASELINES[:-1]
    wanted = [match_name(name, BASELINES, "baseline") for name in baselines]
    if "cnn" in wanted and probes is not None:
        require("torch", "celltype", "the CNN baseline")
    rows, rng = _read_sheet(sheet), np.random.default_rng(seed)
    if genome is None and (rows["assay"] == "chip").any():
        raise BindkitError("ChIP-seq peaks need their genome; give --genome")
    opened, held_out = None if genome is None else Genome.of(genome), None if test is None else read_probes(test)
    if output is not None:
        output_folder(output)

    if probes is None:
        space = load_model(model)
        methods: list[Method] = [SpaceMethod("bindkit", space, "label", threads)]
    else:
        training = read_probes(probes).with_background(rng)
        if held_out is None:
            is_held = training.folds(3, rng) == 2
            training, held_out = training.take(~is_held), training.take(is_held)
        space, methods = _trained(training, recipe, {"seed": seed} | settings, threads)
        methods += _baselines([name for name in wanted if not (motifs and name == "motif")], training, seed, threads)
    if motifs is not None:
        methods.append(motif_method(motifs, space.tfs, threads))

    families = {factor.name: factor.family for factor in load_model().factors + space.factors if factor.family}
    bench = Bench(methods, families, Results(), rng)
    if held_out and bench.tfs:
        in_vitro.held_out_probes(bench, held_out)
    _run_sheet(bench, space, rows, opened)
    if not bench.results.values:
        raise BindkitError("there is nothing to judge; give probes, --test or --sheet for TFs that every method knows")
    results = bench.results.table()
    evaluation = Evaluation(results, summarise(results), bench.results.confusions())
    if output is not None:
        _write_report(evaluation, output)
    return evaluation


def report_task(report: Report, task: str, results: pd.DataFrame, summary: pd.DataFrame) -> None:
    own = summary[summary["task"] == task]
    name = task.replace(" ", "_")
    report.figure(
        name, comparison_figure(results[results["task"] == task], own), "Blue: the mean and its 95% interval."
    )
    caption = "The lead is how far the first method is ahead of this one; its p-value is a Wilcoxon signed-rank test."
    report.table(name, own.drop(columns="task"), caption)


def _write_report(evaluation: Evaluation, folder: FilePath) -> None:
    with Report(folder, "How well does it work?") as report:
        for name, table in {
            "results": evaluation.results,
            "summary": evaluation.summary,
            "calls": evaluation.details,
        }.items():
            report.save(name, table)
        for task in dict.fromkeys(evaluation.summary["task"]):
            report.section(task[0].upper() + task[1:], _TASKS[task])
            report_task(report, task, evaluation.results, evaluation.summary)
            calls = evaluation.details[evaluation.details["task"] == task]
            sizes = calls.groupby("panel")["true"].nunique()
            for panel in sizes[sizes > 1].nlargest(_MOST_PANELS).index:
                figure = confusion_figure(calls[calls["panel"] == panel])
                report.figure(
                    f"{task} {panel}".replace(" ", "_"), figure, f"{panel}: rows are true, columns are called."
                )
