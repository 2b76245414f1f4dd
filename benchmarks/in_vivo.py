"""The shipped model against JASPAR 2024's motifs, on ChIP-seq peaks with summits.

python benchmarks/in_vivo.py tuning|reporting

TFs are sorted by name and dealt alternately into the two halves. Settings were chosen on the first alone.
"""

import sys

import pandas as pd
from common import CHR20, DATA, JASPAR, SCRATCH, read_tsv

import bindkit
from bindkit.evaluation.in_vivo import MIN_PEAKS
from bindkit.io.motifs import read_motifs


def peak_sheet(
    half: str | None = None, sets: tuple[str, ...] = ("tf_uniform", "tf_dream_conservative")
) -> pd.DataFrame:
    index = read_tsv(DATA / "peaks" / "index.tsv")
    index = index.assign(tf=index["target"].str.upper(), path=[str(DATA / "peaks" / path) for path in index["path"]])
    peaks = index[index["set"].isin(sets) & (index["peaks"] >= MIN_PEAKS)]
    if half:
        tfs = sorted(set(peaks["tf"]) & {motif.name.upper() for motif in read_motifs(JASPAR)})
        peaks = peaks[peaks["tf"].isin(tfs[["tuning", "reporting"].index(half) :: 2])]
    opened = index[index["assay"] == "DNase"]
    return pd.concat([peaks.assign(assay="chip"), opened.assign(assay="open")])[["tf", "assay", "path", "cell"]]


if __name__ == "__main__":
    folder = SCRATCH / f"in-vivo-{sys.argv[1]}"
    summary = bindkit.evaluate(sheet=peak_sheet(sys.argv[1]), genome=CHR20, motifs=JASPAR, output=folder).summary
    print(summary[summary["metric"].isin(["auROC", "share"])].round(4).to_string(index=False))
    print(f"The report is in {folder}")
