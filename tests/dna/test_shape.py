import gzip

import numpy as np
import pandas as pd
import pytest
from toy import dna, write

from bindkit import BindkitError
from bindkit.dna.sequences import Sequences, encode, reverse_complement
from bindkit.dna.shape import base_shapes, step_shapes
from bindkit.io import shape_table as source
from bindkit.io.shape_table import read_shape_table


def test_shapes_match_dnashaper(real_data):
    folder, table = real_data / "shape" / "reference", read_shape_table(real_data / "shape" / "pentamers_512.tsv")
    with gzip.open(folder / "Test_seq.csv.gz", "rt") as lines:
        codes = Sequences.from_strings(line.split()[1] for line in lines).codes.reshape(-1, 101)
    ours = [*np.moveaxis(base_shapes(codes, table)[..., :2], 2, 0), *np.moveaxis(step_shapes(codes, table), 2, 0)]
    for name, values in zip(["MGW", "ProT", "Roll", "HelT"], ours, strict=True):
        expected = pd.read_csv(folder / f"Test_{name}.csv.gz").dropna(axis=1)  # Steps leave the last column empty.
        np.testing.assert_allclose(np.nan_to_num(values), expected, atol=0.0051)


def test_the_other_strand_has_the_mirrored_shape(shape_table):
    table, codes = read_shape_table(shape_table), encode(dna(15) + "N" + dna(14, 1))[None]
    shapes = base_shapes(codes, table)
    np.testing.assert_allclose(base_shapes(reverse_complement(codes), table), shapes[:, ::-1], atol=1e-6)
    assert np.flatnonzero(np.isnan(shapes[0]).any(axis=1)).tolist() == [0, 1, 13, 14, 15, 16, 17, 28, 29]


def test_the_table_is_read_from_dnashapers_source(shape_table, tmp_path, monkeypatch):
    lines = ['"AAMAA ' + "9 " * 89 + '9",']
    for word, *values in pd.read_csv(shape_table, sep="\t", dtype=str).itertuples(index=False):
        fields = dict(zip((0, 1, 7, 16, 19, 22, 25), (word, *values), strict=True))
        lines.append('"' + " ".join(fields.get(index, "0") for index in range(91)) + '",')
    monkeypatch.delenv("BINDKIT_SHAPE_TABLE", raising=False)
    monkeypatch.setattr("pooch.retrieve", lambda *_: write(tmp_path / "source.cpp", "\n".join(lines)))
    np.testing.assert_array_equal(read_shape_table(None), read_shape_table(shape_table))


def test_offline_the_error_names_both_ways_out(monkeypatch):
    def offline(url, *_):
        assert url == source.SOURCE_URL
        raise ConnectionError

    monkeypatch.delenv("BINDKIT_SHAPE_TABLE", raising=False)
    monkeypatch.setattr("pooch.retrieve", offline)
    with pytest.raises(BindkitError, match=r"--shape-table.*without shape"):
        read_shape_table(None)
