import numpy as np
import pytest
from scipy.stats import fisher_exact
from toy import USF, dna, planted

import bindkit
from bindkit import BindkitError
from bindkit.analysis.enrich import THRESHOLDS, Tally, compare


@pytest.mark.parametrize("against", ["shuffles", "set", "genome"])
def test_the_planted_tf_leads(against, shipped, example, genome):
    options = {"set": {"background": example / "controls.bed"}, "genome": {"gc_matched": True}}.get(against, {})
    found = shipped.enrich(example / "peaks.narrowPeak", genome=genome, **options)
    assert list(found)[:6] == ["tf", "family", "group", "fold", "p_value", "q_value"]
    assert sorted(found["tf"]) == sorted(shipped.tfs)
    assert found["family"][0] == "bHLH"
    assert found["group"][:5].is_unique
    assert found.set_index("tf")["q_value"]["USF1"] < 1e-30


def test_two_halves_of_one_set_give_no_hits(shipped):
    sequences = [planted(USF, seed=seed) for seed in range(2000)]
    assert shipped.enrich(sequences[::2], background=sequences[1::2])["q_value"].min() > 0.05


def test_length_and_gc_alone_are_no_enrichment(toy):
    longer, richer = [dna(400, seed, 0.62) for seed in range(300)], [dna(100, seed, 0.4) for seed in range(300)]
    assert toy.enrich(longer, background=richer)["q_value"].min() > 0.05


def test_the_seed_fixes_the_shuffles(toy, tmp_path):
    sequences = [dna(80, seed) for seed in range(50)]
    found = toy.enrich(sequences)
    assert found.equals(toy.enrich(sequences, threads=1))
    assert not found.equals(toy.enrich(sequences, seed=1))
    bindkit.plot_enrichment(found, tmp_path / "figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_the_test_is_fishers():
    result = compare(Tally(np.array([[30], [9], [0], [0]]), 100), Tally(np.array([[20], [9], [0], [0]]), 200))
    assert result["p_value"][0] == pytest.approx(len(THRESHOLDS) * fisher_exact([[30, 70], [20, 180]], "greater")[1])


def test_nothing_to_score(toy):
    with pytest.raises(BindkitError, match="input has no sequence that can be scored"):
        toy.enrich(["NNNNNNNNNNNN"])
