"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Input = Annotated[
    str,
    Argument(
        metavar="INPUT",
        help="FASTA, FASTQ, one sequence a line, a table with a `sequence` column, "
        "or BED/narrowPeak with --genome. `-` is standard input.",
    ),
]
Output = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Where to write.  [default: standard output]")
]
Model = Annotated[str | None, Option(metavar="FILE", help="A trained model.  [default: the shipped one]")]
Genome = Annotated[str | None, Option(metavar="FILE", help="FASTA or 2bit.")]
Width = Annotated[int | None, Option(metavar="BP", help="Recentre each region on its summit, this wide.")]
Tfs = Annotated[list[str] | None, Option("--tf", metavar="A,B", help="Only these TFs.")]
Families = Annotated[list[str] | None, Option("--family", metavar="F", help="Only the TFs of this family.")]
Threads = Annotated[int | None, Option(metavar="N", help="[default: the cores this process may use]")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
