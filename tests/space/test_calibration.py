import numpy as np
import pytest
from toy import QUICK, dna

from bindkit import BindSpace
from bindkit.dna.sequences import Sequences
from bindkit.space.context import GC_PERCENTS, surrounding_gc


@pytest.fixture(scope="module")
def calibrated(example):
    return BindSpace.fit(example / "probes.tsv", **QUICK | {"null_windows": 20_000_000, "second_stage": False})


def pieces(count, length, gc):
    text = dna(count * length, length, gc)
    return [text[start : start + length] for start in range(0, len(text), length)]


@pytest.mark.parametrize("gc", [0.3, 0.55, 0.7])
@pytest.mark.parametrize("length", [12, 20, 60, 450, 5000])
def test_five_percent_of_p_values_fall_under_5_percent(calibrated, length, gc):
    sequences = pieces(1500, length, gc)
    assert 0.03 < np.median((calibrated.score(sequences, value="p_value").iloc[:, 1:] < 0.05).mean()) < 0.07
    assert 0.015 < (calibrated.predict(sequences)["p_value"] < 0.05).mean() < 0.08


@pytest.mark.parametrize("gc", [0.35, 0.6])
def test_window_p_values_hold_in_the_tail(calibrated, gc):
    model, sequences = calibrated._model, Sequences.from_strings([dna(12_000_000, 5, gc)])
    scorer, percents = model.scorer(np.arange(3)), surrounding_gc(sequences, model.window)
    for p_value in (1e-3, 1e-5):
        hits = scorer.hits(sequences, model.heads["label"].nulls.window.cuts(p_value, GC_PERCENTS), percents)
        assert len(hits.sums) / 3 / 12e6 == pytest.approx(p_value, rel=0.45)


def test_the_papers_null_holds_for_one_window_only(calibrated):
    short, long = (
        calibrated.score(pieces(500, length, 0.5), value="call", null="paper")["USF1"].mean() for length in (20, 300)
    )
    assert short < 0.15
    assert long > 0.6


def test_the_shipped_models_p_values_hold_on_the_genome(shipped, real_data, tmp_path):
    starts = np.random.default_rng(0).integers(31_000_000, 62_000_000, 3000)
    (tmp_path / "regions").write_text("".join(f"20\t{start}\t{start + 200}\n" for start in starts))
    calls = shipped.score(tmp_path / "regions", genome=real_data / "genome" / "GRCh37.20.fa.gz", value="call")
    assert 0.04 < calls.iloc[:, 1:].mean().median() < 0.06


def test_a_windows_own_bases_are_left_out_of_its_gc():
    percents = surrounding_gc(Sequences.from_strings(["A" * 300 + "G" * 20 + "A" * 300, "G" * 20, "GN" * 400]), 20)
    assert percents[[300, 620, 1000]].tolist() == [2, 50, 96]
