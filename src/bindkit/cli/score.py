from typing import Annotated, Literal

from typer import Option

import bindkit
from bindkit.cli import options


def score(
    source: options.Input,
    output: options.Output = "-",
    model: options.Model = None,
    genome: options.Genome = None,
    width: options.Width = None,
    value: Annotated[Literal["score", "p_value", "call"], Option(help="What the cells hold.")] = "score",
    p_value: Annotated[float, Option(metavar="P", help="A call is 1 below this p-value.")] = 0.05,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    null: options.Null = "matched",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """How well does every TF bind?

    Writes inputs x TFs as .tsv, .csv, .parquet, .h5ad or .mtx, by the output's extension.
    """
    bindkit.BindSpace.load(model).score(
        source,
        genome=genome,
        width=width,
        value=value,
        p_value=p_value,
        tf=tf,
        family=family,
        head=head,
        null=null,
        output=output,
        threads=threads,
        scheduler=scheduler,
    )
