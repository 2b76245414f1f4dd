import numpy as np
import pytest
from toy import dna, write

from bindkit import BindkitError, Genome
from bindkit.io.bigwig import write_bigwig
from bindkit.io.tracks import read_bins

INTERVALS = np.array([0, 50]), np.array([10, 90]), np.array([5.0, 2.0])
MEANS = [2, 0, 2, 1.2, 0]


@pytest.fixture
def small(tmp_path):
    return Genome(write(tmp_path / "genome", f">20\n{dna(110)}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "track type=bedGraph\nchr20\t0\t10\t5\nchr20\t50\t90\t2\n",
        "chr20\t50\t90\t.\t9\t.\t2\t1\t1\t3\nchr20\t50\t90\t.\t9\t.\t2\t1\t1\t8\nchr20\t0\t10\t.\t9\t.\t5\t1\t1\t3\n",
        "chr20\t0\t10\t5\t\nchr20\t50\t90\t2\t\n",
        "chr20;0;10;5,0\nchr20;50;90;2,0\n",
    ],
    ids=["bedGraph", "narrowPeak with two summits", "trailing tabs", "decimal commas"],
)
def test_uncovered_bases_count_as_zero(text, small, tmp_path):
    assert dict(read_bins(write(tmp_path / "track", text), small))["20"] == pytest.approx(MEANS)


def test_leading_zeros_are_not_peaks_without_a_signal(small, tmp_path, monkeypatch):
    monkeypatch.setattr("bindkit.io.files.BLOCK_BYTES", 20)
    zeros = "chr20\t0\t25\t0\nchr20\t25\t50\t0\n"
    assert dict(read_bins(write(tmp_path / "track", zeros), small))["20"].tolist() == [1, 1, 0, 0, 0]
    track = write(tmp_path / "track", zeros + "chr20\t50\t75\t3\n")
    assert dict(read_bins(track, small))["20"].tolist() == [0, 0, 3, 0, 0]


def test_bigwig(small, tmp_path):
    write_bigwig(path := tmp_path / "track.txt", {"chr20": 110}, [("chr20", *INTERVALS)])
    assert dict(read_bins(path, small))["20"] == pytest.approx(MEANS)
    with pytest.raises(BindkitError, match="damaged"):
        list(read_bins(write(path, path.read_bytes()[:150]), small))


def test_a_bigwig_of_another_build(small, tmp_path):
    write_bigwig(path := tmp_path / "track.bw", {"chr20": 200}, [("chr20", *INTERVALS)])
    with pytest.raises(BindkitError, match=r"another build: chr20 has 200 bases here and 110"):
        list(read_bins(path, small))


def test_unsorted_intervals_leave_no_bigwig(tmp_path):
    with pytest.raises(BindkitError, match="out of order"):
        write_bigwig(tmp_path / "track.bw", {"chr20": 200}, [("chr20", *(own[::-1] for own in INTERVALS))])
    assert not list(tmp_path.iterdir())


def test_a_published_bigwig(real_data):
    genome = Genome(real_data / "genome" / "GRCh37.20.fa.gz")
    bins = dict(read_bins(real_data / "tracks" / "H1.H3K4me1.arcsinh_pval.bw", genome))["20"]
    assert 25 * bins.sum(dtype=float) == pytest.approx(204_618.26, rel=1e-4)  # The sum in the file's own header.
