import logging

import numpy as np
import pandas as pd
import pytest
from make_example import SITES
from toy import QUICK, dna, planted, table, write

from bindkit import BindkitError, BindSpace
from bindkit.space import gradients, network
from bindkit.space.probes import macro_f1, read_probes

TESTS = [planted(site, 7, 30, seed) for site in SITES.values() for seed in range(20)]
TRUTH = np.repeat(list(SITES), 20)


@pytest.mark.parametrize(
    "changes", [{"recipe": "paper", "epochs": 8}, {"negatives": 2, "dropout": 0.1, "second_stage": False}], ids=str
)
def test_recipes_learn_the_sites(changes, example):
    space = BindSpace.fit(example / "probes.tsv", **QUICK | changes)
    assert (space.predict(TESTS)["tf"] == TRUTH).mean() > 0.9


@pytest.mark.parametrize("head", ["label", "rest", "background"])
def test_every_head_predicts_scores_and_scans(head, toy):
    assert (toy.predict(TESTS, head=head)["tf"] == TRUTH).mean() > 0.95
    assert (toy.predict([dna(24, seed) for seed in range(200)], head=head)["tf"] == "background").mean() > 0.9
    assert toy.score(TESTS[:1], head=head, value="p_value")["CTCF"][0] < 1e-3
    assert "CTCF" in set(toy.scan(TESTS[:1], head=head)["name"])


def test_a_seed_gives_the_same_bytes_on_any_number_of_threads(example, toy_file, tmp_path):
    BindSpace.fit(example / "probes.tsv", keep_tokens=True, plus=True, threads=1, **QUICK).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == toy_file.read_bytes()


def test_training_on_noise_stops_early(caplog):
    probes = pd.DataFrame({"sequence": [dna(20, seed) for seed in range(1500)], "tf": ["A", "B", "background"] * 500})
    with caplog.at_level(logging.INFO, "bindkit"):
        space = BindSpace.fit(probes, **QUICK | {"epochs": 30, "second_stage": False})
    assert len(space.provenance["history"]) < 10
    assert "held-out loss" in caplog.text
    assert space.predict(probes["sequence"][:50])["probability"].max() < 0.8


def test_probe_length_does_not_give_the_label_away():
    def probes(seeds):
        sequences = [planted(SITES["USF1"], 4, 20 + 20 * (seed % 2), seed) for seed in seeds]
        return pd.DataFrame({"sequence": sequences, "tf": ["NA", "T"] * (len(seeds) // 2)})

    space = BindSpace.fit(probes(range(1200)), **QUICK)
    calls = space.predict([planted(SITES["USF1"], 40, 100, seed) for seed in range(2000, 2100)], tf="NA,T")
    assert space.tfs == ["NA", "T"]
    assert calls["probability"].median() < 0.85


@pytest.mark.parametrize("base_name", ["toy", "shipped"])
def test_added_tfs_leave_the_others_as_they_were(base_name, request, tmp_path):
    base, site = request.getfixturevalue(base_name), "TACGCGATATCCGT"
    probes = pd.DataFrame({"sequence": [planted(site, seed % 6, 20, seed) for seed in range(500)], "tf": "MINE"})
    BindSpace.fit(probes, extend=base, **QUICK).save(tmp_path / "more")
    more = BindSpace.load(tmp_path / "more")
    for value in ("score", "p_value"):
        pd.testing.assert_frame_equal(
            more.score(TESTS, value=value).drop(columns="MINE"), base.score(TESTS, value=value)
        )
    assert more.predict(TESTS)["tf"].equals(base.predict(TESTS)["tf"])
    assert (more.predict([planted(site, seed=seed) for seed in range(900, 930)])["tf"] == "MINE").mean() > 0.8
    with pytest.raises(BindkitError, match="already has MINE"):
        BindSpace.fit(probes, extend=more)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sequence\ttf\nACGTACGT\t\n", "line 2: the `tf` cell is empty"),
        ("sequence\ttf\nACGT\tA\n", "line 2: a probe must have 8"),
        ("sequence\ttf\nACGTACGT\tBackground\n", "every row is background"),
        ("sequence\ttf\tfamily\nACGTACGT\tA\tx\nACGTACGT\tA\ty\n", "line 3: A is given two families"),
        ("seq\tfactor\nACGTACGT\tA\n", "no header names the columns sequence, tf"),
    ],
)
def test_bad_probe_tables(text, message, tmp_path):
    with pytest.raises(BindkitError, match=message):
        read_probes(write(tmp_path / "probes", text))


def test_names_that_look_alike_are_pointed_out(tmp_path, caplog):
    assert len(read_probes(write(tmp_path / "probes", "sequence,tf\nACGTACGT,Gata3\nACGTACGA,GATA3\n")).tfs) == 2
    assert "GATA3 and Gata3 are trained as two TFs" in caplog.text


def test_a_table_of_two_probes_still_trains(tmp_path, cli):
    write(tmp_path / "settings", '{"null_windows": 100000, "dimension": 4, "epochs": 1}')
    probes = write(tmp_path / "probes", f"sequence,tf\n{dna(20)},=A\n{dna(20, 1)},<b>\n")
    assert cli("train", probes, "-o", tmp_path / "model", "--settings", tmp_path / "settings").status == 0
    assert table(cli("info", "--model", tmp_path / "model").out)["tf"].tolist() == ["<b>", "'=A"]
    assert "dimension must be" in cli("train", probes, "-o", tmp_path / "model", "--dimension", 5000).err


def test_spreading_is_the_transpose_of_pooling():
    rng, offsets = np.random.default_rng(0), np.array([0, 9, 40, 60])
    rows, slopes = (rng.standard_normal((count, 32), np.float32) for count in (50, 3))
    streams, spread = rng.integers(50, size=(2, 60)), np.zeros((50, 32), np.float32)
    pooled, starts = gradients.pool_windows(rows, streams, offsets, 20)
    gradients.spread_windows(slopes, starts, streams, offsets, 20, 0, spread)
    np.testing.assert_allclose((spread * rows).sum(axis=0), (slopes * pooled).sum(axis=0), atol=1e-3)


def test_hinge_loss_averages_the_first_violators():
    scores, drawn = np.array([[1.0, 0.98, 0.0, 1.2, 2.0]], np.float32), np.array([0, 2, 1, 3, 4])
    loss, slope = gradients.hinge_loss(scores, np.array([0]), drawn, 2, 0.05)
    assert loss == pytest.approx((0.03 + 0.25) / 2)
    assert slope.tolist() == [[-1, 0.5, 0, 0.5, 0]]


def test_the_second_stages_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    shapes = {"filters": (32, 15, 4), "gains": 32, "shifts": 32, "hidden_weights": (32, 8), "hidden_biases": 8}
    shapes |= {"output_weights": (8, 3), "output_biases": 3}
    weights = {name: 0.3 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    batch = rng.integers(5, size=(40, 20), dtype=np.uint8), rng.integers(3, size=40)

    def run(own):
        return network._gradients(own, network._tables(own["filters"]), np.zeros(3, np.float32), batch)

    for name, slope in run(weights)[1].items():
        step = (3e-3 * slope / np.linalg.norm(slope)).reshape(weights[name].shape)
        above, below = (run(weights | {name: weights[name] + sign * step})[0] for sign in (1, -1))
        assert (above - below) / 6e-3 == pytest.approx(np.linalg.norm(slope), rel=0.05), name


def test_macro_f1_leaves_background_out_of_the_mean():
    assert macro_f1(np.array([0, 0, 1, 2]), np.array([0, 2, 1, 1]), tfs=2) == pytest.approx(2 / 3)


def test_real_selex_reaches_the_target(real_data):
    space = BindSpace.fit(real_data / "selex" / "tf94" / "train.tsv.gz", null_windows=400_000)
    test = read_probes(real_data / "selex" / "tf94" / "test.tsv.gz")
    calls = pd.Index([*test.tfs, "background"]).get_indexer(space.predict(test.sequences.strings())["tf"])
    assert macro_f1(test.labels, calls, len(test.tfs)) > 0.22
