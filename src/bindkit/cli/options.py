"""Arguments and options that several commands share."""

from typing import Annotated, Literal

from typer import Argument, Option

Input = Annotated[
    str,
    Argument(
        metavar="INPUT",
        help="FASTA, FASTQ, one sequence a line, a table with a `sequence` column, "
        "or BED/narrowPeak with --genome. `-` is standard input.",
    ),
]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write; `-` is standard output.")]
Model = Annotated[str | None, Option(metavar="FILE", help="A trained model.  [default: the shipped one]")]
Genome = Annotated[str | None, Option(metavar="FILE", help="FASTA or 2bit.")]
NeededGenome = Annotated[str, Option(metavar="FILE", help="FASTA or 2bit.")]
Width = Annotated[int | None, Option(metavar="BP", help="Recentre each region on its summit, this wide.")]
Tfs = Annotated[list[str] | None, Option("--tf", metavar="A,B", help="Only these TFs.")]
Families = Annotated[list[str] | None, Option("--family", metavar="F", help="Only the TFs of this family.")]
Threads = Annotated[int | None, Option(metavar="N", help="[default: the cores this process may use]")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
Head = Annotated[
    Literal["label", "rest", "background"],
    Option(help="Score with the TFs' labels, or with BindSpace+ heads (see train --plus)."),
]
Null = Annotated[
    Literal["matched", "paper"],
    Option(help="P-values against DNA of matching length and GC, or against the other TFs' training probes."),
]
Figure = Annotated[str | None, Option(metavar="FILE", help="Also draw a figure: .png, .svg or .pdf.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Probes = Annotated[str, Argument(metavar="PROBES", help="A table of `sequence`, `tf` and optionally `family`.")]
ModelOutput = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to save the model.")]
Folder = Annotated[
    str, Option("--output", "-o", metavar="FOLDER", help="Where to write tables, figures and report.html.")
]
Recipe = Annotated[Literal["default", "paper"], Option(help="`paper` is the published recipe.")]
Settings = Annotated[str | None, Option(metavar="FILE", help="Training settings as JSON, such as `tune` writes.")]
OptionalRecipe = Annotated[
    Literal["default", "paper"] | None, Option("--recipe", help="`paper` is the published recipe.")
]
KnownMotifs = Annotated[str | None, Option("--motifs", metavar="FILE", help="Match the logos to these with Tomtom.")]
