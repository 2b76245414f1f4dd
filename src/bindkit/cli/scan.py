from typing import Annotated, Literal

from typer import Option

import bindkit
from bindkit.cli import options


def scan(
    source: options.Input,
    output: options.Output = "-",
    model: options.Model = None,
    genome: options.Genome = None,
    width: options.Width = None,
    p_value: Annotated[float, Option(metavar="P", help="Report windows below this p-value.")] = 1e-4,
    format: Annotated[
        Literal["bed", "table", "fimo", "bigwig"] | None,
        Option(help="By default: table for .tsv, .csv and .parquet, bigwig for .bw, else bed."),
    ] = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    null: options.Null = "matched",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Where are the sites?"""
    bindkit.BindSpace.load(model).scan(
        source,
        genome=genome,
        width=width,
        p_value=p_value,
        format=format,
        tf=tf,
        family=family,
        head=head,
        null=null,
        output=output,
        threads=threads,
        scheduler=scheduler,
    )
