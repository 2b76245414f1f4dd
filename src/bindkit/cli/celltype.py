from typing import Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

import bindkit
from bindkit.cli import options
from bindkit.errors import BindkitError
from bindkit.recipes import given_settings

app = Typer(help="In which cell types is a TF bound?", no_args_is_help=True, rich_markup_mode=None)

Sheet = Annotated[str, Argument(metavar="SHEET", help="A table of `cell target role path`.")]
Tracks = Annotated[str | None, Option("--sheet", metavar="FILE", help="Its `track` rows give the cells.")]
Model = Annotated[str, Option(metavar="FILE", help="From `celltype train`.")]
ShapeTable = Annotated[str | None, Option(metavar="FILE", help="[default: $BINDKIT_SHAPE_TABLE, else downloaded]")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same model.  [default: 0]")]


def _chosen(context: Context, path: str | None) -> dict[str, Any]:
    from bindkit.celltype.settings import Settings

    return given_settings(Settings, context.params, path)


@app.command()
def train(
    context: Context,
    sheet: Sheet,
    tf: Annotated[str, Option(metavar="NAME")],
    genome: options.NeededGenome,
    output: options.ModelOutput,
    sites: Annotated[str | None, Option(metavar="TABLE", help="Labelled sites, instead of the sheet's peaks.")] = None,
    recipe: options.OptionalRecipe = None,
    settings: options.Settings = None,
    shape_table: ShapeTable = None,
    bindspace: Annotated[str | None, Option(metavar="MODEL", help="For TF scores.  [default: the shipped one]")] = None,
    inputs: Annotated[str | None, Option(metavar="A,B", help="Of kmer, shape, marks, bindspace.")] = None,
    shapes: Annotated[str | None, Option(metavar="A,B", help="Of MGW, ProT, Roll, HelT.")] = None,
    marks: Annotated[str | None, Option(metavar="A,B", help="Of the sheet's tracks.")] = None,
    kmer_order: int | None = None,
    sharing: Literal["cgc", "hard", "asymmetric", "mmoe"] | None = None,
    attention: Literal["adaptive", "se", "eca", "cbam", "ham", "none"] | None = None,
    task: Literal["per-cell", "one-hot"] | None = None,
    together: Annotated[bool | None, Option(help="Learn the sheet's other TFs alongside.")] = None,
    both_strands: bool | None = None,
    trees: Annotated[bool | None, Option(help="Average the networks with boosted trees.")] = None,
    members: Annotated[int | None, Option(help="Networks in the ensemble.")] = None,
    epochs: int | None = None,
    split_by: Literal["block", "chromosome"] | None = None,
    seed: Seed = None,
    device: Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Learn one TF's binding across cell types.

    Options that are left out take the recipe's value. A killed run resumes when it is repeated.
    """
    chosen = _chosen(context, settings)
    bindkit.Hample.fit(
        sheet,
        tf=tf,
        genome=genome,
        sites=sites,
        shape_table=shape_table,
        bindspace=bindspace,
        output=output,
        device=device,
        threads=threads,
        **chosen,
    )


@app.command()
def predict(
    model: Model,
    genome: options.NeededGenome,
    regions: Annotated[str | None, Argument(metavar="[REGIONS]", help="BED, narrowPeak or a table.")] = None,
    sheet: Tracks = None,
    output: options.Output = "-",
    tile: Annotated[str | None, Option(metavar="CHROM[:A-B]", help="Instead, write a bigWig per cell into -o.")] = None,
    step: Annotated[int, Option(metavar="BP", help="Of the tiles.")] = 100,
    device: Device = "auto",
    threads: options.Threads = None,
) -> None:
    """In which cell types is each region bound?"""
    if (regions is None) == (tile is None) or (tile and output == "-"):
        raise BindkitError("give either REGIONS, or --tile with -o FOLDER")
    hample = bindkit.Hample.load(model)
    if tile:
        hample.tile(tile, genome=genome, sheet=sheet, output=output, step=step, device=device, threads=threads)
    else:
        hample.predict(regions, genome=genome, sheet=sheet, output=output, device=device, threads=threads)


@app.command()
def evaluate(
    context: Context,
    sheet: Sheet,
    tf: Annotated[list[str], Option(metavar="A,B")],
    genome: options.NeededGenome,
    output: options.Folder,
    sites: Annotated[
        str | None, Option(metavar="TABLE", help="Labelled sites; for several TFs, a folder of TF.tsv.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Of models, rivals, new-cells, shuffled, additions, inputs, features, order, sharing, attention; "
            "or all.  [default: models]",
        ),
    ] = None,
    settings: options.Settings = None,
    epochs: int | None = None,
    inputs: Annotated[str | None, Option(metavar="A,B", help="Of kmer, shape, marks, bindspace.")] = None,
    shape_table: ShapeTable = None,
    seed: Seed = None,
    device: Device = "auto",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare with other networks, and take the model apart.

    Finished runs are kept in the folder, so repeating the command resumes it.
    """
    chosen = _chosen(context, settings)
    bindkit.evaluate_celltype(
        sheet,
        tfs=tf,
        genome=genome,
        output=output,
        sites=sites,
        grids=grid or ["models"],
        shape_table=shape_table,
        device=device,
        threads=threads,
        scheduler=scheduler,
        **chosen,
    )


@app.command()
def explain(
    model: Model,
    genome: options.NeededGenome,
    output: options.Folder,
    regions: Annotated[
        str | None, Argument(metavar="[REGIONS]", help="[default: sites from the sheet's peaks]")
    ] = None,
    sheet: Tracks = None,
    motifs: options.KnownMotifs = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Show gates, attention, learned motifs, and profiles around sites."""
    bindkit.explain_celltype(
        model, genome=genome, output=output, regions=regions, sheet=sheet, motifs=motifs, seed=seed, threads=threads
    )
