import numpy as np
import pytest
from toy import write

from bindkit import BindkitError
from bindkit.io.motifs import read_motifs, write_meme

MATRIX = [[0.7, 0.1, 0.1, 0.1], [0.013, 0.2, 0.3, 0.487]]
ROWS = "0.7 0.1 0.1 0.1\n 0.013\t0.2 0.3 0.487"
FILES = {
    "meme, ending on a row": f"MEME version 4\nMOTIF MA0001.1 MA0001.1.Max\nletter-probability matrix: w=2\n{ROWS}",
    "meme, no w": f"MOTIF Max_DBD\n\nletter-probability matrix: nsites= 20.0\n{ROWS}\nURL x\n",
    "meme, with log-odds": f"MOTIF Max\nlog-odds matrix:\n1 2 3 4\nletter-probability matrix:\n{ROWS}\n",
    "jaspar": ">MA0001.1\tMax\nA  [ 700 13 ]\nC [100 200]\nG  [ 100 300 ]\nT  [ 100 487 ]\n",
    "jaspar, bare": ">Max\n700 13\n100 200\n100 300\n100 487\n",
    "transfac": "VV x\n//\nAC M1\nXX\nID Max\nP0 A C G T\n01 700 100 100 100 A\n02 13 200 300 487 K\nXX\n//\n",
    "homer": f">AT\tMax(bHLH)/K562-ChIP\t5.2\n{ROWS}\n",
}


@pytest.mark.parametrize("kind", FILES)
def test_formats(kind, tmp_path):
    motifs = read_motifs(write(tmp_path / "motifs", FILES[kind] + "\n" + FILES[kind]))
    assert [motif.tf for motif in motifs] == ["Max", "Max"]
    np.testing.assert_allclose([motif.probabilities for motif in motifs], [MATRIX] * 2)


def test_written_motifs_read_back(tmp_path):
    write_meme(read_motifs(write(tmp_path / "in", FILES["jaspar"])), tmp_path / "out")
    np.testing.assert_allclose(read_motifs(tmp_path / "out")[0].probabilities, MATRIX)


@pytest.mark.parametrize("text", ["MOTIF a\nletter-probability matrix: w= 3\n1 0 0 0\n", ">a\nACGT\n", "MOTIF a\n"])
def test_broken_motifs(text, tmp_path):
    with pytest.raises(BindkitError, match="line"):
        read_motifs(write(tmp_path / "motifs", text))


def test_the_published_collections(real_data):
    counts = {"JASPAR2024": 879, "JASPAR2022": 1202, "jolma2013": 843}
    assert {name: len(read_motifs(next((real_data / "motifs").glob(f"{name}*")))) for name in counts} == counts
