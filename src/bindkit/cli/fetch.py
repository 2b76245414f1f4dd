from typing import Annotated, Any

from typer import Argument, Option, Typer

import bindkit

app = Typer(help="Download public data, with a sheet that lists it.", no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[str, Option("--output", "-o", metavar="FOLDER", help="For the files and sheet.tsv.")]
Tfs = Annotated[list[str] | None, Option("--tf", metavar="A,B")]
DryRun = Annotated[bool, Option("--dry-run", help="List the files and their size, and download nothing.")]
Server = Annotated[str, Option(metavar="URL", help="The service, or a mirror of it.")]


def _show(sheet: Any, dry_run: bool) -> None:
    from bindkit.io.writers import write_frame

    if dry_run:
        write_frame(sheet, "-")


@app.command()
def encode(
    output: Folder,
    cell: Annotated[list[str], Option("--cell", "--cells", metavar="A,B", help="As the portal names them.")],
    tf: Tfs = None,
    mark: Annotated[list[str] | None, Option("--mark", "--marks", metavar="A,B", help="Also DNase or ATAC.")] = None,
    assembly: str = "GRCh38",
    dry_run: DryRun = False,
    server: Server = "https://www.encodeproject.org",
) -> None:
    """TF peaks and tracks, for `celltype train`."""
    sheet = bindkit.fetch_encode(
        cells=cell, tfs=tf or (), marks=mark or (), assembly=assembly, output=output, dry_run=dry_run, server=server
    )
    _show(sheet, dry_run)


@app.command()
def ena(
    studies: Annotated[list[str], Argument(metavar="STUDY...", help="Accessions, such as ERP001824.")],
    output: Folder,
    tf: Tfs = None,
    dry_run: DryRun = False,
    server: Server = "https://www.ebi.ac.uk",
) -> None:
    """HT-SELEX reads, for `prepare`."""
    _show(bindkit.fetch_ena(studies, tfs=tf or (), output=output, dry_run=dry_run, server=server), dry_run)
