"""TF peaks and chromatin tracks from the ENCODE portal, as a sheet for `celltype train`."""

import logging
from collections.abc import Sequence
from typing import Any
from urllib.parse import urljoin

import pandas as pd

from bindkit.errors import BindkitError, split_names
from bindkit.io.download import Client, Remote, fetch_sheet
from bindkit.io.files import FilePath

log = logging.getLogger(__name__)

SERVER = "https://www.encodeproject.org"
# The file format, and the kinds of output in order of preference.
_WANTED = {
    "peaks": (
        "bed",
        [
            "optimal IDR thresholded peaks",
            "IDR thresholded peaks",
            "conservative IDR thresholded peaks",
            "pseudoreplicated IDR thresholded peaks",
            "replicated peaks",
            "peaks",
        ],
    ),
    "track": ("bigWig", ["fold change over control", "read-depth normalized signal", "signal p-value", "signal"]),
}
_OPEN_CHROMATIN = {"dnase": "DNase-seq", "atac": "ATAC-seq"}


def _best_file(client: Client, server: str, cell: str, target: str, role: str, assembly: str) -> Remote | None:
    file_format, outputs = _WANTED[role]
    filters = {"status": "released", "assembly": assembly, "file_format": file_format}
    assay = _OPEN_CHROMATIN.get(target.casefold().removesuffix("-seq"))
    query = {"type": "File", "format": "json", "frame": "object", "limit": "all", "output_type": outputs, **filters}
    query |= {"biosample_ontology.term_name": cell} | (
        {"assay_term_name": assay} if assay else {"target.label": target}
    )
    response = client.get(f"{server}/search/", query, {"Accept": "application/json"})
    if response.status_code == 404:  # The portal's way to say that nothing matches.
        return None

    def merit(file: dict[str, Any]) -> tuple:
        replicates = len(file.get("biological_replicates", []))
        return (
            -outputs.index(file["output_type"]),
            file.get("preferred_default", False),
            replicates,
            file.get("date_created", ""),
        )

    try:
        response.raise_for_status()
        files = [
            own for own in response.json()["@graph"] if filters.items() <= own.items() and own["output_type"] in outputs
        ]
        best = max(files, key=merit, default=None)
        return Remote(urljoin(server, best["href"]), str(best["md5sum"]), int(best["file_size"])) if best else None
    except (AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        raise BindkitError(f"{server} gave an unexpected answer (HTTP {response.status_code}: {error!r})") from error


def fetch_encode(
    *,
    cells: str | Sequence[str],
    output: FilePath,
    tfs: str | Sequence[str] = (),
    marks: str | Sequence[str] = (),
    assembly: str = "GRCh38",
    dry_run: bool = False,
    server: str = SERVER,
) -> pd.DataFrame:
    """One file for each cell and TF or mark (`DNase` and `ATAC` count as marks). Returns the sheet."""
    assembly = {"hg38": "GRCh38", "grch38": "GRCh38", "grch37": "hg19"}.get(assembly.casefold(), assembly)
    targets = [(name, role) for role, names in {"peaks": tfs, "track": marks}.items() for name in split_names(names)]
    client, rows, absent = Client(), list[tuple[dict[str, object], Remote]](), []
    for cell in split_names(cells):
        for target, role in targets:
            if remote := _best_file(client, server.rstrip("/"), cell, target, role, assembly):
                rows.append(({"cell": cell, "target": target, "role": role}, remote))
            else:
                absent.append(f"{target} in {cell}")
    if not rows:
        raise BindkitError(
            f"ENCODE has no released {assembly} file for these; name TFs or marks, spelt as the portal does"
        )
    if absent:
        log.warning("ENCODE has no released %s file for %s", assembly, ", ".join(absent))
    return fetch_sheet(client, rows, output, dry_run)
