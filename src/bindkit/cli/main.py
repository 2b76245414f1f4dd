"""The `bindkit` program, and the one place where errors become messages."""

import logging
import signal
import sys
from typing import Annotated

import typer

import bindkit
from bindkit.cli import enrich, evaluate, info, mutagenesis, predict, prepare, scan, score, train, tune, variants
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
    info.info,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bindkit {bindkit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
) -> None:
    """`main` reads `--debug` itself, so that it may stand anywhere."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    log = logging.getLogger("bindkit")
    log.handlers, log.level = [logging.StreamHandler()], logging.INFO
    # Unwind on a polite kill, as on Ctrl-C, so that scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        typer.main.get_command(app).main([word for word in arguments if word != "--debug"], prog_name="bindkit")
    except (BindkitError, OSError, MemoryError) as error:
        if "--debug" in arguments:
            raise
        sys.exit(f"bindkit: error: {str(error) or 'out of memory'}")
