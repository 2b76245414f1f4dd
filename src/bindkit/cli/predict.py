from typing import Annotated

from typer import Option

import bindkit
from bindkit.cli import options


def predict(
    source: options.Input,
    output: options.Output = "-",
    model: options.Model = None,
    genome: options.Genome = None,
    width: options.Width = None,
    top: Annotated[int, Option(metavar="N", help="Rows per input: the winner, then the runners-up.")] = 1,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    null: options.Null = "matched",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Which TF binds here?"""
    bindkit.BindSpace.load(model).predict(
        source,
        genome=genome,
        width=width,
        top=top,
        tf=tf,
        family=family,
        head=head,
        null=null,
        output=output,
        threads=threads,
        scheduler=scheduler,
    )
