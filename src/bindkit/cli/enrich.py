from typing import Annotated

from typer import Option

import bindkit
from bindkit.cli import options


def enrich(
    source: options.Input,
    background: Annotated[str | None, Option(metavar="INPUT", help="The set to compare with.")] = None,
    gc_matched: Annotated[bool, Option("--gc-matched", help="Compare with GC-matched DNA from --genome.")] = False,
    output: options.Output = "-",
    figure: options.Figure = None,
    model: options.Model = None,
    genome: options.Genome = None,
    width: options.Width = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Which TFs mark this set?

    By default the set is compared with dinucleotide shuffles of itself.
    """
    from bindkit.io.files import check_output
    from bindkit.io.writers import write_frame

    check_output(output, source, background, genome, model)
    table = bindkit.BindSpace.load(model).enrich(
        source,
        background=background,
        gc_matched=gc_matched,
        genome=genome,
        width=width,
        tf=tf,
        family=family,
        head=head,
        seed=seed,
        threads=threads,
    )
    if figure:
        bindkit.plot_enrichment(table, figure)
    write_frame(table, output)
