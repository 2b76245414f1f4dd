from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pybigtools
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from toy import table, write

import bindkit
from bindkit import BindkitError
from bindkit.celltype import marks, training
from bindkit.celltype.hample import open_study
from bindkit.celltype.settings import Settings
from bindkit.celltype.trees import Trees
from bindkit.evaluation.metrics import auroc, calibration_error
from bindkit.io.bed import read_regions

SMALL = {"inputs": "kmer,marks", "epochs": 2, "members": 1, "channels": 4}


@pytest.fixture(scope="module")
def hample(hample_file):
    return bindkit.Hample.load(hample_file)


@pytest.fixture(scope="module")
def study(example, genome, shape_table):
    return open_study(example / "cells.tsv", "usf1", genome, None, Settings(), shape_table)


@pytest.fixture
def sheet(example):
    rows = pd.read_csv(example / "cells.tsv", sep="\t")
    return rows.assign(path=[example / path for path in rows["path"]])


def test_known_and_new_cells(hample_file, example, cli):
    peaks, files = example / "peaks.narrowPeak", ["--genome", example / "genome.fa", "--sheet", example / "cells.tsv"]
    found = table(cli("celltype", "predict", peaks, "--model", hample_file, *files).out)
    assert list(found) == ["chrom", "start", "end", "liver", "blood", "skin"]
    for cell in ("liver", "blood", "skin"):
        is_open = read_regions(peaks).overlaps(read_regions(example / f"{cell}.H3K27ac.bedGraph"))
        assert auroc(is_open, found[cell].to_numpy()) > 0.95


def test_calibration_on_test_sites(hample, study):
    rows = study.sites.rows("test")
    found = hample._model.probabilities(study.features(hample._model, hample.cells), rows)
    assert calibration_error(found.ravel(), study.sites.labels[rows].ravel()) < 0.08


def test_depth_peak_rows_and_new_cells_do_not_change_a_prediction(hample, sheet, example, genome, tmp_path):
    expected = hample.predict(example / "peaks.narrowPeak", genome=genome, sheet=sheet)
    track = pd.read_csv(example / "liver.H3K27ac.bedGraph", sep="\t", header=None)
    track[3] = 100 * track[3] ** 2
    track.to_csv(tmp_path / "deeper", sep="\t", header=False, index=False)
    sheet.loc[0, "path"] = tmp_path / "deeper"
    sheet.loc[sheet["role"] == "peaks", "path"] = "absent"
    found = hample.predict(example / "peaks.narrowPeak", genome=genome, sheet=sheet[sheet["cell"] != "skin"])
    pd.testing.assert_frame_equal(found, expected.drop(columns="skin"))


def test_a_new_cell_alone_and_a_missing_contig(hample, sheet, genome):
    regions = pd.DataFrame({"chrom": ["1", "chrUn"], "start": [0, 0], "end": [10, 10]})
    found = hample.predict(regions, genome=genome, sheet=sheet[sheet["cell"] == "skin"])
    assert found["skin"].isna().tolist() == [False, True]
    with pytest.raises(BindkitError, match="no cell can be predicted"):
        hample.predict(regions, genome=genome, sheet=sheet.assign(target="other"))


def test_tiles(hample, sheet, genome, tmp_path):
    hample.tile("chr1:950-5,950", genome=genome, sheet=sheet, output=tmp_path)
    tiles = pd.DataFrame(
        pybigtools.open(str(tmp_path / "USF1.skin.bw")).records("chr1"), columns=["start", "end", "value"]
    )
    assert tiles["start"].tolist() == list(range(950, 5950, 100))
    np.testing.assert_allclose(
        tiles["value"], hample.predict(tiles.assign(chrom="chr1"), genome=genome, sheet=sheet)["skin"], rtol=1e-3
    )


def test_built_sites(study, example):
    sites, liver = study.sites, read_regions(example / "liver.USF1.bed")
    assert sites.labels[:, 0].tolist() == sites.regions.overlaps(liver).tolist()
    assert (sites.labels[:, 0].sum(), sites.labels.any(axis=1).mean()) == (len(liver), 0.5)
    assert (sites.regions.summits % 1000 == 0).all()  # The unbound ones are other TFs' sites.
    assert np.bincount(sites.splits) / len(sites.splits) == pytest.approx([0.6, 0.2, 0.2], abs=0.05)
    assert (np.diff(sites.splits) != 0).sum() < 55


def test_features_are_byte_identical_when_labels_change(study):
    flipped = replace(study, sites=replace(study.sites, labels=1 - study.sites.labels), _tracks={})
    ours, theirs = (own.prepared(Settings(), own.sites.cells)[0].batch(np.arange(200)) for own in (study, flipped))
    for field in fields(ours):
        assert getattr(ours, field.name).numpy().tobytes() == getattr(theirs, field.name).numpy().tobytes()
        assert getattr(ours, field.name).any()


def test_test_labels_do_not_reach_the_model(study):
    labels, rows = study.sites.labels.copy(), study.sites.rows("test")
    labels[rows] = 1 - labels[rows]
    models = (
        own.fit(Settings(**SMALL), torch.device("cpu"))
        for own in (study, replace(study, sites=replace(study.sites, labels=labels)))
    )
    np.testing.assert_array_equal(*(model.probabilities(study.features(model, model.cells), rows) for model in models))


def test_a_store_on_disk_equals_one_in_memory(study, monkeypatch):
    arguments = study.sheet, ["skin", "absent"], ["H3K27ac"], study.sites.regions, study.genome, 2
    held = marks.MarkStore(*arguments).windows(np.arange(300))
    monkeypatch.setattr(marks, "_BYTES_IN_MEMORY", 0)
    np.testing.assert_array_equal(marks.MarkStore(*arguments).windows(np.arange(300)), held)
    is_open = study.sites.regions.overlaps(read_regions(study.sheet.paths("track", "skin", "H3K27ac")[0]))[:300]
    assert (held[:, 0, 0, 48:53] > 0).all(axis=1).tolist() == is_open.tolist()
    assert not held[:, 1].any()
    assert not held[:, 0, 0, [46, 54]].any()


def test_a_killed_run_resumes_to_the_same_model(sheet, genome, tmp_path, monkeypatch):
    def fit(name):
        bindkit.Hample.fit(sheet, tf="USF1", genome=genome, output=tmp_path / name, **SMALL | {"members": 2})

    def dying(*arguments):
        epochs.append(1)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        run_epoch(*arguments)

    fit("unbroken")
    epochs, run_epoch = [], training._epoch
    monkeypatch.setattr(training, "_epoch", dying)
    with pytest.raises(KeyboardInterrupt):
        fit("resumed")
    fit("resumed")
    assert len(epochs) == 5
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_the_papers_one_hot_task_and_recipe(sheet, genome, example, caplog):
    model = bindkit.Hample.fit(sheet, tf="USF1", genome=genome, recipe="paper", task="one-hot", **SMALL)
    assert model._model.networks[0].sizes.kernel == 10  # USF1's motif.
    assert list(model.predict(example / "controls.bed", genome=genome, sheet=sheet))[3:] == ["liver", "blood"]
    assert "not trained for new cells" in caplog.text


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ("chrom,start,end,split,liver\nchr1,0,101,train,2\n", "line 2: `liver` must be 0, 1 or NA"),
        ("chrom,start,end,split,liver\nchr1,0,101,train,1\n", "needs both bound and unbound"),
        (
            "chrom,start,end,split,lung\n" + "".join(f"1,0,9,{s},{y}\n" for s in ("train", "valid") for y in "01"),
            "lung has no track",
        ),
    ],
)
def test_bad_site_tables(sites, message, sheet, genome, tmp_path):
    with pytest.raises(BindkitError, match=message):
        bindkit.Hample.fit(sheet, tf="USF1", genome=genome, sites=write(tmp_path / "sites", sites), **SMALL)


def test_exported_trees_equal_scikit_learns():
    design = np.random.default_rng(0).standard_normal((500, 5), np.float32)
    boosted = HistGradientBoostingClassifier(max_iter=9).fit(design, design[:, 0] * design[:, 1] > 0.2)
    np.testing.assert_allclose(Trees.of(boosted).sums(design), boosted.decision_function(design), atol=1e-5)
