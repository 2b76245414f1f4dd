"""What the benchmarks share: the data folder, timing of whole processes, and simulated inputs."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bindkit.dna.motif import sample_sites
from bindkit.dna.random import random_dna
from bindkit.dna.sequences import Sequences, decode
from bindkit.io.genome import Genome
from bindkit.io.motifs import Motif, read_motifs

DATA = Path(os.environ.get("BINDKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
SCRATCH = Path(os.environ.get("BINDKIT_SCRATCH", Path(tempfile.gettempdir()) / "bindkit-benchmarks"))
SCRATCH.mkdir(exist_ok=True)
CHR20 = DATA / "genome" / "GRCh37.20.fa.gz"
JASPAR = DATA / "motifs" / "JASPAR2024_CORE_vertebrates_non-redundant_pfms_transfac.txt.gz"
TF94 = DATA / "selex" / "tf94"
BINDKIT = [sys.executable, "-m", "bindkit"]

# A forked child starts with its parent's peak memory, so a small launcher does the measuring.
_LAUNCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(*command: object, repeats: int = 1) -> Cost:
    """Wall time and peak memory of a whole process; the median time if it is repeated."""
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        costs.append(Cost(time.perf_counter() - start, int(done.stdout) / 1024))
    return sorted(costs, key=lambda cost: cost.seconds)[repeats // 2]


def read_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def macro_f1(truth: pd.Series, calls: pd.Series) -> float:
    from sklearn.metrics import f1_score

    return f1_score(truth, calls, labels=sorted(set(truth) - {"background"}), average="macro", zero_division=0)


def jaspar_motifs(count: int) -> list[Motif]:
    """A fixed random choice, one motif a TF while there are enough."""
    motifs = read_motifs(JASPAR)
    distinct = list({motif.name.upper(): motif for motif in motifs if "::" not in motif.name}.values())
    pool = distinct if count <= len(distinct) else motifs
    return [pool[index] for index in np.sort(np.random.default_rng(0).permutation(len(pool))[:count])]


def simulated_probes(count: int, seed: int) -> Path:
    """Simulated 20-mers at the paper's proportions: half sampled from 243 JASPAR motifs, half random."""
    path = SCRATCH / f"probes-{count}-{seed}.tsv"
    if not path.exists():
        rng, motifs = np.random.default_rng(seed), jaspar_motifs(243)
        each = count // 2 // len(motifs)
        codes = [sample_sites(motif.probabilities, each, 20, rng) for motif in motifs]
        codes.append(random_dna(rng, count - each * len(motifs), 20, 0.5))
        labels = np.repeat([motif.name.upper() for motif in motifs] + ["background"], [len(part) for part in codes])
        table = pd.DataFrame({"sequence": Sequences.from_matrix(np.vstack(codes)).strings(), "tf": labels})
        table.sample(frac=1, random_state=seed).to_csv(path, sep="\t", index=False)
    return path


def trained(name: str, probes: Path, *options: object) -> Path:
    """A model from the scratch folder, trained first if it is not there."""
    path = SCRATCH / f"{name}.safetensors"
    if not path.exists():
        timed(*BINDKIT, "train", probes, "-o", path, *options)
    return path


def tiled_genome(bases: int, contigs: int) -> Path:
    """FASTA made of chromosome 20's known bases, repeated as often as needed."""
    path = SCRATCH / f"genome-{bases}-{contigs}.fa"
    if not path.exists():
        genome = Genome(CHR20)
        letters = np.frombuffer(decode(genome.read("20", 0, genome.length("20"))).replace("N", "").encode(), np.uint8)
        rows = letters[: len(letters) // 60 * 60].reshape(-1, 60)
        lines = np.column_stack([rows, np.full(len(rows), ord("\n"), np.uint8)])
        with path.open("wb") as stream:
            for contig in range(contigs):
                stream.write(f">chr{contig + 1}\n".encode())
                each = bases // contigs // 60
                stream.write(lines.take(np.arange(contig * each, (contig + 1) * each), axis=0, mode="wrap").tobytes())
    return path


def random_regions(count: int, width: int) -> Path:
    """Unsorted BED on chromosome 20."""
    path = SCRATCH / f"regions-{count}-{width}.bed"
    if not path.exists():
        starts = np.random.default_rng(count).integers(100_000, 62_000_000, count)
        path.write_text("".join(f"chr20\t{start}\t{start + width}\n" for start in starts.tolist()))
    return path
