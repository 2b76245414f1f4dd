"""Every accuracy experiment on the published data. Each keeps its table in the scratch folder, and is not redone.

python benchmarks/experiments.py NAME...

Each returns rows of `task metric item method value`; accuracy.py makes the page from them.
"""

import sys
import tarfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from common import CHR20, DATA, JASPAR, SCRATCH, TF94, macro_f1, read_tsv, trained

import bindkit
from bindkit import BindSpace, Genome
from bindkit.analysis import enrich
from bindkit.dna.motif import with_pseudocount
from bindkit.dna.random import random_dna, shuffle_dinucleotides
from bindkit.dna.sequences import Sequences
from bindkit.evaluation import in_vivo
from bindkit.evaluation.evaluate import motif_method
from bindkit.evaluation.metrics import auroc, calibration_error, summarise
from bindkit.evaluation.motif_baseline import CALL_P_VALUE, MotifMethod
from bindkit.evaluation.results import Results
from bindkit.io.inputs import read_batches
from bindkit.io.motifs import read_motifs
from bindkit.space.fitting import Fit
from bindkit.space.probes import read_probes
from bindkit.space.settings import choose_settings

EXPERIMENTS: dict[str, Callable[[], pd.DataFrame]] = {}
TRAIN, TEST, CELLTYPE = TF94 / "train.tsv.gz", TF94 / "test.tsv.gz", DATA / "celltype"
HAMPLE_FILES = {"genome": CHR20, "shape_table": DATA / "shape" / "pentamers_512.tsv"}
HAMPLE_TFS, ABLATED_TF = "EZH2,GABPA,JUND,MAX,NRF1,RFX5,TAF1", "GABPA"


def experiment(function):
    EXPERIMENTS[function.__name__] = function
    return function


def result(name: str) -> pd.DataFrame:
    path = SCRATCH / f"{name}.results.tsv"
    if not path.exists():
        start = time.perf_counter()
        EXPERIMENTS[name]().to_csv(path, sep="\t", index=False)
        print(f"{name} took {time.perf_counter() - start:.0f} s")
    return pd.read_csv(path, sep="\t", dtype={"item": str}).fillna({"item": ""})


def peak_sheet(half: str | None = None) -> pd.DataFrame:
    """The TFs that JASPAR has are sorted by name and dealt alternately into the `tuning` and `reporting` halves."""
    index = read_tsv(DATA / "peaks" / "index.tsv")
    index = index.assign(tf=index["target"].str.upper(), path=[DATA / "peaks" / path for path in index["path"]])
    peaks = index[index["set"].isin(["tf_uniform", "tf_dream_conservative"]) & (index["peaks"] >= in_vivo.MIN_PEAKS)]
    if half:
        tfs = sorted(set(peaks["tf"]) & {motif.name.upper() for motif in read_motifs(JASPAR)})
        peaks = peaks[peaks["tf"].isin(tfs[["tuning", "reporting"].index(half) :: 2])]
    opened = index[index["assay"] == "DNase"]
    return pd.concat([peaks.assign(assay="chip"), opened.assign(assay="open")])[["tf", "assay", "path", "cell"]]


def array_sheet(pattern: str) -> pd.DataFrame:
    arrays = read_tsv(DATA / "pbm" / "arrays.tsv")
    arrays = arrays[arrays["path"].str.contains(pattern)]
    return pd.DataFrame({"tf": arrays["tf"], "assay": "pbm", "path": [DATA / "pbm" / path for path in arrays["path"]]})


def gcpbm_sheet() -> pd.DataFrame:
    table, paths = pd.read_excel(next((DATA / "pbm" / "gcpbm").iterdir())), {}
    for tf in ("Ets1", "Elk1"):
        paths[tf.upper()] = SCRATCH / f"gcpbm-{tf}.tsv"
        table[["Sequence", f"{tf}_100nM"]].to_csv(paths[tf.upper()], sep="\t", index=False, header=False)
    return pd.DataFrame({"tf": list(paths), "assay": "pbm", "path": list(paths.values()), "experiment": "gcPBM"})


def module_sheet() -> pd.DataFrame:
    """A module gets the family of the shipped TFs whose names start as its name does, if they agree."""
    with tarfile.open(DATA / "motifs" / "mariani2017_kmer_modules.tar.gz") as archive:
        archive.extractall(SCRATCH / "modules", filter="data")
    info, rows = BindSpace.load().info(), []
    for path in sorted((SCRATCH / "modules").rglob("[!.]*.kmer")):
        name = path.stem.upper().split("_")[0]
        families = {*info["family"][info["tf"].str.startswith(name) | (info["family"].str.upper() == name)].dropna()}
        rows += [("kmers", path, *families)] if len(families) == 1 else []
    return pd.DataFrame(rows, columns=["assay", "path", "family"])


def evaluated(name: str, *probes: object, **options: object) -> pd.DataFrame:
    return bindkit.evaluate(*probes, genome=CHR20, output=SCRATCH / name, **options).results


@experiment
def tf94():
    return evaluated("tf94", TRAIN, test=TEST, sheet=pd.concat([peak_sheet(), array_sheet("")]))


@experiment
def tf94_paper():
    sheet = pd.concat([peak_sheet(), array_sheet("")])
    return evaluated("tf94_paper", TRAIN, test=TEST, sheet=sheet, recipe="paper", baselines=[])


@experiment
def hk_to_me():
    return evaluated("hk_to_me", bindkit.prepare(array_sheet("_HK")).probes, sheet=array_sheet("_ME"))


@experiment
def gcpbm():
    return evaluated("gcpbm", bindkit.prepare(array_sheet("(?i)ets1|elk1")).probes, sheet=gcpbm_sheet())


@experiment
def shipped_tuning():
    return evaluated("shipped_tuning", sheet=peak_sheet("tuning"), motifs=JASPAR)


@experiment
def shipped_reporting():
    return evaluated("shipped_reporting", sheet=peak_sheet("reporting"), motifs=JASPAR)


@experiment
def shipped_other():
    return evaluated(
        "shipped_other", sheet=pd.concat([array_sheet("_ME"), gcpbm_sheet(), module_sheet()]), motifs=JASPAR
    )


@experiment
def ingredients():
    """What the table's F1 owes to each choice, on a sixth of the training probes."""
    probes, results = read_probes(TRAIN), Results()
    is_held = probes.folds(6, np.random.default_rng(0)) == 0
    changes = {
        "default": {},
        "hinge, margin 1": {"loss": "hinge", "negatives": 15, "margin": 1},
        "hinge, margin 0.05": {"loss": "hinge", "negatives": 15},
        "family labels": {"family_labels": True},
        "labels start near 0": {"label_spread": 0.001},
        "whole probes": {"pooling": "whole", "window": 0},
        "cosine": {"similarity": "cosine"},
    }
    for name, own in changes.items():
        fit = Fit(probes.take(~is_held), choose_settings(second_stage=False, **own))
        results.add("table", "tf94", name, F1=fit.macro_f1(probes.take(is_held)))
    return results.table()


@experiment
def ten_mers():
    """CTCF, GATA3 and USF1 from their raw cycles; then CTCF's peaks, with and without 10-mers."""
    paths = sorted((DATA / "selex" / "cycles").glob("*/*"))
    cycles = [path.name.split(".")[0][-1] if path.parent.name != "CTCF" else "" for path in paths]
    sheet = pd.DataFrame({"tf": [path.parent.name for path in paths], "assay": "selex", "path": paths, "cycle": cycles})
    probes, results, genome = (
        bindkit.prepare(sheet, genome=CHR20, report=SCRATCH / "qc").probes,
        Results(),
        Genome(CHR20),
    )
    changes = {"with 10-mers": {"ten_mers": 200}, "8-mers": {}, "no motif prior": {"motif_prior": 0}}
    spaces = {name: BindSpace.fit(probes, null_windows=10**6, **own) for name, own in changes.items()}
    for own in in_vivo.read_peak_sets(peak_sheet().query("tf == 'CTCF'"), genome):
        peaks = in_vivo.known_dna(genome, own.peaks)
        both = peaks.strings() + shuffle_dinucleotides(peaks, np.random.default_rng(0)).strings()
        for name, space in spaces.items():
            results.add(
                "CTCF peaks against shuffles",
                own.cell,
                name,
                auROC=auroc(np.arange(len(both)) < len(peaks), space.score(both)["CTCF"]),
            )
    return results.table()


@experiment
def logos():
    known = read_tsv(TRAIN).query("family != ''").groupby("tf")["family"].first()
    tfs, results = (
        bindkit.explain(trained("tf94", TRAIN), output=SCRATCH / "logos", probes=TRAIN, motifs=JASPAR),
        Results(),
    )
    for row in tfs[tfs["tf"].isin(known.index)].itertuples():
        results.add("Tomtom", row.tf, "tf94", **{"right family": row.match_family == known[row.tf]})
    return results.table()


@experiment
def calibration():
    rng, genome, results = np.random.default_rng(1), Genome(CHR20), Results()
    chromosome = genome.read("20", 30_000_000, 62_000_000)
    for name, space in {"tf94": BindSpace.load(trained("tf94", TRAIN)), "shipped": BindSpace.load()}.items():
        for length in (20, 50, 100, 300, 1000, 2000):
            samples = {f"random {gc:.0%} GC": random_dna(rng, 3000, length, gc) for gc in (0.3, 0.4, 0.5, 0.6, 0.7)}
            samples["chr20"] = chromosome[rng.integers(len(chromosome) - length, size=(3000, 1)) + np.arange(length)]
            for kind, codes in samples.items():
                strings = Sequences.from_matrix(codes[(codes < 4).all(axis=1)]).strings()
                shares = (
                    space.score(strings, value="call").iloc[:, 1:].mean().median(),
                    (space.predict(strings)["p_value"] < 0.05).mean(),
                )
                results.add(
                    kind.split()[0], f"{kind} {length}", name, **dict(zip(("score", "predict"), shares, strict=True))
                )
        for kind, codes in {"random": random_dna(rng, 1, 30_000_000, 0.45)[0], "chr20": chromosome}.items():
            for p_value, share in window_shares(space, codes).items():
                results.add(kind, "", name, **{f"windows under {p_value:g}": share / p_value})
    test = read_tsv(TEST)
    calls = BindSpace.load(trained("tf94", TRAIN)).predict(TEST)
    priors = (
        np.where(test["tf"] == "background", BindSpace.load(trained("tf94", TRAIN))._model.background_odds, 1)
        / test["tf"].map(test["tf"].value_counts()).to_numpy()
    )
    error = calibration_error(calls["probability"].to_numpy(), (calls["tf"] == test["tf"]).to_numpy(), priors)
    results.add("probability", "", "tf94", **{"calibration error": error, "F1": macro_f1(test["tf"], calls["tf"])})
    return results.table()


def window_shares(space: BindSpace, codes: np.ndarray) -> dict[float, float]:
    """The median TF's share of windows below each p-value."""
    from bindkit.space.context import GC_PERCENTS, surrounding_gc

    model, sequences = space._model, Sequences.from_matrix(codes[None])
    scorer, gc, shares = model.scorer(np.arange(len(model.tfs))), surrounding_gc(sequences, model.window), {}
    for p_value in (1e-4, 1e-6):
        hits = scorer.hits(sequences, model.heads["label"].nulls.window.cuts(p_value, GC_PERCENTS), gc)
        shares[p_value] = np.median(np.bincount(hits.labels, minlength=scorer.labels)) / (codes < 4).sum()
    return shares


@experiment
def daily_jobs():
    """`enrich` and allele ranking. JASPAR's motifs go through the same test and the same groups."""
    space, genome, results = BindSpace.load(), Genome(CHR20), Results()
    info, motifs = space.info().set_index("tf"), motif_method(JASPAR, space.tfs, None)
    tfs = [tf for tf in motifs.tfs if tf in info.index]
    rows = peak_sheet().query("assay == 'chip' and tf in @tfs")
    for own in in_vivo.one_per_tf(in_vivo.read_peak_sets(rows, genome)):
        peaks = in_vivo.known_dna(genome, own.peaks.take(slice(500)))
        shuffles = shuffle_dinucleotides(Sequences.concatenate([peaks] * 3), np.random.default_rng(0))
        windows = np.log(2 * in_vivo.PEAK_BASES * CALL_P_VALUE)  # From the best hit's p-value to the sequence's.
        tallies = (enrich.Tally.of(motifs.judge(side, tfs).strengths - windows) for side in (peaks, shuffles))
        tables = {
            "bindkit": space.enrich(peaks.strings(), background=shuffles.strings()),
            "motif scanning": enrich.ranked(info.loc[tfs].reset_index().join(enrich.compare(*tallies))),
        }
        for name, table in tables.items() if pd.notna(info["family"][own.tf]) else ():
            results.add(
                "enrich", own.tf, name, **{"family in top three": info["family"][own.tf] in set(table["family"][:3])}
            )
    alleles = [
        next(read_batches(DATA / "variants" / f"CTCF_{kind}_alleles.fa.gz")).sequences
        for kind in ("binding", "nonbinding")
    ]
    fasta = SCRATCH / "alleles.fa"
    fasta.write_text("".join(f">{index}\n{bases}\n" for index, bases in enumerate(alleles[0].strings())))
    ref, alt = ([bases[49] for bases in own.strings()] for own in alleles)
    changes = pd.DataFrame({"chrom": range(len(ref)), "pos": 50, "ref": ref, "alt": alt})
    motif = next(own for own in read_motifs(JASPAR) if own.accession.startswith("MA0139"))
    core, reach = (
        MotifMethod("", {"CTCF": [with_pseudocount(motif.probabilities, motif.sites, 0.1)]}),
        len(motif.probabilities) - 1,
    )
    around = [Sequences.from_strings(bases[49 - reach : 50 + reach] for bases in own.strings()) for own in alleles]
    losses = {
        "bindkit variants": -space.variants(changes, genome=fasta, tf="CTCF")["delta"],
        "bindkit score": np.subtract(*(space.score(own.strings(), tf="CTCF")["CTCF"] for own in alleles)),
        "motif scanning": np.subtract(*(core.judge(own, ["CTCF"]).scores[:, 0] for own in alleles)),
        "motif scanning, over the SNP": np.subtract(*(core.judge(own, ["CTCF"]).scores[:, 0] for own in around)),
    }
    for name, own in losses.items():
        for index, loss in enumerate(own):
            results.add("CTCF alleles", index, name, **{"bound allele higher": (np.sign(loss) + 1) / 2})
    return results.table()


def hample(name: str, tfs: str, grids: str, **settings: object) -> pd.DataFrame:
    files = HAMPLE_FILES | {"sites": CELLTYPE / "sites", "output": SCRATCH / name}
    found = bindkit.evaluate_celltype(CELLTYPE / "sheet.tsv", tfs=tfs, grids=grids, **files, **settings)
    crossed = found.details.assign(
        task="cross-factor", metric="auROC", item=found.details["tested"] + " " + found.details["cell"]
    )
    crossed = crossed.assign(
        method=np.where(crossed["trained"] == crossed["tested"], "own TF", "other TFs"), value=crossed["auROC"]
    )
    results = pd.concat([found.results, crossed[found.results.columns]] if len(crossed) else [found.results])
    if (
        tfs == HAMPLE_TFS
    ):  # The mean is over cells and then over TFs, so that a TF with few usable cells counts in full.
        results["item"] = results["item"].str.split().str[0]
    return results.groupby(["task", "metric", "item", "method"], as_index=False, sort=False)["value"].mean()


@experiment
def hample_models():
    return hample("hample_models", HAMPLE_TFS, "models")


@experiment
def hample_new_cells():
    return hample("hample_new_cells", HAMPLE_TFS, "new-cells,shuffled", members=1, epochs=3, refit=False)


@experiment
def hample_ablations():
    return hample("hample_ablations", ABLATED_TF, "rivals,inputs,features,order,sharing,attention")


@experiment
def hample_additions():
    return hample("hample_additions", ABLATED_TF, "additions")


@experiment
def hample_max():
    """Does `celltype explain` show MAX's site?"""
    sheet, sites, results = CELLTYPE / "sheet.tsv", CELLTYPE / "sites" / "MAX.tsv", Results()
    for recipe in ("default", "paper"):
        if not (model := SCRATCH / f"MAX-{recipe}.safetensors").exists():
            bindkit.Hample.fit(sheet, tf="MAX", sites=sites, recipe=recipe, output=model, **HAMPLE_FILES)
        files = {"genome": CHR20, "sheet": sheet, "regions": sites, "motifs": JASPAR}
        found = bindkit.explain_celltype(model, output=SCRATCH / f"MAX-{recipe}", **files)
        has_site = found["consensus"].str.contains("CACGTG")
        results.add(
            "CACGTG in the logo", "MAX", recipe, **{"whole model": has_site[0], "any kernel": has_site[1:].any()}
        )
    return results.table()


if __name__ == "__main__":
    for wanted in sys.argv[1:] or EXPERIMENTS:
        print(summarise(result(wanted)).round(4).to_string(index=False), flush=True)
