import json
from typing import Annotated

from typer import Option

import bindkit
from bindkit.cli import options


def _value(text: str) -> object:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text.strip()


def tune(
    probes: options.Probes,
    output: options.Folder,
    recipe: options.Recipe = "default",
    grid: Annotated[list[str] | None, Option(metavar="NAME=A,B", help="A setting and its values; repeatable.")] = None,
    samples: Annotated[int, Option(metavar="N", help="Without --grid: settings to draw at random first.")] = 20,
    folds: int = 5,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Choose training settings by cross-validation.

    The best go into best.json, for `train --settings`.
    """
    pairs = (item.partition("=") for item in grid or ())
    values = {name.strip(): [_value(text) for text in texts.split(",")] for name, _, texts in pairs}
    bindkit.tune(
        probes,
        output=output,
        recipe=recipe,
        grid=values,
        samples=samples,
        folds=folds,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
