"""On a real Dask cluster of two worker processes, on loopback."""

import os
import signal

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bindkit
from bindkit.analysis import scan
from bindkit.io import inputs
from bindkit.parallel import ordered_map


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
        yield own


def test_commands_give_the_same_result_as_on_threads(cluster, toy, example, genome, shape_table, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 50)
    grid = {"dimension": [4], "epochs": [1], "second_stage": [False]}
    hample = {"tfs": "USF1", "genome": genome, "grids": "shuffled", "inputs": "kmer,marks", "epochs": 1, "members": 1}
    jobs = [
        lambda **where: toy.score(example / "peaks.narrowPeak", genome=genome, **where),
        lambda **where: toy.predict(example / "peaks.narrowPeak", genome=genome, **where),
        lambda **where: toy.variants(example / "variants.vcf", genome=genome, **where),
        lambda **where: bindkit.prepare(example / "experiments.tsv", genome=genome, **where).probes,
        lambda **where: bindkit.tune(example / "probes.tsv", grid=grid, folds=2, **where).trials,
        lambda **where: (
            bindkit.evaluate_celltype(
                example / "cells.tsv", output=tmp_path / str(len(where)), threads=1, **hample, **where
            ).results
        ),
    ]
    for job in jobs:
        pd.testing.assert_frame_equal(job(scheduler=cluster.scheduler_address), job())


def test_a_worker_killed_midway_changes_nothing(cluster, toy, example, monkeypatch):
    expected, read_stretches = toy.scan(example / "genome.fa"), scan.read_stretches
    with Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

    def killing(*arguments):
        for number, stretch in enumerate(read_stretches(*arguments)):
            if number == 12:
                os.kill(victims.pop(), signal.SIGKILL)
            yield stretch

    monkeypatch.setattr(scan, "STRETCH_BASES", 20_000)
    monkeypatch.setattr(scan, "read_stretches", killing)
    pd.testing.assert_frame_equal(toy.scan(example / "genome.fa", scheduler=cluster.scheduler_address), expected)
    assert not victims


def test_the_work_is_sent_to_each_worker_once(cluster):
    class Counting:
        calls = 0

        def __call__(self, _):
            self.calls += 1
            return os.getpid(), self.calls

    results = list(ordered_map(Counting(), range(40), scheduler=cluster.scheduler_address))
    assert len(set(results)) == 40  # A fresh copy would start counting again.
