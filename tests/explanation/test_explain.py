import pandas as pd
import pytest
from toy import USF, planted, revcomp

import bindkit
from bindkit.io.motifs import read_motifs


def test_explain(toy_file, example, tmp_path):
    options = {"probes": example / "probes.tsv", "pair": "USF1,GATA1", "sequence": planted(USF, 9, 30)}
    tfs = bindkit.explain(toy_file, output=tmp_path, **options).set_index("tf")
    assert "CGTGAC" in tfs["consensus"]["USF1"] + revcomp(tfs["consensus"]["USF1"])
    assert "GATAA" in tfs["consensus"]["GATA1"] + revcomp(tfs["consensus"]["GATA1"])
    assert [motif.name for motif in read_motifs(tmp_path / "motifs.meme")] == list(tfs.index)
    pair, points = (pd.read_csv(tmp_path / f"{name}.tsv", sep="\t") for name in ("pair", "map"))
    of_usf = pair["kmer"].str.contains("CGTGA|TCACG")
    assert (of_usf[:3].all(), of_usf[pair["favours"] == "GATA1"].any(), pair["favours"][0]) == (True, False, "USF1")
    centres = points[points["kind"] == "probe"].groupby("name")[["x", "y"]].mean()
    for label in points[points["kind"] == "tf"].itertuples():
        assert ((centres - [label.x, label.y]) ** 2).sum(axis=1).idxmin() == label.name
    assert "://" not in (tmp_path / "report.html").read_text()


def test_explain_celltype(hample_file, example, tmp_path):
    kernels = bindkit.explain_celltype(
        hample_file, genome=example / "genome.fa", sheet=example / "cells.tsv", output=tmp_path
    )
    gates, profiles = (pd.read_csv(tmp_path / f"{name}.tsv", sep="\t") for name in ("gates", "profiles"))
    assert gates.groupby("cell")["gate"].sum().tolist() == pytest.approx([1, 1], abs=1e-3)
    assert ("CACGTG" in kernels["consensus"][0], kernels["match_family"][0]) == (True, "bHLH")
    assert "kmer" in set(kernels["input"])
    mark = profiles[(profiles["signal"] == "H3K27ac") & (profiles["cell"] == "liver")].set_index("offset")["mean"]
    assert abs(mark.idxmax()) <= 300
