import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from make_example import make_example
from toy import QUICK, revcomp

import bindkit
from bindkit import BindSpace, Genome
from bindkit.cli.main import run as run_bindkit
from bindkit.dna.shape import TABLE_COLUMNS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets (see docs/benchmarks.md); tests that ask for it skip without it."""
    folder = Path(os.environ.get("BINDKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the published data sets; set BINDKIT_DATA")
    return folder


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            run_bindkit([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        code = stop.value.code
        return Run(1, out, err + code) if isinstance(code, str) else Run(code or 0, out, err)

    return run


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The simulated example data. Tests must not write into it."""
    folder = tmp_path_factory.mktemp("example")
    make_example(folder)
    return folder


@pytest.fixture(scope="session")
def genome(example):
    return Genome(example / "genome.fa")


@pytest.fixture(scope="session")
def toy(example):
    """A model of the example's three TFs."""
    return BindSpace.fit(example / "probes.tsv", keep_tokens=True, plus=True, **QUICK)


@pytest.fixture(scope="session")
def toy_file(toy, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.safetensors"
    toy.save(path)
    return path


@pytest.fixture(scope="session")
def shipped():
    return BindSpace.load()


@pytest.fixture(scope="session")
def shape_table(tmp_path_factory):
    """Made-up values in the real table's format."""
    path, rng = tmp_path_factory.mktemp("shape") / "shapes.tsv", np.random.default_rng(0)
    words = [word for word in map("".join, product("ACGT", repeat=5)) if word < revcomp(word)]
    pd.DataFrame(rng.normal(size=(512, 6)), pd.Index(words, name="pentamer"), TABLE_COLUMNS).to_csv(path, sep="\t")
    return path


@pytest.fixture(scope="session")
def hample_file(example, shape_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("hample") / "usf1.safetensors"
    files = {"genome": example / "genome.fa", "shape_table": shape_table, "output": path}
    bindkit.Hample.fit(example / "cells.tsv", tf="USF1", epochs=3, **files)
    return path
