import pandas as pd
import pytest
from make_example import SITES
from toy import USF, dna, planted, revcomp, write

from bindkit import BindkitError
from bindkit.io import inputs

COLUMNS = ["name", "tf", "family", "probability", "family_probability", "score", "p_value", "site_start", "site_end"]


def test_the_shipped_model_names_the_family_and_the_place(shipped):
    calls = shipped.predict({tf: planted(site) for tf, site in SITES.items()})
    assert list(calls)[:9] == COLUMNS
    assert calls["family"].tolist() == ["C2H2 ZF", "GATA", "bHLH"]
    assert calls["tf"][0] == "CTCF"
    assert calls["site_start"].between(36, 45).all()
    assert calls["site_end"].between(48, 62).all()


def test_paralogs_share_their_probability(shipped):
    call = shipped.predict("CACAACCGGAAGTGGCCATC").iloc[0]
    assert (call["family"], call["probability"] < 0.1, call["family_probability"] > 0.7) == ("Ets", True, True)


def test_a_dimers_motif_does_not_lend_a_tf_its_partners_sites(shipped):
    calls = shipped.score(
        [planted("ACCGGAAGTG", seed=seed) for seed in range(200)], tf="ELK1,HOXB13,FOXI1", value="call"
    )
    assert calls["ELK1"].mean() > 0.95 > 0.12 > max(calls["HOXB13"].mean(), calls["FOXI1"].mean())


def test_the_shipped_model_is_as_its_card_says(shipped):
    info = shipped.info()
    assert len(info) > 700
    assert info["tf"].is_unique
    assert info["tf"].str.fullmatch("[A-Z][A-Z0-9-]+").all()
    assert ((info["evidence"] == "measured") == (info["probes"] > 0)).all()


def test_regions_report_genome_coordinates(toy, example, genome):
    calls = toy.predict(example / "peaks.narrowPeak", genome=genome)
    right = calls[calls["tf"] == "USF1"]
    assert len(right) > 0.85 * len(calls)
    assert ((right["site_start"] + right["site_end"]) / 2 - right["start"] - 70).abs().median() <= 1
    assert calls["name"][:2].tolist() == ["peak1", "peak2"]


@pytest.mark.parametrize("model", ["toy", "shipped"])
def test_the_other_strand_gives_the_mirrored_call(model, request):
    space, sequences = request.getfixturevalue(model), [dna(length, length) for length in range(9, 90)]
    forward, reverse = space.predict(sequences), space.predict(map(revcomp, sequences))
    pd.testing.assert_frame_equal(forward[COLUMNS[:7]], reverse[COLUMNS[:7]])
    assert (forward["site_start"] + reverse["site_end"]).tolist() == list(range(9, 90))


def test_what_cannot_be_scored_keeps_its_row(toy):
    calls = toy.predict(["ACGTACG", "N" * 50, "", USF])
    assert calls[COLUMNS[1:]][:3].isna().all(axis=None)
    assert calls["tf"][3] == "USF1"


def test_runners_up_sum_to_one(toy):
    calls = toy.predict([planted(USF), dna(30)], top=99)
    assert calls["rank"].tolist() == [1, 2, 3, 4] * 2
    for _, own in calls.groupby("name"):
        assert sorted(own["tf"]) == [*SITES, "background"]
        assert own["probability"].is_monotonic_decreasing
        assert own["probability"].sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("model", ["toy", "shipped"])
def test_narrowing_only_renormalises(model, request):
    space = request.getfixturevalue(model)
    whole, narrow = (space.predict(dna(120), top=999, tf=tf).set_index("tf") for tf in (None, "usf1,ctcf"))
    before, after = (own["probability"]["USF1"] / own["probability"]["CTCF"] for own in (whole, narrow))
    assert (after, narrow["probability"].sum()) == pytest.approx((before, 1), rel=2e-3)
    assert narrow["score"][["USF1", "CTCF"]].equals(whole["score"][["USF1", "CTCF"]])


@pytest.mark.parametrize("tf", ["USF1", "CTCF"])
def test_one_named_tf_is_called_when_it_is_likelier_than_background(tf, shipped):
    calls = shipped.predict([planted(SITES[tf] * (seed % 2), seed=seed) for seed in range(400)], tf=tf)
    assert calls["probability"].min() >= 0.499
    assert (calls["tf"][1::2] == tf).mean() > 0.95 > 0.05 > (calls["tf"][::2] == tf).mean()


def test_names_are_matched_helpfully(shipped):
    assert set(shipped.info(family="homeodomain,pou")["family"]) == {"Homeodomain,POU"}
    with pytest.raises(BindkitError, match=r"did you mean .*CTCF"):
        shipped.info(tf="CTFC")


def test_threads_and_batch_sizes_change_nothing(shipped, example, genome, monkeypatch):
    whole = shipped.predict(example / "peaks.narrowPeak", genome=genome, threads=1)
    monkeypatch.setattr(inputs, "BATCH_BASES", 1000)
    pd.testing.assert_frame_equal(shipped.predict(example / "peaks.narrowPeak", genome=genome, threads=3), whole)


def test_a_region_scores_as_its_sequence(shipped, tmp_path):
    bases = dna(500)
    by_region = shipped.score(
        write(tmp_path / "bed", "1\t100\t300\n"), genome=write(tmp_path / "fa", f">chr1\n{bases}\n")
    )
    assert by_region.iloc[:, 1:].equals(shipped.score(bases[100:300]).iloc[:, 1:])
