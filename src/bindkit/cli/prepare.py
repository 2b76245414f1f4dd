from typing import Annotated, Literal

from typer import Argument, Option

import bindkit
from bindkit.cli import options


def prepare(
    sheet: Annotated[str, Argument(metavar="SHEET", help="`tf assay path`, and perhaps `cycle experiment family`.")],
    output: options.Output = "-",
    report: Annotated[str | None, Option(metavar="FOLDER", help="For the QC report.  [default: OUTPUT.qc]")] = None,
    genome: Annotated[str | None, Option(metavar="FILE", help="For ChIP-seq peaks and genomic negatives.")] = None,
    open_regions: Annotated[list[str] | None, Option(metavar="BED", help="Take no negatives from these.")] = None,
    preset: Annotated[Literal["scaled", "paper"], Option(help="Scale count thresholds to depth, or not.")] = "scaled",
    probes: Annotated[int, Option(metavar="N", help="The most probes per experiment.")] = 2000,
    keep_case: Annotated[bool, Option("--keep-case", help="Keep Gata3 and GATA3 as two TFs.")] = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Turn HT-SELEX, PBM, ChIP-seq or motifs into training probes."""
    if report is None and output != "-" and not output.startswith("/dev/"):
        report = output.removesuffix(".gz").removesuffix(".tsv").removesuffix(".csv") + ".qc"
    bindkit.prepare(
        sheet,
        output=output,
        report=report,
        genome=genome,
        open_regions=open_regions or (),
        preset=preset,
        probes=probes,
        keep_case=keep_case,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
