"""HT-SELEX reads from the European Nucleotide Archive, as a sheet for `prepare`."""

import csv
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import pandas as pd

from bindkit.errors import BindkitError, match_name, split_names
from bindkit.io.download import Client, Remote, fetch_sheet
from bindkit.io.files import FilePath

log = logging.getLogger(__name__)

SERVER = "https://www.ebi.ac.uk"
_FILE_FIELDS = [f"{kind}_{fact}" for kind in ("fastq", "submitted") for fact in ("ftp", "md5", "bytes")]
_NAME_FIELDS = ["run_alias", "sample_alias", "library_name"]
# As in GATA3_TGTCGT20NGA_AC_4 and ZeroCycle_TGACGA20NGCA_0_0.
_LIBRARY = re.compile(
    r"(?P<experiment>(?P<tf>[^_]+)_(?:\w+_)?(?P<ligand>[ACGT]*\d+N[ACGT]*)(?:_\w+)?)_(?P<cycle>\d{1,2})(?:\.|$)"
)


@dataclass(frozen=True)
class _Run:
    tf: str
    experiment: str
    ligand: str
    cycle: int
    files: list[Remote]


def _files(row: dict[str, str], scheme: str) -> list[Remote]:
    """ENA's own FASTQ where it has made one, else what was submitted. The lists pair by position."""
    kind = "fastq" if row.get("fastq_ftp") else "submitted"
    listed = zip(*(row[f"{kind}_{fact}"].split(";") for fact in ("ftp", "md5", "bytes")), strict=True)
    return [Remote(f"{scheme}://{path}", md5, int(size), row["run_accession"]) for path, md5, size in listed if path]


def _runs(client: Client, server: str, study: str) -> list[_Run]:
    query = {
        "accession": study,
        "result": "read_run",
        "fields": ",".join(["run_accession", *_FILE_FIELDS, *_NAME_FIELDS]),
    }
    response = client.get(f"{server}/ena/portal/api/filereport", query)
    rows = list(csv.DictReader(response.text.splitlines(), delimiter="\t", restval="")) if response.ok else []
    if not rows:
        raise BindkitError(f"ENA lists no runs for {study} (HTTP {response.status_code}); check the accession")
    runs = []
    try:
        for row in rows:
            names = [row["submitted_ftp"].rpartition("/")[2], *(row.get(field, "") for field in _NAME_FIELDS)]
            if (found := next(filter(None, map(_LIBRARY.match, names)), None)) and (
                files := _files(row, urlsplit(server).scheme)
            ):
                runs.append(_Run(found["tf"], found["experiment"], found["ligand"], int(found["cycle"]), files))
    except (KeyError, ValueError) as error:
        raise BindkitError(f"{server} gave an unexpected answer for {study} ({error!r})") from error
    if len(runs) < len(rows):
        log.warning(
            "%s: %d of %d runs have no file, or no name like TF_LIGAND_BATCH_CYCLE",
            study,
            len(rows) - len(runs),
            len(rows),
        )
    return runs


def fetch_ena(
    studies: str | Sequence[str],
    *,
    output: FilePath,
    tfs: str | Sequence[str] = (),
    dry_run: bool = False,
    server: str = SERVER,
) -> pd.DataFrame:
    """Every cycle of the studies' experiments, each with its ligand's starting library. Returns the sheet."""
    client = Client()
    runs = [run for study in split_names(studies) for run in _runs(client, server.rstrip("/"), study)]
    selected = [run for run in runs if run.tf.casefold() != "zerocycle"]
    if not selected:
        raise BindkitError("no run is a selected HT-SELEX cycle")
    # Mouse and human spellings of a TF are both wanted.
    wanted = {match_name(tf.upper(), (run.tf.upper() for run in selected), "TF") for tf in split_names(tfs)}
    experiments: dict[str, list[_Run]] = {}
    for run in sorted(selected, key=lambda run: (run.experiment, run.cycle)):
        if not wanted or run.tf.upper() in wanted:
            experiments.setdefault(run.experiment, []).append(run)
    starts = [run for run in runs if run.tf.casefold() == "zerocycle"]
    rows: list[tuple[dict[str, object], Remote]] = [
        ({"tf": own[0].tf, "assay": "selex", "cycle": run.cycle, "experiment": name}, remote)
        for name, own in experiments.items()
        for run in [*(start for start in starts if start.ligand == own[0].ligand), *own]
        for remote in run.files
    ]
    return fetch_sheet(client, rows, output, dry_run)
