from typing import Annotated

from typer import Argument, Option

import bindkit
from bindkit.cli import options


def evaluate(
    output: options.Folder,
    probes: Annotated[
        str | None, Argument(metavar="[PROBES]", help="Train bindkit and the baselines on these.")
    ] = None,
    test: Annotated[str | None, Option(metavar="PROBES", help="Held-out probes.  [default: a third of PROBES]")] = None,
    model: Annotated[str | None, Option(metavar="FILE", help="Without PROBES: the model to judge.")] = None,
    sheet: Annotated[str | None, Option(metavar="FILE", help="Peaks and arrays: `tf assay path cell`.")] = None,
    genome: options.Genome = None,
    motifs: Annotated[str | None, Option(metavar="FILE", help="For the motif baseline; else they are learned.")] = None,
    baselines: Annotated[str | None, Option(metavar="A,B", help="Of motif, lasso, binary-lasso, cnn; or none.")] = None,
    recipe: options.OptionalRecipe = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Compare bindkit with baselines, on your data."""
    from bindkit.recipes import given_settings
    from bindkit.space.settings import Settings

    chosen = given_settings(Settings, {"recipe": recipe, "seed": seed}, settings)
    names = None if baselines is None else [name.strip() for name in baselines.split(",") if name != "none"]
    bindkit.evaluate(
        probes,
        output=output,
        test=test,
        model=model,
        sheet=sheet,
        genome=genome,
        motifs=motifs,
        baselines=names,
        threads=threads,
        **chosen,
    )
