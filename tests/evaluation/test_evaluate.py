import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from toy import QUICK, USF, dna, planted, revcomp, write

import bindkit
from bindkit.dna.sequences import Sequences
from bindkit.evaluation import grids
from bindkit.evaluation.metrics import auroc, summarise
from bindkit.evaluation.motif_baseline import CALL_P_VALUE, MotifMethod


def test_all_baselines_on_all_tasks(example, tmp_path):
    probes = [planted(USF, 9, 36, seed) if seed < 60 else dna(36, seed) for seed in range(120)]
    array = write(tmp_path / "array", "".join(f"{own}\t{999 - rank}\n" for rank, own in enumerate(probes)))
    rows = [
        ("Usf1", "chip", example / "liver.USF1.bed"),
        ("", "open", example / "liver.H3K27ac.bedGraph"),
        ("USF1", "pbm", array),
    ]
    sheet = pd.DataFrame(rows, columns=["tf", "assay", "path"]).assign(cell="liver")
    found = bindkit.evaluate(
        example / "probes.tsv", sheet=sheet, genome=example / "genome.fa", output=tmp_path / "out", **QUICK
    )
    means = found.summary.set_index(["task", "metric", "method"])["mean"].sort_index()
    assert len(means["held-out probes", "F1"]) == 8
    assert means["held-out probes", "auROC"].min() > 0.95
    for task in (
        "peaks against flanks",
        "peaks against shuffles",
        "peaks against GC-matched genome",
        "bound against unbound open chromatin",
    ):
        assert means[task, "auROC"].min() > 0.9
    assert means["PBM", "Spearman"].min() > 0.6
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") >= 7


def test_paralogs_and_modules_with_a_given_model(example, tmp_path):
    # USF1's sites stand in for one bHLH factor, and GATA1's for a relative whose motif they lack.
    rows = [("USF1", "chip", example / "liver.USF1.bed", ""), ("TCF3", "chip", example / "liver.GATA1.bed", "")]
    rows.append(("", "kmers", write(tmp_path / "module", "AGATAAGA\t0.4\nTGATAAGA\t0.4\n"), "gata"))
    sheet = pd.DataFrame(rows, columns=["tf", "assay", "path", "family"])
    means = bindkit.evaluate(sheet=sheet, genome=example / "genome.fa").summary.set_index(["task", "metric", "method"])[
        "mean"
    ]
    assert means["paralog pairs", "auROC", "bindkit"] > 0.9
    assert means["k-mer modules", "own family first", "bindkit"] == 1
    assert 0.3 < means["right family on top", "share", "bindkit"] < 0.65


def test_motif_scores_and_p_values_match_enumeration():
    motif, words = np.random.default_rng(0).dirichlet(np.ones(4), 5), list(map("".join, product("ACGT", repeat=5)))

    def score(word):
        return sum(round(100 * np.log2(4 * motif[place, "ACGT".index(base)])) for place, base in enumerate(word))

    sequences, every = [dna(12, seed) for seed in range(9)], np.array(list(map(score, words)))
    best = np.array(
        [max(score(own[at : at + 5]) for own in (text, revcomp(text)) for at in range(8)) for text in sequences]
    )
    judged = MotifMethod("", {"A": [motif], "B": [np.full((9, 4), 0.25)]}).judge(
        Sequences.from_strings(sequences), ["B", "A"]
    )
    np.testing.assert_allclose(judged.scores[:, 1], best / 100, atol=1e-5)
    np.testing.assert_allclose(
        CALL_P_VALUE * np.exp(-judged.strengths[:, 1]), (every >= best[:, None]).mean(axis=1), rtol=1e-4
    )


def test_auroc_with_ties():
    truth, scores = np.random.default_rng(0).integers([[2], [5]], size=(2, 99))
    assert auroc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


def test_summaries_pair_their_items():
    rows = [
        ("t", "m", item, method, item + lead) for item in range(9) for method, lead in [("ours", 0.5), ("theirs", 0)]
    ]
    summary = summarise(
        pd.DataFrame([*rows, ("t", "m", 99, "ours", 99)], columns=["task", "metric", "item", "method", "value"])
    )
    assert summary[["n", "mean", "lead_low", "lead_high"]].iloc[1].tolist() == [9, 4, 0.5, 0.5]
    assert summary["p_value"][1] < 0.01


def test_tune_picks_the_better_setting_for_train(example, tmp_path, cli):
    grid = [
        "learning_rate=0.000001,0.02",
        "dimension=8",
        "epochs=1",
        "second-stage=false",
        "null_windows=100000",
        "label_rate=0.000001",
    ]
    assert (
        cli("tune", example / "probes.tsv", "-o", tmp_path, "--folds", 2, *(f"--grid={own}" for own in grid)).status
        == 0
    )
    assert json.loads((tmp_path / "best.json").read_text())["learning_rate"] == 0.02
    assert len(pd.read_csv(tmp_path / "trials.tsv", sep="\t")) == 4
    cli("train", example / "probes.tsv", "-o", tmp_path / "model", "--settings", tmp_path / "best.json")
    assert bindkit.BindSpace.load(tmp_path / "model").embeddings().shape == (4, 8)


def test_the_papers_search_samples_and_then_varies(example, monkeypatch):
    monkeypatch.setattr(
        "bindkit.evaluation.tune._fold_f1", lambda probes, folds, task: task[0].dimension - task[0].dropout
    )
    tuned = bindkit.tune(example / "probes.tsv", samples=2)
    assert (tuned.best["dimension"], tuned.best.get("dropout", 0)) == (300, 0)
    assert set(tuned.trials["fold"]) == {1, 2, 3, 4, 5}


def test_celltype_grids_resume(example, shape_table, tmp_path, monkeypatch):
    options = {"genome": example / "genome.fa", "shape_table": shape_table, "output": tmp_path}
    options |= {
        "tfs": "USF1",
        "epochs": 2,
        "members": 1,
        "channels": 4,
        "grids": "models,rivals,new-cells,shuffled,sharing",
    }
    first = bindkit.evaluate_celltype(example / "cells.tsv", **options).summary
    means = first[first["metric"] == "auROC"].set_index(["task", "method"])["mean"]
    assert (len(means["rivals"]), len(means["sharing"])) == (8, 4)
    assert means["models", "bindkit"] > 0.9
    assert means["new-cells", "held out"] > means["new-cells", "sequence alone"] + 0.05
    assert 0.25 < means["shuffled", "shuffled labels"] < 0.75
    monkeypatch.setattr(grids.Runner, "__call__", None)
    assert bindkit.evaluate_celltype(example / "cells.tsv", **options).summary.equals(first)
