from typing import Annotated, Literal

from typer import Context, Option

import bindkit
from bindkit.cli import options


def train(
    context: Context,
    probes: options.Probes,
    output: options.ModelOutput,
    recipe: options.OptionalRecipe = None,
    settings: options.Settings = None,
    genome: Annotated[str | None, Option(metavar="FILE", help="Make p-values refer to this genome.")] = None,
    extend: Annotated[str | None, Option(metavar="MODEL", help="Add the TFs to this model, or to `shipped`.")] = None,
    loss: Literal["softmax", "hinge"] | None = None,
    similarity: Literal["dot", "cosine"] | None = None,
    dimension: int | None = None,
    negatives: Annotated[int | None, Option(help="Rival labels per probe; 0 is all.")] = None,
    margin: Annotated[float | None, Option(help="Of the hinge loss.")] = None,
    dropout: Annotated[float | None, Option(help="The share of a probe's k-mers left out.")] = None,
    learning_rate: float | None = None,
    epochs: int | None = None,
    patience: Annotated[int | None, Option(help="Epochs without gain before stopping; 0 never stops.")] = None,
    window: Annotated[int | None, Option(help="Bases scored at a time.")] = None,
    ten_mers: Annotated[int | None, Option(help="Enriched 10-mers per TF to add as tokens.")] = None,
    second_stage: Annotated[bool | None, Option(help="Re-rank TFs with a small network.")] = None,
    plus: Annotated[bool | None, Option("--plus", help="Add the BindSpace+ heads.")] = None,
    keep_tokens: Annotated[bool | None, Option("--keep-tokens", help="Store the token embeddings too.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.  [default: 0]")] = None,
    threads: options.Threads = None,
) -> None:
    """Learn a BindSpace from labelled probes.

    Options that are left out take the value in --settings, or else the recipe's.
    """
    from bindkit.io.files import check_output
    from bindkit.recipes import given_settings
    from bindkit.space.settings import Settings

    check_output(output, probes, genome, settings)
    chosen = given_settings(Settings, context.params, settings)
    base = None if extend is None else bindkit.BindSpace.load(None if extend == "shipped" else extend)
    bindkit.BindSpace.fit(probes, genome=genome, extend=base, threads=threads, **chosen).save(output)
