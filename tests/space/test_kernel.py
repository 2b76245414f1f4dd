import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from make_example import SITES
from oracle import Oracle, tokens
from toy import QUICK, dna, planted, revcomp

from bindkit import BindSpace
from bindkit.dna.sequences import Sequences
from bindkit.space.embedding import Embedding
from bindkit.space.kernel import MAX_WINDOW, Scorer, table_steps
from bindkit.space.vocabulary import KMERS, kmer_indices, kmer_tokens, vocabulary

SEQUENCES = [
    *(dna(length, length) for length in (0, 7, 8, 9, 19, 20, 21, 90)),
    *(planted(site, at, 50) for site in SITES.values() for at in (0, 15, 50)),
    "N" * 30,
    "ACGTACGNACGTACG",
    "N" * 25 + SITES["GATA1"] + "N" * 3 + dna(12),
]


def values(frame):
    return frame.iloc[:, 1:].to_numpy()


@pytest.mark.parametrize("changes", [{}, {"ten_mers": 30}, {"window": 11, "loss": "hinge"}], ids=str)
def test_dot_scores_are_within_the_stated_bound_of_the_oracle(changes, example):
    space = BindSpace.fit(example / "probes.tsv", keep_tokens=True, second_stage=False, **QUICK | changes)
    oracle, model = Oracle(space), space._model
    expected, scores = np.array([oracle.score(own) for own in SEQUENCES]), values(space.score(SEQUENCES))
    rows = space.window - 7 + (space.window - 9) * ("ten_mers" in changes)
    embedding_step = np.abs(oracle.labels) @ model.embedding.scales / np.sqrt(16 * (space.window - 7))
    bound = (rows / 2 + 0.1) * (model.scorer(np.arange(3)).units + embedding_step)
    assert np.array_equal(np.isnan(scores), np.isnan(expected))
    assert (np.nanmax(np.abs(scores - expected), axis=0) <= bound).all()
    assert (np.nanmax(np.abs(scores - expected), axis=0) < 0.02 * np.nanmax(expected, axis=0)).all()
    np.testing.assert_allclose(
        space.embed([SEQUENCES[7]])[0], oracle.embed(SEQUENCES[7]), atol=model.embedding.scales.max()
    )


@pytest.mark.parametrize("ten_mers", [0, 30])
def test_cosine_scores_match_the_oracle(ten_mers, example):
    space = BindSpace.fit(
        example / "probes.tsv", similarity="cosine", ten_mers=ten_mers, keep_tokens=True, second_stage=False, **QUICK
    )
    oracle = Oracle(space, cosine=True)
    np.testing.assert_allclose(values(space.score(SEQUENCES)), [oracle.score(own) for own in SEQUENCES], atol=0.05)
    assert space.predict(map(planted, SITES.values()))["tf"].tolist() == list(SITES)


@given(st.lists(st.text("ACGTN", max_size=60) | st.text("ACGT", max_size=60), min_size=1, max_size=4))
def test_strands_score_alike(toy, sequences):
    np.testing.assert_array_equal(values(toy.score(sequences)), values(toy.score(map(revcomp, sequences))))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sum_does_not_overflow(sign):
    rows = np.ones((KMERS + 2, 1))
    rows[KMERS] = 0
    embedding = Embedding.quantise(rows, np.array([0]))
    vectors = embedding.adopt(np.full((1, 1), sign))
    scorer = Scorer(embedding, vectors, table_steps(embedding, vectors, False), MAX_WINDOW, False)
    assert scorer.best(Sequences.from_strings(["A" * 500]))[0].item() == sign * 127 * (57 + 55)


def test_hits_best_and_locate_agree_with_plain_sums(shipped):
    scorer, sequences = shipped._model.scorer(np.arange(70)), Sequences.from_strings([dna(9000)])
    table = np.column_stack([scorer.column(label) for label in range(70)])[kmer_indices(sequences)[:-7]]
    sums = np.lib.stride_tricks.sliding_window_view(table, scorer.window - 7, axis=0).sum(axis=2)
    hits = scorer.hits(
        sequences, np.full((1, 70), -1000), np.zeros(9000, np.uint8)
    )  # More than its first buffer holds.
    assert len(hits.sums) == (sums > -1000).sum() > 1 << 18
    np.testing.assert_array_equal(hits.sums, sums[hits.positions, hits.labels])
    np.testing.assert_array_equal(scorer.best(sequences)[0][0], sums.max(axis=0))
    assert scorer.locate(sequences, np.array([41]))[0] == sums[:, 41].argmax()


def canonical(words):
    return Counter(min(word, revcomp(word)) for word in words)


def test_a_probe_has_208_tokens_out_of_112800():
    words, probe = vocabulary(), dna(20)
    ours = [words[token] for token in kmer_tokens()[kmer_indices(Sequences.from_strings([probe]))[:13]].ravel()]
    assert (len(canonical(words)), len(ours)) == (112_800, 208)
    assert canonical(ours) == canonical(tokens(probe))


def test_the_vocabulary_is_the_published_one(real_data):
    with gzip.open(real_data / "tokens" / "vocabulary_all8mers_with_wildcards.tsv.gz", "rt") as lines:
        assert canonical(line.split()[1] for line in lines) == canonical(vocabulary())
