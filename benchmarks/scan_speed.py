"""`scan` beside three motif scanners: whole processes, two cores each, P < 1e-4, output written.

python benchmarks/scan_speed.py 243|shipped [MEGABASES]
"""

import sys
from pathlib import Path

import numpy as np
from common import BINDKIT, SCRATCH, jaspar_motifs, simulated_probes, tiled_genome, timed, trained

from bindkit import BindSpace
from bindkit.dna.motif import with_pseudocount


def count_lines(pattern: str) -> int:
    total = 0
    for path in SCRATCH.glob(pattern):
        total += path.read_bytes().count(b"\n")
        path.unlink()
    return total


def motif_file(count: int) -> Path:
    path = SCRATCH / f"motifs-{count}.npz"
    np.savez(path, **{m.accession: with_pseudocount(m.probabilities, m.sites) for m in jaspar_motifs(count)})
    return path


def peer_command(peer: str, tfs: int, genome: Path) -> list[object]:
    return [sys.executable, Path(__file__).with_name("peers.py"), peer, motif_file(tfs), genome, SCRATCH / "sites.bed"]


if __name__ == "__main__":
    megabases = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    model = (
        None
        if sys.argv[1] == "shipped"
        else trained("simulated-default", simulated_probes(1_000_000, 0), "--dimension", 300)
    )
    tfs = len(BindSpace.load(model).tfs)

    def command(tool: str, genome: Path) -> list[object]:
        if tool != "bindkit":
            return peer_command(tool, tfs, genome)
        return [*BINDKIT, "scan", genome, "-o", SCRATCH / "sites.bed", *(["--model", model] if model else [])]

    seconds = {}
    for tool in ("bindkit", "lightmotif", "moods", "memelite"):
        timed(*command(tool, tiled_genome(60_000, 1)))  # Warm every tool's compilation cache.
        cost = timed(*command(tool, tiled_genome(megabases * 1_000_000, 5)))
        seconds[tool] = cost.seconds
        print(f"{tool}, {tfs} TFs, {megabases} Mb: {cost}, {count_lines('sites.bed*'):,} rows", flush=True)
    ours = seconds.pop("bindkit")
    print(f"bindkit is {min(seconds.values()) / ours:.1f} times as fast as the fastest peer")
