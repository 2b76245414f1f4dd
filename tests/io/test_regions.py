import gzip
import os

import numpy as np
import pandas as pd
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import dna, two_bit, write

from bindkit import BindkitError, Genome
from bindkit.io.bed import read_regions
from bindkit.io.inputs import read_batches
from bindkit.io.regions import Regions

BASES = dna(600)
FASTA = ">20 a note\n" + "".join(BASES[start : start + 60].lower() + "\n" for start in range(0, 600, 60))


@pytest.fixture
def fetch(tmp_path):
    def run(bed, genome=None, **options):
        batches = read_batches(write(tmp_path / "in.bed", bed), genome or write(tmp_path / "g.fa", FASTA), **options)
        return [sequence for batch in batches for sequence in batch.sequences.strings()]

    return run


@pytest.mark.parametrize(
    "bed",
    [
        "chr20\t100\t120\n",
        "20 100   120 a 0 +\n",
        'browser position x\ntrack name="a b"\n# note\nchr20\t100\t120\tmy peak\t0\t-\tx\ty\n',
        "chrom\tchromStart\tchromEnd\nchr20\t100\t120\n",
        "My peaks\n\nID;Chr;Start;End\n;;;\np;chr20;100;120\n",
        '"","seqnames","start","end"\n"1","chr20",1e+02,120.0\n',
        "\ufeffchr20,100,120\r\n",
    ],
)
def test_spellings_of_one_region(bed, fetch):
    assert fetch(bed) == [BASES[100:120]]


@pytest.mark.parametrize(
    ("rest", "summit"),
    [
        ("", 150),
        ("\tp\t0\t.\t5\t1\t1\t10", 110),
        ("\tp\t0\t.\t5\t1\t1\t-1", 150),
        ("\tp\t0\t+\t100\t200\t0\t1\t100\t0", 150),
    ],
    ids=["BED3", "narrowPeak", "no summit", "BED12"],
)
def test_width_recentres_on_the_summit(rest, summit, fetch):
    assert fetch(f"chr20\t100\t200{rest}\n", width=20) == [BASES[summit - 10 : summit + 10]]


def test_one_base_summits_are_widened(fetch, caplog):
    assert fetch("chr20\t300\t301\n") == [BASES[225:375]]
    assert "widened to 150" in caplog.text


def test_overhangs_are_clipped_and_missing_contigs_kept(fetch, caplog):
    assert fetch("chr20\t590\t650\nchrUn\t0\t9\nchr20\t0\t4\n", width=100) == [BASES[570:], "", BASES[:52]]
    assert "1 of 3 rows" in caplog.text


@pytest.mark.parametrize(
    ("bed", "message"),
    [
        ("chr20\t1\t9\nchr20\t9\t9\n", "line 2: the end must be greater"),
        ("chr20\t1.5\t9\n", "line 1: the coordinate '1.5'"),
        ("chr20\t1\t1.23E+07\n", "written in full"),
        ("chr20\t1\t9\n\nchr20\t5\n", "line 3"),
        ("chr20\t-5\t9\n", "between 0"),
        ("chr7\t1\t9\n", "another build: it has chr7; .* has 20"),
        ("chr20\t900\t950\nchr20\t1\t9\nchr20\t700\t750\n", "another build: .*chr20:900.* 600 bases"),
    ],
)
def test_bad_regions(bed, message, fetch):
    with pytest.raises(BindkitError, match=message):
        fetch(bed)


def test_every_kind_of_genome(fetch, tmp_path):
    plain, packed = write(tmp_path / "plain.fa", FASTA), tmp_path / "packed.fa.gz"
    pysam.tabix_compress(str(plain), str(packed))
    unindexed = write(tmp_path / "unindexed", packed.read_bytes())
    for path in (plain, packed):
        pysam.faidx(str(path))
    ordinary = write(tmp_path / "ordinary", gzip.compress(FASTA.replace("\n", "\r\n").encode()))
    genomes = [plain, packed, unindexed, ordinary, write(tmp_path / "bits", two_bit("20", BASES))]
    before = set(tmp_path.iterdir())
    assert [fetch("chr20\t55\t130\n", genome) for genome in genomes] == [[BASES[55:130]]] * 5
    assert set(tmp_path.iterdir()) - before == {tmp_path / "in.bed"}


def test_an_outdated_index_is_ignored(fetch, tmp_path):
    pysam.faidx(str(path := write(tmp_path / "changed.fa", ">20\n" + BASES[::-1] + "\n")))
    os.utime(f"{path}.fai", (0, 0))
    assert fetch("chr20\t55\t130\n", write(path, FASTA)) == [BASES[55:130]]


def test_mitochondrial_names(tmp_path):
    assert Genome(write(tmp_path / "g", ">MT\nACGT\n")).resolve("chrM") == "MT"


def test_a_dataframe():
    regions = read_regions(pd.DataFrame({"Chromosome": [20], "Start": [5.0], "End": [9]}))
    assert (regions.chroms[0], regions.starts[0], regions.ends[0]) == ("20", 5, 9)


spans = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40), st.integers(1, 9)), min_size=1, max_size=8)


@given(spans, spans)
def test_overlaps(ours, theirs):
    def regions(rows):
        chroms, starts, lengths = zip(*rows, strict=True)
        return Regions.of(chroms, starts, np.add(starts, lengths))

    expected = [any(a == b and s < t + m and t < s + n for b, t, m in theirs) for a, s, n in ours]
    assert regions(ours).overlaps(regions(theirs)).tolist() == expected
