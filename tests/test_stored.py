"""Models of every released format still open whole, and give the results that they gave then.

For a new format version, run this file with BINDKIT_STORE=1; it adds the missing model and replaces none.
The models are trained on the simulated example.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from make_example import SITES
from toy import QUICK, planted

import bindkit
from bindkit.celltype import model as hample_format
from bindkit.space import storage as bindspace_format

STORED = Path(__file__).parent / "stored"
VERSIONS = {"bindspace": bindspace_format.FORMAT_VERSION, "hample": hample_format.FORMAT_VERSION}


def results(kind, path, example):
    if kind == "hample":
        files = {"genome": example / "genome.fa", "sheet": example / "cells.tsv"}
        return bindkit.Hample.load(path).predict(example / "peaks.narrowPeak", **files)[:20]
    space, sequences = bindkit.BindSpace.load(path), [*map(planted, SITES.values()), planted("")]
    calls = [space.predict(sequences, head=head, top=2) for head in ("label", "rest", "background")]
    return pd.concat([*calls, space.scan(sequences), space.scan(sequences, null="paper")], ignore_index=True)


@pytest.mark.parametrize("kind", VERSIONS)
def test_todays_format_is_stored(kind, example, shape_table, toy_file):
    path = STORED / f"{kind}-{VERSIONS[kind]}.safetensors"
    if os.environ.get("BINDKIT_STORE") and not path.exists():
        if kind == "bindspace":
            bindkit.BindSpace.fit(example / "probes.tsv", plus=True, ten_mers=5, **QUICK | {"dimension": 4}).save(path)
        else:
            files = {"genome": example / "genome.fa", "shape_table": shape_table, "bindspace": toy_file}
            bindkit.Hample.fit(example / "cells.tsv", tf="USF1", channels=4, hidden=8, output=path, **files)
        results(kind, path, example).to_csv(path.with_suffix(".csv"), index=False)
    assert path.exists()


@pytest.mark.parametrize("path", sorted(STORED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_results(path, example):
    expected = pd.read_csv(path.with_suffix(".csv"))
    found = results(path.stem.split("-")[0], path, example)[expected.columns]
    numbers = expected.select_dtypes("number").columns
    np.testing.assert_allclose(found[numbers].astype(float), expected[numbers], rtol=5e-3, atol=1e-6)
    assert found.drop(columns=numbers).fillna("").equals(expected.drop(columns=numbers).fillna(""))
