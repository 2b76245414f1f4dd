from unittest import mock

import numpy as np
import pandas as pd
import pybigtools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from make_example import SITES
from toy import USF, dna, planted, revcomp, table, write

from bindkit import BindkitError
from bindkit.analysis import scan
from bindkit.io import files

GATA = SITES["GATA1"]


def test_the_planted_sites_are_found_once_each(shipped, example):
    sites = shipped.scan(example / "genome.fa", tf="CTCF", p_value=1e-5)
    centres = (sites["start"] + sites["end"]) / 2
    planted_here = sites[(centres - centres.round(-3)).abs() < 4]
    assert len(planted_here) > 250
    assert len(sites) - len(planted_here) < 30
    assert not planted_here.assign(at=centres.round(-3)).duplicated(["chrom", "at"]).any()


def test_cores_and_strands(shipped):
    sequence = dna(60) + GATA + dna(4, 1) + revcomp(GATA) + dna(60, 2)
    sites = shipped.scan(sequence, tf="GATA1", p_value=1e-3)
    sites = sites[sites["start"].between(55, 85)]
    assert ["TTATC" in sequence[own.start : own.end] for own in sites.itertuples()] == [True, False]
    assert sorted(sites["strand"]) == ["+", "-"]
    assert (sites["end"] - sites["start"] < 12).all()
    assert shipped.scan(planted("ATTGCGCAAT"), tf="CEBPB")["strand"].tolist() == ["."]


@pytest.mark.parametrize(
    "sequence", [planted(USF, 4, 20), USF, dna(300) + USF, USF + dna(300), "N" * 40 + USF + "N" * 40]
)
def test_sites_at_the_edges(shipped, sequence):
    site = shipped.scan(sequence, tf="USF1", p_value=1e-3).nsmallest(1, "p_value").iloc[0]
    assert "CACGTG" in sequence[site["start"] : site["end"]]


def test_unknown_bases_hold_no_site(shipped):
    assert shipped.scan(["N" * 3000, "", "ACG"], p_value=0.05).empty


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3000), min_size=1, max_size=5), st.integers(50, 1500), st.integers(30, 2000))
def test_chunk_borders_and_threads_change_nothing(shipped, tmp_path_factory, lengths, stretch, block):
    records = "".join(f">r{index}\n{dna(own, own)}{'CA' * (own % 40)}\n" for index, own in enumerate(lengths))
    path, options = (
        write(tmp_path_factory.getbasetemp() / "chunks", records),
        {"family": "GATA,Forkhead", "p_value": 0.005},
    )
    whole = shipped.scan(path, threads=1, **options)
    with mock.patch.object(scan, "STRETCH_BASES", stretch), mock.patch.object(files, "BLOCK_BYTES", block):
        pd.testing.assert_frame_equal(shipped.scan(path, threads=2, **options), whole)


def test_regions_give_sorted_sites_without_repeats(shipped, tmp_path, monkeypatch):
    bases = dna(9000)
    genome = write(tmp_path / "genome", f">1\n{bases}\n>2\n{bases}\n")
    expected = shipped.scan(bases[1000:6000])
    monkeypatch.setattr(scan, "STRETCH_BASES", 700)
    sites = shipped.scan(
        write(tmp_path / "bed", "chr2\t0\t900\nchr1\t3000\t6000\nchr1\t1000\t4000\nchr1\t7000\t8000\n"), genome=genome
    )
    inside = sites[(sites["chrom"] == "chr1") & (sites["start"] < 6000)]
    assert (inside["start"] - 1000).tolist() == expected["start"].tolist()
    assert inside["p_value"].tolist() == expected["p_value"].tolist()
    assert sites.equals(sites.sort_values(["chrom", "start"], kind="stable"))


def test_bed_fimo_and_bigwig_tell_the_same_story(shipped, tmp_path, cli):
    bases = dna(30_000)
    fasta, tfs = write(tmp_path / "in.fa", f">chrA\n{bases}\n>empty\nNNNN\n"), ["--tf", "GATA1,MAX", "--p-value", 0.001]
    sites = shipped.scan(fasta, tf=tfs[1], p_value=0.001)
    assert cli("scan", fasta, *tfs).out == sites.iloc[:, :6].to_csv(sep="\t", header=False, index=False)
    assert sites["score"].between(300, 1000).all()

    fimo = table(cli("scan", fasta, *tfs, "--format", "fimo").out)
    assert list(fimo)[:5] == ["motif_id", "motif_alt_id", "sequence_name", "start", "stop"]
    assert set(fimo["strand"]) == {"+", "-"}
    for row in fimo.itertuples():
        assert bases[row.start - 1 : row.stop] == (
            row.matched_sequence if row.strand == "+" else revcomp(row.matched_sequence)
        )

    shipped.scan(fasta, tf=tfs[1], p_value=0.001, format="bigwig", output=tmp_path / "tracks")
    track, own = pybigtools.open(str(tmp_path / "tracks" / "MAX.bw")), sites[sites["name"] == "MAX"]
    assert track.chroms()["chrA"] == 30_000
    np.testing.assert_allclose(
        list(track.records("chrA")), np.c_[own["start"], own["end"], -np.log10(own["p_value"])], atol=0.01
    )
    with pytest.raises(BindkitError, match="holds one TF"):
        shipped.scan(fasta, tf=tfs[1], output=tmp_path / "both.bw")
