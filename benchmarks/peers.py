"""One motif scanner over a FASTA file, on both strands and two cores, with its hits written as BED.

python benchmarks/peers.py moods|lightmotif|memelite MOTIFS.npz GENOME.fa OUT.bed

Only NumPy and the peer are imported, so that the peer's time is its own.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np

P_VALUE = 1e-4
CORES = 2


def records(path: str):
    for record in Path(path).read_text().split(">")[1:]:
        name, _, bases = record.partition("\n")
        yield name, bases.replace("\n", "")


def moods(motifs: dict[str, np.ndarray], path: str, stream) -> None:
    import MOODS.scan
    import MOODS.tools

    flat = MOODS.tools.flat_bg(4)
    forward = [np.log(4 * motif.T).tolist() for motif in motifs.values()]
    cuts = [MOODS.tools.threshold_from_p(matrix, flat, P_VALUE) for matrix in forward]
    scanner = MOODS.scan.Scanner(7)
    scanner.set_motifs(forward + [MOODS.tools.reverse_complement(matrix) for matrix in forward], flat, cuts * 2)
    kinds = [(name, len(motif), strand) for strand in "+-" for name, motif in motifs.items()]
    for chrom, bases in records(path):
        for (name, width, strand), hits in zip(kinds, scanner.scan(bases), strict=True):
            stream.writelines(
                f"{chrom}\t{hit.pos}\t{hit.pos + width}\t{name}\t{hit.score:.2f}\t{strand}\n" for hit in hits
            )


def lightmotif(motifs: dict[str, np.ndarray], path: str, stream) -> None:
    import lightmotif

    matrices = []
    for name, motif in motifs.items():
        counts = lightmotif.CountMatrix(
            {base: (1e6 * motif[:, i]).astype(int).tolist() for i, base in enumerate("ACGT")}
        )
        matrix = counts.normalize().log_odds()
        cut = matrix.score(P_VALUE)
        matrices += [(name, len(motif), "+", matrix, cut), (name, len(motif), "-", matrix.reverse_complement(), cut)]
    for chrom, bases in records(path):
        for first in range(0, len(bases), 1 << 20):  # In pieces that stay in cache, which is its fastest.
            striped = lightmotif.stripe(bases[first : first + (1 << 20) + 30])
            for name, width, strand, matrix, cut in matrices:
                hits = ((first + hit.position, hit.score) for hit in lightmotif.scan(matrix, striped, threshold=cut))
                stream.writelines(f"{chrom}\t{at}\t{at + width}\t{name}\t{score:.2f}\t{strand}\n" for at, score in hits)


def memelite(motifs: dict[str, np.ndarray], path: str, stream) -> None:
    from memelite import fimo

    for hits in fimo({name: np.ascontiguousarray(motif.T) for name, motif in motifs.items()}, path, threshold=P_VALUE):
        columns = (hits[name].tolist() for name in ("sequence_name", "start", "end", "motif_name", "score", "strand"))
        stream.writelines("%s\t%d\t%d\t%s\t%.2f\t%s\n" % row for row in zip(*columns, strict=True))  # noqa: UP031


def run(peer: str, motif_file: str, fasta: str, output: str, share: slice) -> None:
    motifs = dict(list(np.load(motif_file).items())[share])
    with Path(f"{output}.{share.start}").open("w") as stream:
        {"moods": moods, "lightmotif": lightmotif, "memelite": memelite}[peer](motifs, fasta, stream)


if __name__ == "__main__":
    workers = 1 if sys.argv[1] == "memelite" else CORES  # memelite has threads of its own.
    jobs = [multiprocessing.Process(target=run, args=(*sys.argv[1:], slice(i, None, workers))) for i in range(workers)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    sys.exit(max(abs(job.exitcode) for job in jobs))
