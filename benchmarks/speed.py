"""Time and peak memory of every command and its API call, at small, usual and ten times the usual size.

python benchmarks/speed.py [sizes] [shapes] [targets] [reports] [million_sites] [--peers]

Each figure is of a whole process with warm caches. `--peers` puts the motif scanners beside `scan`.
"""

import gzip
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd
from common import BINDKIT, CHR20, DATA, SCRATCH, TF94, random_regions, simulated_probes, tiled_genome, timed, trained
from scan_speed import count_lines, peer_command

import bindkit
from bindkit.dna.motif import sample_sites
from bindkit.dna.random import random_dna
from bindkit.dna.sequences import Sequences, decode

OUT, SHEET = SCRATCH / "out", DATA / "celltype" / "sheet.tsv"
SHAPES = DATA / "shape" / "pentamers_512.tsv"


def model_243() -> Path:
    return trained("simulated-default", simulated_probes(1_000_000, 0), "--dimension", 300)


def made(name: str, write) -> Path:
    if not (path := SCRATCH / name).exists():
        write(path)
    return path


def snvs(count: int) -> Path:
    def write(path: Path) -> None:
        rng, codes = np.random.default_rng(0), bindkit.Genome(CHR20).read("20", 0, 26_000_000)
        places = np.sort(rng.integers(100_000, len(codes), count))
        alleles = zip(
            places.tolist(), decode(codes[places]), decode((codes[places] + rng.integers(1, 4, count)) % 4), strict=True
        )
        path.write_text("".join(f"20\t{place + 1}\t.\t{ref}\t{alt}\t.\t.\t.\n" for place, ref, alt in alleles))

    return made(f"snvs-{count}.vcf", write)


def selex_sheet(reads: int) -> Path:
    """Five simulated cycles as gzipped FASTQ, `reads` in all."""

    def write(path: Path) -> None:
        rng, site, rows = np.random.default_rng(0), np.eye(4)[[0, 2, 0, 3, 0, 0, 2]] * 0.88 + 0.03, []
        for cycle in range(5):
            bound = reads // 5 * cycle // 8
            codes = np.vstack([sample_sites(site, bound, 20, rng), random_dna(rng, reads // 5 - bound, 20, 0.5)])
            text = "".join(f"@read\n{read}\n+\n{'I' * 20}\n" for read in Sequences.from_matrix(codes).strings())
            rows.append(("GATA3", "selex", f"selex-{reads}-{cycle}.fq.gz", cycle))
            (SCRATCH / rows[-1][2]).write_bytes(gzip.compress(text.encode(), 1))
        pd.DataFrame(rows, columns=["tf", "assay", "path", "cycle"]).to_csv(path, sep="\t", index=False)

    return made(f"selex-{reads}.tsv", write)


def show(what: str, *arguments: object, api: str | None = None, repeats: int = 1) -> None:
    line = f"{what}: {timed(*BINDKIT, *arguments, repeats=repeats)}"
    if api:
        line += f"; API {timed(sys.executable, '-c', f'import bindkit; space = bindkit.BindSpace.load(); {api}')}"
    print(line, flush=True)


def sizes() -> None:
    genome = {"genome": str(CHR20)}
    for count in (200, 20_000, 200_000):
        peaks = random_regions(count, 300)
        for command, output in [("predict", "tsv"), ("score", "h5ad"), ("enrich", "tsv")]:
            call = f"space.{command}({str(peaks)!r}, **{genome})"
            show(f"{command}, {count:,} regions", command, peaks, "--genome", CHR20, "-o", f"{OUT}.{output}", api=call)
    for count in (200, 50_000, 500_000):
        call = f"space.variants({str(snvs(count))!r}, **{genome})"
        show(f"variants, {count:,} SNVs", "variants", snvs(count), "--genome", CHR20, "-o", OUT, api=call)
    for bases in (60_000, 6_000_000, 60_000_000):
        fasta = tiled_genome(bases, 1)
        show(f"scan, {bases:,} bases", "scan", fasta, "-o", OUT, api=f"space.scan({str(fasta)!r})")
        for peer in ("lightmotif", "moods", "memelite") if "--peers" in sys.argv else ():
            cost = timed(*peer_command(peer, len(bindkit.BindSpace.load().tfs), fasta))
            print(f"  {peer}: {cost}, {count_lines('sites.bed*')} rows")
    for reads in (100_000, 1_000_000, 10_000_000):
        sheet = selex_sheet(reads)
        show(f"prepare, {reads:,} reads", "prepare", sheet, "-o", OUT, api=f"bindkit.prepare({str(sheet)!r})")
    for length in (100, 1000, 10_000):
        sequence = decode(random_dna(np.random.default_rng(0), 1, length, 0.5)[0])
        show(f"mutagenesis, {length:,} bases", "mutagenesis", sequence, api=f"space.mutagenesis({sequence!r})")
    show("info", "info", api="space.info()")
    space, sequence = bindkit.BindSpace.load(), decode(random_dna(np.random.default_rng(0), 1, 200, 0.5)[0])
    for call in (space.predict, space.score, space.scan):
        seconds = np.median(repeat(partial(call, sequence), number=1, repeat=30))
        print(f"{call.__name__} of one sequence, in a loop: {1e3 * seconds:.0f} ms")


def shapes() -> None:
    """Inputs that nothing was tuned on."""
    model, fasta = ["--model", model_243()], tiled_genome(300_000_000, 5)
    show("predict, a million 20-mers, 243 TFs", "predict", simulated_probes(1_000_000, 0), *model, "-o", OUT)
    show("scan, 300 Mb in 50,000 contigs, 243 TFs", "scan", tiled_genome(300_000_000, 50_000), *model, "-o", OUT)
    show("scan, 300 Mb, one TF of the shipped model", "scan", fasta, "--tf", "CTCF", "-o", OUT)
    show("scan, chr20 from gzip to gzip, 243 TFs", "scan", CHR20, *model, "-o", f"{OUT}.bed.gz")
    show("score, 20,000 regions to TSV", "score", random_regions(20_000, 300), "--genome", CHR20, "-o", OUT)
    for threads in (1, 2):
        show(f"scan, 300 Mb, 243 TFs, {threads} threads", "scan", fasta, *model, "-o", OUT, "--threads", threads)


def targets() -> None:
    model, tf94, genome = ["--model", model_243()], trained("tf94", TF94 / "train.tsv.gz"), ["--genome", CHR20]
    show("--help", "--help", repeats=5)
    for name, own in {"shipped": [], "tf94": ["--model", tf94]}.items():
        show(f"predict, one sequence, {name}", "predict", "GGGGTCACGTGACCAATTGC", *own, repeats=5)
        show(
            f"predict, 200,000 regions, {name}",
            "predict",
            random_regions(200_000, 300),
            *genome,
            *own,
            "-o",
            OUT,
            repeats=3,
        )
    show("variants, 500,000 SNVs, 243 TFs", "variants", snvs(500_000), *genome, *model, "-o", OUT)
    show("enrich, 50,000 regions", "enrich", random_regions(50_000, 300), *genome, "-o", OUT)
    show("score, 500,000 regions to AnnData", "score", random_regions(500_000, 500), *genome, "-o", f"{OUT}.h5ad")
    show("scan, 3 Gb, 243 TFs", "scan", tiled_genome(3_000_000_000, 24), *model, "-o", OUT)
    shutil.rmtree(cold := SCRATCH / "cold", ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(cold)
    show("predict, first run, compilation included", "predict", random_regions(200, 300), *genome)
    del os.environ["NUMBA_CACHE_DIR"]


def reports() -> None:
    hample, sites = SCRATCH / "JUND.safetensors", DATA / "celltype" / "sites" / "JUND.tsv"
    show("train, tf94", "train", TF94 / "train.tsv.gz", "-o", OUT)
    show("explain, the shipped model", "explain", "-o", SCRATCH / "explained")
    files = ["--genome", CHR20, "--shape-table", SHAPES, "--sites", sites]
    show("celltype train, JUND (the largest)", "celltype", "train", SHEET, "--tf", "JUND", *files, "-o", hample)
    for count in (200, 20_000):
        files = ["--model", hample, "--genome", CHR20, "--sheet", SHEET]
        show(f"celltype predict, {count:,} regions", "celltype", "predict", random_regions(count, 300), *files)


def million_sites() -> None:
    """HAMPLE's features, held as for training."""
    sites = f"pd.read_csv({str(random_regions(1_000_000, 101))!r}, sep='\\t', names=['chrom', 'start', 'end'])"
    code = f"""
import pandas as pd
from bindkit.celltype.hample import Settings, open_study
sites = {sites}
sites = sites.assign(**dict.fromkeys(["GM12878", "H1", "HeLa-S3", "HepG2", "K562"], sites.index % 2))
study = open_study({str(SHEET)!r}, "MAX", {str(CHR20)!r}, sites, Settings(), {str(SHAPES)!r})
study.prepared(Settings(), study.sites.cells)
"""
    print(f"celltype features, a million sites and 38 tracks: {timed(sys.executable, '-c', code)}")


if __name__ == "__main__":
    for part in (sizes, shapes, targets, reports, million_sites):
        if part.__name__ in sys.argv or not set(sys.argv[1:]) - {"--peers"}:
            part()
