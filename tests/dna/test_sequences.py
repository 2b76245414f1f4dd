from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import revcomp

from bindkit import BindkitError
from bindkit.dna.kmers import canonical_kmers, canonical_ranks, index_kmers, spell
from bindkit.dna.random import random_dna, shuffle_dinucleotides
from bindkit.dna.sequences import Sequences, canonical_strands, decode, encode

many = st.lists(st.text("ACGTN", max_size=40), min_size=1, max_size=5)


def test_case_and_iupac_letters():
    assert decode(encode("acgtACGU nRYk")) == "ACGTACGTNNNN"
    with pytest.raises(BindkitError, match=r"'L' is not a DNA letter.*protein"):
        encode("MKVLA")


@given(many)
def test_canonical_strands(strings):
    assert canonical_strands(Sequences.from_strings(strings))[0].strings() == [
        min(own, revcomp(own), key=lambda text: text.replace("N", "Z")) for own in strings
    ]


@given(many)
def test_kmers_stay_inside_their_sequence(strings):
    sequences = Sequences.from_strings(strings)
    words = [*Sequences.from_matrix(spell(canonical_kmers(3), 3)).strings(), None]
    found = [words[rank] for rank in index_kmers(sequences.codes, sequences.offsets, 3, canonical_ranks(3))]
    kmers = [own[start : start + 3] for own in strings for start in range(len(own))]
    assert found == [min(kmer, revcomp(kmer)) if len(kmer) == 3 and "N" not in kmer else None for kmer in kmers]


@given(many)
def test_a_shuffle_keeps_dinucleotides(strings):
    shuffled = shuffle_dinucleotides(Sequences.from_strings(strings), np.random.default_rng(0)).strings()
    assert [Counter(pairwise(own)) for own in shuffled] == [Counter(pairwise(own)) for own in strings]


def test_a_shuffle_is_uniform():
    counts = Counter(
        shuffle_dinucleotides(Sequences.from_strings(["ACAGATA"] * 6000), np.random.default_rng(0)).strings()
    )
    assert len(counts) == 6
    assert all(880 < count < 1120 for count in counts.values())


def test_random_dna_has_the_gc_content_asked_for():
    rng = np.random.default_rng(0)
    assert set(Sequences.from_matrix(random_dna(rng, 50, 20, 0.3, exact=True)).gc_content()) == {0.3}
    assert np.bincount(random_dna(rng, 1, 200_000, 0.7)[0]) / 200_000 == pytest.approx(
        [0.15, 0.35, 0.35, 0.15], abs=0.005
    )
