"""Writes a small simulated data set for the demo, the recipes in docs/ and the tests. None of it is real.

python examples/make_example.py FOLDER
"""

import sys
import textwrap
from pathlib import Path

import numpy as np

SITES = {"CTCF": "TGGCCACCAGGGGGCGCTA", "GATA1": "TCCTTATCTGT", "USF1": "GGTCACGTGACC"}
CELLS = ("liver", "blood", "skin")
CHROMOSOMES, CHROMOSOME_BASES, SPACING = ("chr1", "chr2"), 450_000, 1000


def random_dna(rng: np.random.Generator, length: int) -> str:
    return "".join(rng.choice(list("ACGT"), length, p=[0.28, 0.22, 0.22, 0.28]))


def imperfect(rng: np.random.Generator, site: str) -> str:
    site = "".join(rng.choice(list("ACGT")) if rng.random() < 0.04 else base for base in site)
    return site if rng.random() < 0.5 else site[::-1].translate(str.maketrans("ACGT", "TGCA"))


def write_rows(path: Path, rows: list) -> None:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def make_example(folder: Path) -> None:
    """A genome with a site every 1,000 bp. In each cell a random half of the sites are open, and those are bound."""
    rng, genome, sites = np.random.default_rng(0), {}, []
    folder.mkdir(parents=True, exist_ok=True)
    for chrom in CHROMOSOMES:
        bases = list(random_dna(rng, CHROMOSOME_BASES))
        for centre in range(SPACING, CHROMOSOME_BASES, SPACING):
            tf = str(rng.choice(list(SITES)))
            start = centre - len(SITES[tf]) // 2
            bases[start : start + len(SITES[tf])] = imperfect(rng, SITES[tf])
            sites.append((chrom, centre, tf, rng.random(len(CELLS)) < 0.5))
        genome[chrom] = "".join(bases)
    (folder / "genome.fa").write_text("".join(f">{name}\n{textwrap.fill(own, 60)}\n" for name, own in genome.items()))

    usf = [(chrom, centre) for chrom, centre, tf, _ in sites if tf == "USF1"]
    peaks = [(chrom, at - 70, at + 80, f"peak{n}", 0, ".", 10, -1, -1, 70) for n, (chrom, at) in enumerate(usf, 1)]
    write_rows(folder / "peaks.narrowPeak", peaks)
    write_rows(folder / "controls.bed", [(chrom, at + 400, at + 550) for chrom, at in usf])
    (folder / "enhancer.fa").write_text(f">enhancer\n{random_dna(rng, 14)}{SITES['USF1']}{random_dna(rng, 14)}\n")
    variants = [["##fileformat=VCFv4.2"], ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]]
    for number, (chrom, at) in enumerate(usf[:20], 1):
        ref = genome[chrom][at - 1 : at + 2 * (number % 2 == 0)]
        variants.append([chrom, at, f"var{number}", ref, ref[0] if len(ref) > 1 else "TA"[ref == "T"], ".", ".", "."])
    write_rows(folder / "variants.vcf", variants)

    probes = [("sequence", "tf")]
    for tf, site in SITES.items():
        for left in rng.integers(25 - len(site), size=400):
            probes.append((random_dna(rng, left) + imperfect(rng, site) + random_dna(rng, 24 - left - len(site)), tf))
    write_rows(folder / "probes.tsv", probes)
    write_rows(folder / "experiments.tsv", [("tf", "assay", "path"), ("MYTF", "chip", "peaks.narrowPeak")])

    sheet = [("cell", "target", "role", "path")]
    for index, cell in enumerate(CELLS):
        opened = [(chrom, at, tf) for chrom, at, tf, is_open in sites if is_open[index]]
        track = [(chrom, at - 300, at + 300, round((index + 1) * rng.gamma(4), 2)) for chrom, at, _ in opened]
        write_rows(folder / f"{cell}.H3K27ac.bedGraph", track)
        sheet.append((cell, "H3K27ac", "track", f"{cell}.H3K27ac.bedGraph"))
        for tf in SITES if cell != "skin" else ():  # Skin has a track but no ChIP-seq.
            write_rows(
                folder / f"{cell}.{tf}.bed", [(chrom, at - 75, at + 75) for chrom, at, own in opened if own == tf]
            )
            sheet.append((cell, tf, "peaks", f"{cell}.{tf}.bed"))
    write_rows(folder / "cells.tsv", sheet)


if __name__ == "__main__":
    make_example(Path(sys.argv[1]))
