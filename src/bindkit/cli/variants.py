from typing import Annotated

from typer import Argument, Option

import bindkit
from bindkit.cli import options


def variants(
    vcf: Annotated[str, Argument(metavar="VCF", help="A VCF, or a table with chrom, pos, ref and alt.")],
    genome: options.NeededGenome,
    output: options.Output = "-",
    model: options.Model = None,
    p_value: Annotated[float, Option(metavar="P", help="An allele has a site below this p-value.")] = 1e-4,
    annotated_vcf: Annotated[
        str | None, Option(metavar="FILE", help="Also write the VCF with a BINDKIT field.")
    ] = None,
    tf: options.Tfs = None,
    family: options.Families = None,
    head: options.Head = "label",
    seed: options.Seed = 0,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """What does this allele change?

    Reports the TFs that gain or lose a site or, with --tf, always those named.
    """
    bindkit.BindSpace.load(model).variants(
        vcf,
        genome=genome,
        p_value=p_value,
        annotated_vcf=annotated_vcf,
        tf=tf,
        family=family,
        head=head,
        output=output,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
