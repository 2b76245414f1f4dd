"""The `bindkit` program, and the one place where errors become messages."""

import gc
import logging
import signal
import sys
from typing import Annotated

import typer

import bindkit
from bindkit.cli import (
    celltype,
    enrich,
    evaluate,
    explain,
    fetch,
    info,
    mutagenesis,
    predict,
    prepare,
    scan,
    score,
    train,
    tune,
    variants,
)
from bindkit.errors import BindkitError

app = typer.Typer(
    help="Which transcription factor binds this DNA, where, and in which cell type.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    predict.predict,
    score.score,
    scan.scan,
    variants.variants,
    mutagenesis.mutagenesis,
    enrich.enrich,
    prepare.prepare,
    train.train,
    tune.tune,
    evaluate.evaluate,
    explain.explain,
    info.info,
):
    app.command()(command)
app.add_typer(celltype.app, name="celltype")
app.add_typer(fetch.app, name="fetch")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bindkit {bindkit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
) -> None:
    """`run` reads `--debug` itself, so that it may stand anywhere."""


def run(arguments: list[str]) -> None:
    """Always ends in SystemExit."""
    log = logging.getLogger("bindkit")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        typer.main.get_command(app).main([word for word in arguments if word != "--debug"], prog_name="bindkit")
    except (BindkitError, OSError, MemoryError) as error:
        if "--debug" in arguments:
            raise
        sys.exit(f"bindkit: error: {str(error) or 'out of memory'}")


def main() -> None:
    # Unwind on a polite kill, as on Ctrl-C, so that scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Collecting garbage during imports and at exit would be a quarter of a short run.
    gc.set_threshold(200_000, 50, 100)
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()
