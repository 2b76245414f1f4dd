import gzip
import os
import threading
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import write

from bindkit import BindkitError
from bindkit.io import files
from bindkit.io.inputs import read_batches

CLEAN = {
    "fasta": ">a first\nACGTAC\nGT\n>b\nTTGGCCAA\n",
    "fastq": "@a first\nACGTACGT\n+\n@IIIIIII\n@b\nTTGGCCAA\n+b\n+IIIIIII\n",
    "table": "name\tsequence\na\tACGTACGT\nb\tTTGGCCAA\n",
    "list": "ACGTACGT\nTTGGCCAA\n",
}
SAVED_AS = {
    "clean": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "lower case": lambda text: text.lower().encode(),
}


def read(source, **options):
    return [
        row
        for batch in read_batches(source, **options)
        for row in zip(batch.names, batch.sequences.strings(), strict=True)
    ]


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("kind", CLEAN)
def test_any_saving_reads_as_the_clean_file(kind, saved_as, tmp_path):
    names = ["seq1", "seq2"] if kind == "list" else ["a", "b"]
    path = write(tmp_path / "misleading.bed.gz", SAVED_AS[saved_as](CLEAN[kind]))
    assert read(path) == list(zip(names, ["ACGTACGT", "TTGGCCAA"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "Name,SEQUENCE\na,ACGT\nb,GGCC\n",
        "sep=;\nname;sequence;\n a ; ACGT ;\n;;\nb;GGCC;\n",
        "My sequence list\n\nid\tSequence\tnote\na\tACGT\nb\tGGCC\tok\n",
        '"name","sequence","note"\n"a","ACGT","two\nlines"\n"b","GGCC","say ""hi"", ok"\n',
        "name  sequence\na     ACGT\nb     GGCC\n",
    ],
)
def test_spreadsheet_tables(text, tmp_path):
    assert read(write(tmp_path / "table", text)) == [("a", "ACGT"), ("b", "GGCC")]


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write, args=(pipe, gzip.compress(b">a\nACGT\n"))).start()
    assert read(pipe) == [("a", "ACGT")]


def test_python_objects():
    assert read("acgt") == read(["ACGT"]) == [("seq1", "ACGT")]
    assert read({"NA": "ACGT"}) == read(pd.DataFrame({"Name": ["NA"], "Sequence": ["ACGT"]})) == [("NA", "ACGT")]


def test_empty_and_repeated_records_keep_their_rows(tmp_path):
    assert read(write(tmp_path / "x", ">\nAC\n>a\n>a\nGT\n")) == [("seq1", "AC"), ("a", ""), ("a", "GT")]
    assert read(write(tmp_path / "x", "@a\n\n+\n\n@b\nAC\n+\nII\n")) == [("a", ""), ("b", "AC")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (gzip.compress(b">a\n" + b"ACGT" * 999)[:-12], "truncated"),
        (b">a\nACGT\n>b\nMKVLE\n", "line 4: 'L' is not a DNA letter"),
        (b"@a\nACGT\n+\nIII\n", "line 1: a FASTQ record"),
        (b"@a\nACGT\n+\nIIII\n@b\nACGT\n", "line 5: .*truncated"),
        (b"PK\x03\x04\0\0", "not a plain text file"),
        (b"##fileformat=VCFv4.2\n", "bindkit variants"),
        (b"name,sequence\n", "no rows"),
        (b"name,sequence\na,b,ACGT\n", "line 2: 3 cells"),
        (b"name,sequence\nM\xfcller,ACGT\n", "line 2: .*UTF-8"),
        (b"sequence,sequence\nAC,GT\n", "two different columns"),
        (b"chr1\t1\t20\n", "--genome"),
    ],
)
def test_bad_files_are_named(content, message, tmp_path):
    with pytest.raises(BindkitError, match=f"input.txt.*{message}"):
        read(write(tmp_path / "input.txt", content))


@given(
    st.lists(st.text("ACGTN", max_size=70), min_size=1, max_size=6),
    st.sampled_from([">{0}\n{1}\n", ">{0}\r\n{1}\r\n", "@{0}\n{1}\n+\n{1}\n"]),
    st.integers(4, 50),
)
def test_block_borders_change_nothing(tmp_path_factory, sequences, form, block):
    records = [(f"r{index}", own) for index, own in enumerate(sequences)]
    path = write(tmp_path_factory.getbasetemp() / "borders", "".join(form.format(*own) for own in records))
    with mock.patch.object(files, "BLOCK_BYTES", block):
        assert read(path) == records
