import numpy as np
import pandas as pd
import pytest
from toy import QUICK, dna, planted, revcomp, write

import bindkit
from bindkit import BindkitError, BindSpace
from bindkit.assays.enrichment import Markov, count_words, dust_scores
from bindkit.assays.names import Names
from bindkit.assays.pbm import read_array
from bindkit.assays.reads import read_cycles
from bindkit.dna.sequences import Sequences

SITE = "AGATAAGA"


def cycle(number, length=20, gain=0.05, reads=8000, site=SITE):
    """Simulated reads, with more sites each cycle and some seen twice."""
    text, bound = dna(reads * length, [number, length]), int(gain * number * reads)
    pool = [text[start : start + length] for start in range(0, len(text), length)]
    pool[:bound] = [(own[: index % 12] + site + own[index % 12 :])[:length] for index, own in enumerate(pool[:bound])]
    return pool + pool[: bound // 2]


def selex_rows(folder, tf, cycles, **options):
    paths = [write(folder / f"{tf}{number}.txt", "\n".join(cycle(number, **options))) for number in cycles]
    return pd.DataFrame({"tf": tf, "assay": "HT-SELEX", "path": paths, "cycle": list(cycles)})


def share(probes, tf, site=SITE):
    return probes["sequence"][probes["tf"] == tf].str.contains(f"{site}|{revcomp(site)}").mean()


def results(qc, tf):
    return dict(qc[qc["tf"] == tf][["rule", "result"]].to_numpy())


def test_a_failed_selection_is_dropped_and_the_report_says_why(tmp_path, cli):
    sheet = pd.concat([selex_rows(tmp_path, "Gata3", [0, 4]), selex_rows(tmp_path, "<script>", range(5), gain=0)])
    sheet.to_csv(tmp_path / "sheet.csv", sep=";", index=False)
    run = cli("prepare", tmp_path / "sheet.csv", "-o", tmp_path / "probes.tsv", "--probes", 1000)
    probes, qc = (pd.read_csv(tmp_path / name, sep="\t") for name in ("probes.tsv", "probes.qc/qc.tsv"))
    assert "dropped 1 of 2" in run.err
    assert probes["tf"].value_counts().to_dict() == {"GATA3": 1000, "background": 1000}
    assert (share(probes, "GATA3") > 0.95, share(probes, "background") < 0.01) == (True, True)
    assert set(probes["family"].dropna()) == {"GATA"}
    assert results(qc, "<SCRIPT>")["enrichment"] == "failed"
    assert results(qc, "GATA3")["spearman"] == "skipped"
    page = (tmp_path / "probes.qc" / "report.html").read_text()
    assert "&lt;SCRIPT&gt;" in page
    assert "<script" not in page.lower()


def test_the_papers_thresholds_reject_a_shallow_library(tmp_path):
    with pytest.raises(BindkitError, match=r"every experiment failed.*diversity"):
        bindkit.prepare(selex_rows(tmp_path, "A", [0, 4]), preset="paper")


def test_long_reads_give_20_mers_from_the_best_cycle(tmp_path):
    prepared = bindkit.prepare(selex_rows(tmp_path, "A", [0, 4, 6], length=40), probes=500)
    assert set(prepared.probes["sequence"].str.len()) == {20}
    assert share(prepared.probes, "A") > 0.9
    assert prepared.qc.set_index("rule")["value"]["cycle"] == 6


def test_a_count_table_equals_its_reads(tmp_path):
    counts = pd.DataFrame({number: pd.Series(cycle(number)).value_counts() for number in (0, 1)}).fillna(0).astype(int)
    counts.to_csv(tmp_path / "counts", sep="\t", header=False)
    from_table = bindkit.prepare(pd.DataFrame({"tf": ["A"], "assay": "selex", "path": tmp_path / "counts"}), probes=300)
    assert from_table.probes[:300].equals(bindkit.prepare(selex_rows(tmp_path, "A", [0, 1]), probes=300).probes[:300])


def test_line_ends_and_block_borders_do_not_change_the_probes(tmp_path, monkeypatch):
    counts = pd.DataFrame({number: pd.Series(cycle(number)).value_counts() for number in (0, 4)}).fillna(0)
    text = counts.astype(int).add_prefix("cycle").to_csv(index_label="read")
    sheet = pd.DataFrame({"tf": ["A"], "assay": "selex", "path": write(tmp_path / "counts", text)})
    clean = bindkit.prepare(sheet, probes=300)
    write(tmp_path / "counts", text.replace("\n", "\r\n").rstrip())
    monkeypatch.setattr("bindkit.io.files.BLOCK_BYTES", 70_000)
    saved = bindkit.prepare(sheet, probes=300)
    assert (saved.probes.equals(clean.probes), saved.qc.equals(clean.qc)) == (True, True)


def test_a_faulty_first_row_is_no_header(tmp_path):
    with pytest.raises(BindkitError, match="line 1: 'E' is not a DNA letter"):
        list(read_cycles(write(tmp_path / "counts", "ERROR\t2\t14\nACGTACGTAC\t1\t3\n"), None))
    titled = write(tmp_path / "counts", "read\t2\t3\nACGTACGTAC\t1\t3\n")
    assert [own.cycle for own in read_cycles(titled, None)] == [2, 3]


def test_probes_that_two_tfs_share_are_removed(tmp_path):
    rows = [selex_rows(tmp_path, tf, [4], site=site) for tf, site in [("A", SITE), ("B", SITE), ("C", "GTCACGTG")]]
    assert set(bindkit.prepare(pd.concat(rows), probes=500).probes["tf"]) == {"C"}


@pytest.mark.parametrize("row", ["{1}\t{0}", "{0} {1} 7", "{0};{1}"])
def test_arrays_lose_their_primers(row, tmp_path):
    probes = [(planted(SITE, seed % 25, 36, seed) if seed < 300 else dna(36, seed)) for seed in range(4000)]
    rows = [row.format(own + "GTCTGTGTTCCG", 9000.5 - seed) for seed, own in enumerate(probes)]
    path = write(tmp_path / "array", "\n".join([*rows, "17.5"]).replace(".", "," if ";" in row else "."))
    sequences, intensities = read_array(path)
    assert (sequences.strings(), intensities[1]) == (probes, 8999.5)
    assert share(bindkit.prepare(pd.DataFrame({"tf": ["A"], "assay": "pbm", "path": path})).probes, "A") > 0.9


def test_peaks_and_motifs_with_negatives_from_closed_genome(example, genome, tmp_path):
    motif = write(tmp_path / "motif", ">M1 Spi1\nA 0 0 9 9 0 0\nC 0 0 0 0 0 0\nG 9 9 0 0 9 0\nT 0 0 0 0 0 9\n")
    sheet = pd.DataFrame(
        {"tf": ["USF1", ""], "assay": ["ChIP-seq", "motif"], "path": [example / "peaks.narrowPeak", motif]}
    )
    probes = bindkit.prepare(
        sheet, genome=genome, open_regions=[write(tmp_path / "open", "1\t0\t450000\n")], probes=300
    ).probes
    assert share(probes, "USF1", "CACGTG") > 0.95
    assert share(probes, "SPI1", "GGAAGT") == 1
    assert dict(probes.dropna()[["family", "evidence"]].to_numpy()) == {"bHLH": "measured", "Ets": "motif"}
    closed = Sequences.from_matrix(genome.read("chr2", 0, 450_000)[None]).strings()[0]
    assert [own in closed for own in probes["sequence"][probes["tf"] == "background"][:50]] == [True] * 50


def test_names():
    names = Names({"SPI1": "Ets", "POU2F1": "Homeodomain,POU", "KLF1": "C2H2 ZF", "KLF2": "C2H2 ZF", "KLF3": "C2H2 ZF"})
    assert [names.symbol(name) for name in ("Sfpi1", "Gata3", "T")] == ["SPI1", "GATA3", "T"]
    assert Names({}, keep_case=True).symbol("Gata3") == "Gata3"
    assert [names.family(*own) for own in [("Spi1",), ("KLF18",), ("X", "homeodomain; POU"), ("X",)]] == [
        "Ets",
        "C2H2 ZF",
        "Homeodomain,POU",
        "",
    ]


def test_dust():
    assert dust_scores(Sequences.from_strings(["A" * 20, "ACGTTGCAAT", "ACACACACAC"])) == pytest.approx([9, 0, 12 / 7])


def test_the_markov_model_predicts_8_mers():
    shares = Markov(count_words(Sequences.from_strings([dna(2_000_000, gc=0.3)]), 6)).kmer_shares()
    assert shares.sum() == pytest.approx(1)
    assert shares[0] == pytest.approx(2 * 0.35**8, rel=0.1)


def test_real_cycles_give_a_model_that_knows_the_sites(real_data):
    paths = sorted((real_data / "selex" / "cycles").glob("*/*"))
    cycles = [path.name.split(".")[0][-1] if path.parent.name != "CTCF" else "" for path in paths]
    sheet = pd.DataFrame({"tf": [path.parent.name for path in paths], "assay": "selex", "path": paths, "cycle": cycles})
    space = BindSpace.fit(bindkit.prepare(sheet).probes, **QUICK)
    sites = {"CTCF": "GCGCCACCTAGTGG", "GATA3": "AGATAAGA", "USF1": "GTCACGTGAC"}
    calls = space.predict([planted(site, 3, 20, seed) for site in sites.values() for seed in range(20)])
    assert (calls["tf"] == np.repeat(list(sites), 20)).mean() > 0.9
