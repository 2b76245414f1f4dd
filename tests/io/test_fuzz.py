"""Whatever is in a file, a reader returns or raises BindkitError."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file
from toy import dna, write

import bindkit
from bindkit import BindkitError, BindSpace
from bindkit.assays.reads import read_cycles
from bindkit.io.bed import read_regions
from bindkit.io.inputs import read_batches
from bindkit.io.modelfile import write_model
from bindkit.io.motifs import read_motifs
from bindkit.io.vcf import read_vcf
from bindkit.space.probes import read_probes

READERS = {
    "fasta": (">a b\nACGT\nAC\n>c\nGG\n", lambda path: list(read_batches(path))),
    "fastq": ("@a\nACGT\n+\nIIII\n@b\nAC\n+\nII\n", lambda path: list(read_batches(path))),
    "probes": ('tf,sequence,family\nA,ACGTACGT,"x,y"\nB,ACGTACGA,\n', read_probes),
    "bed": ("track a\nchr1\t1\t50\tp\t0\t.\t1.5\t2\t3\t4\nchr2\t7\t9\n", read_regions),
    "titled bed": ("chrom,start,end,name\nchr1,1,50,p\n", read_regions),
    "vcf": ("##a\n#CHROM\tPOS\tID\tREF\tALT\n1\t5\t.\tA\tC,<DEL>\n", lambda path: list(read_vcf(path)[1])),
    "counts": ("ACGTACGTA\t1\t2\nACGTACGTC\t0\t3\n", lambda path: list(read_cycles(path, None))),
    "meme": ("MOTIF a b\nletter-probability matrix: w= 1 nsites= 2\n0.1 0.2 0.3 0.4\n", read_motifs),
    "jaspar": (">a b\nA [1 2]\nC [1 2]\nG [1 2]\nT [1 2]\n", read_motifs),
    "transfac": ("AC a\nPO A C G T\n01 1 2 3 4\n//\n", read_motifs),
}
PIECES = [*(bytes([byte]) for byte in b'\n\r\t ,;"#>@+-.0N\xff'), b"", b"9" * 30, b"1e999", b"nan", "²\x85".encode()]


@pytest.mark.parametrize("kind", READERS)
@settings(max_examples=250)
@given(edits=st.lists(st.tuples(st.integers(0, 70), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4))
def test_text_readers(kind, edits, tmp_path_factory):
    text, reader = READERS[kind][0].encode(), READERS[kind][1]
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with suppress(*[BindkitError] * bool(edits)):
        assert reader(write(tmp_path_factory.getbasetemp() / "fuzzed", text)) is not None


def test_any_damaged_byte_in_a_model_is_noticed(toy_file, tmp_path):
    rng, whole = np.random.default_rng(0), toy_file.read_bytes()
    for place in [*rng.integers(4000, size=30), *rng.integers(len(whole), size=30)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            with pytest.raises(BindkitError, match=r"damaged|model"):
                BindSpace.load(write(tmp_path / "model", damaged))


def _misshapen(path, scratch):
    """Copies of a model with a right checksum and one tensor cut short."""
    tensors = load_file(path)
    with safe_open(path, "numpy") as stored:
        metadata = json.loads(stored.metadata()["bindkit"])
    kind, version, _ = (metadata.pop(key) for key in ("kind", "format_version", "crc32"))
    for name, tensor in tensors.items():
        if len(tensor) > 1 and name not in ("tokens", "trees.roots"):
            write_model(scratch, kind, version, tensors | {name: tensor[:-1]}, metadata)
            yield scratch


def test_no_misshapen_tensor_reaches_a_kernel(toy_file, hample_file, tmp_path):
    for loader, path in [(BindSpace.load, toy_file), (bindkit.Hample.load, hample_file)]:
        for crafted in _misshapen(path, tmp_path / "model"):
            with pytest.raises(BindkitError, match="damaged"):
                loader(crafted)


def test_a_newer_or_another_kind_of_model(tmp_path, hample_file):
    write_model(tmp_path / "model", "bindspace", 99, {"x": np.zeros(1)}, {})
    with pytest.raises(BindkitError, match="upgrade bindkit"):
        BindSpace.load(tmp_path / "model")
    with pytest.raises(BindkitError, match="a hample model"):
        BindSpace.load(hample_file)
    with pytest.raises(BindkitError, match="not a bindkit model"):
        BindSpace.load(write(tmp_path / "model", dna(100)))
