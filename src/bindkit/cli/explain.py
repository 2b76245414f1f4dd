from typing import Annotated

from typer import Option

import bindkit
from bindkit.cli import options


def explain(
    output: options.Folder,
    model: options.Model = None,
    probes: Annotated[str | None, Option(metavar="FILE", help="To put on the map; else sites are simulated.")] = None,
    pair: Annotated[str | None, Option(metavar="A,B", help="Show the k-mers that separate two TFs.")] = None,
    sequence: Annotated[str | None, Option(metavar="INPUT", help="Show each base's contribution.")] = None,
    motifs: options.KnownMotifs = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Show what a model has learned: logos, neighbours and a map."""
    bindkit.explain(
        model,
        output=output,
        probes=probes,
        pair=pair,
        sequence=sequence,
        motifs=motifs,
        tf=tf,
        family=family,
        seed=seed,
        threads=threads,
    )
