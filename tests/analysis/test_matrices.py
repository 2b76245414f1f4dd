import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmread
from toy import USF, dna, planted

from bindkit import BindkitError
from bindkit.io import inputs

SEQUENCES = {"a": planted(USF), "NA": "NNNN", 'say "hi"': dna(50)}


@pytest.mark.parametrize("value", ["score", "p_value", "call"])
def test_every_format_holds_the_same_matrix(value, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 2)
    expected = toy.score(SEQUENCES, value=value).set_index("name")
    for name in ("x.tsv.gz", "x.csv", "x.parquet", "x.h5ad", "x.mtx"):
        toy.score(SEQUENCES, value=value, output=tmp_path / name)
    text = {"keep_default_na": False, "na_values": dict.fromkeys(toy.tfs, "NA"), "index_col": 0}
    rows, columns = (
        pd.read_csv(tmp_path / f"x.{axis}.tsv", header=None, na_filter=False)[0] for axis in ("rows", "columns")
    )
    for found in (
        pd.read_csv(tmp_path / "x.tsv.gz", sep="\t", **text),
        pd.read_csv(tmp_path / "x.csv", **text),
        pd.read_parquet(tmp_path / "x.parquet").set_index("name"),
        anndata.read_h5ad(tmp_path / "x.h5ad").to_df(),
        pd.DataFrame(mmread(tmp_path / "x.mtx").toarray(), rows, columns),
    ):
        assert (list(found.index), list(found)) == (list(SEQUENCES), toy.tfs)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert expected.isna().sum(axis=1).tolist() == [0, 3, 0]


def test_anndata_keeps_coordinates(toy, example, genome, tmp_path):
    toy.score(example / "peaks.narrowPeak", genome=genome, output=tmp_path / "x.h5ad")
    obs = anndata.read_h5ad(tmp_path / "x.h5ad").obs
    assert set(obs["end"] - obs["start"]) == {150}


@pytest.mark.parametrize("form", ["{}:{}-{}", "{}-{}-{}", "{}_{}_{}"])
def test_annotating_peaks_for_pychromvar(form, toy, example, genome):
    peaks = [line.split()[:3] for line in (example / "peaks.narrowPeak").read_text().splitlines()]
    adata = anndata.AnnData(np.ones((2, len(peaks) + 1)))
    adata.var_names = [form.format(*own) for own in [*peaks, ("chrUn_x", 1, 99)]]
    toy.annotate(adata, genome=genome)
    shares = dict(zip(adata.uns["motif_name"], adata.varm["motif_match"].mean(axis=0), strict=True))
    assert shares["USF1"] > 0.9 > 0.2 > shares["CTCF"]
    assert not adata.varm["motif_match"][-1].any()


def test_genes_are_no_peaks(toy, genome):
    with pytest.raises(BindkitError, match="'ACTB' is no peak"):
        toy.annotate(anndata.AnnData(var=pd.DataFrame(index=["ACTB"])), genome=genome)
