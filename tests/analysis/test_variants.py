import gzip

import numpy as np
import pandas as pd
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import USF, dna, planted, write

import bindkit
from bindkit import BindkitError, Genome
from bindkit.io.inputs import read_batches

BASES = planted(USF, 300, 30_000)  # CACGTG is at 303-309, or POS 304-309.
HEADER = "##fileformat=VCFv4.2\n##contig=<ID=1>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return Genome(write(tmp_path_factory.mktemp("genome") / "fa", f">chr1\n{BASES}\n"))


def vcf(folder, *records):
    return write(
        folder / "in.vcf",
        HEADER + "".join("\t".join(map(str, [*own[:2], ".", *own[2:], ".", ".", "."])) + "\n" for own in records),
    )


def test_breaking_a_site(shipped, reference, tmp_path):
    effects = shipped.variants(vcf(tmp_path, (1, 306, "cg", "c,TG")), genome=reference)
    assert list(effects)[:11] == [
        "chrom",
        "pos",
        "id",
        "ref",
        "alt",
        "tf",
        "ref_score",
        "alt_score",
        "delta",
        "p_value",
        "status",
    ]
    lost = effects[(effects["tf"] == "MAX") & (effects["alt"] == "c")].iloc[0]
    assert (lost["effect"], lost["delta"] < 0, lost["p_value"] < 0.01) == ("loss", True, True)
    assert set(effects["effect"]) <= {"gain", "loss"}
    assert list(dict.fromkeys(effects["alt"])) == ["c", "TG"]


@given(st.sampled_from([0, 3, 298, 305, 29_990]), st.integers(0, 8), st.text("ACGT", max_size=70))
def test_both_haplotypes_are_scored_as_sequences(toy, reference, start, removed, inserted):
    ref, alt = BASES[start : start + 1 + removed], BASES[start] + inserted
    if bool(removed) != bool(inserted) or (removed and ref[1] != alt[1] and ref[-1] != alt[-1]):
        row = toy.variants(
            pd.DataFrame({"chrom": [1], "pos": [start + 1], "ref": [ref], "alt": [alt]}), genome=reference, tf="USF1"
        )
        left, right = BASES[max(start - 18, 0) : start], BASES[start + len(ref) :][:19]
        expected = toy.score([left + ref + right, left + alt + right], tf="USF1")["USF1"]
        assert [row["ref_score"][0], row["alt_score"][0]] == expected.tolist()
        assert row["delta"][0] == pytest.approx(expected[1] - expected[0], abs=0.01)


def test_rows_that_cannot_be_scored_say_why(toy, reference, tmp_path):
    records = [
        (1, 304, "C", "*,<DEL>,C[1:5[,T"),
        (1, 304, "C", "."),
        (1, 305, "T", "G"),
        ("Un", 5, "A", "C"),
        (1, 99_999, "A", "C"),
    ]
    statuses = toy.variants(vcf(tmp_path, *records), genome=reference, tf="CTCF")["status"].tolist()
    assert statuses == [
        "spanning_deletion",
        *["symbolic_allele"] * 2,
        "ok",
        "no_alt",
        "ref_mismatch",
        "unknown_contig",
        "outside_contig",
    ]
    assert toy.variants(vcf(tmp_path), genome=reference).empty


def test_widespread_mismatches_are_an_error(toy, reference, tmp_path):
    with pytest.raises(BindkitError, match=r"REF differs .* another build"):
        toy.variants(
            vcf(tmp_path, *((1, at, "A", "C") for at in range(500, 540))), genome=reference, output=tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("removed", [0, 3])
def test_random_changes_have_uniform_p_values(removed, toy, reference):
    rng = np.random.default_rng(0)
    starts = rng.integers(100, 29_000, 3000)
    alts = [BASES[at] if removed else rng.choice(list("ACGT".replace(BASES[at], ""))) for at in starts]
    changes = pd.DataFrame(
        {"chrom": 1, "pos": starts + 1, "ref": [BASES[at : at + 1 + removed] for at in starts], "alt": alts}
    )
    assert 0.035 < (toy.variants(changes, genome=reference, tf=toy.tfs)["p_value"] < 0.05).mean() < 0.065


def test_the_annotated_vcf_opens_in_pysam(toy, reference, tmp_path):
    source = vcf(tmp_path, (1, 304, "CACGTG", "C,<DEL>"), (1, 5000, BASES[4999], "*"))
    write(source, gzip.compress(source.read_bytes().replace(b"\n", b"\r\n")))
    toy.variants(source, genome=reference, annotated_vcf=tmp_path / "out.vcf.gz")
    broken, other = pysam.VariantFile(tmp_path / "out.vcf.gz")
    assert broken.info["BINDKIT"][0].startswith("C|USF1|loss|-")
    assert "BINDKIT" not in other.info


def test_mutagenesis_finds_the_site(toy, tmp_path):
    sequence = dna(20) + USF + dna(20, 1) + "N"
    changes = toy.mutagenesis(sequence)
    assert (len(changes), set(changes["tf"])) == (3 * 52, {"USF1"})
    assert set(changes.groupby("position")["delta"].mean().nsmallest(6).index) <= set(range(20, 32))
    bindkit.plot_mutagenesis(changes, tmp_path / "figure.svg")
    assert "<svg" in (tmp_path / "figure.svg").read_text()


def test_real_ctcf_alleles(shipped, real_data, tmp_path):
    bound, unbound = (
        next(read_batches(real_data / "variants" / f"CTCF_{kind}_alleles.fa.gz")).sequences.strings()
        for kind in ("binding", "nonbinding")
    )
    genome = write(tmp_path / "genome", "".join(f">{index}\n{bases}\n" for index, bases in enumerate(bound)))
    ref, alt = ([bases[49] for bases in side] for side in (bound, unbound))
    changes = pd.DataFrame({"chrom": range(len(ref)), "pos": 50, "ref": ref, "alt": alt})
    deltas = shipped.variants(changes, genome=genome, tf="CTCF")["delta"]
    assert (1 - np.sign(deltas).mean()) / 2 >= (211 + 159 / 2) / 396  # JASPAR's motif.
