"""DNAshapeR's pentamer table. It is GPL-2, so it is not shipped: the user gives it, or it is downloaded once."""

import os
import re
from pathlib import Path

import numpy as np

from bindkit.dna.kmers import reverse_complements
from bindkit.dna.sequences import encode
from bindkit.dna.shape import PENTAMERS, TABLE_COLUMNS
from bindkit.errors import BindkitError, input_error
from bindkit.io.files import FilePath
from bindkit.io.tables import read_table

SOURCE_URL = (
    "https://raw.githubusercontent.com/TsuPeiChiu/DNAshapeR/4203994d9cd392d357b7d3b961160647f6f4509d"
    "/src/TableCompiler.cpp"
)
SOURCE_SHA256 = "c2a29941686f13d85e0a5221dffbd2a17c6baef94b334d520847569039957fd4"
_SOURCE_FIELDS = (1, 7, 16, 19, 22, 25)


def _complete(rows: dict[str, list[str]], source: object) -> np.ndarray:
    """An unlisted pentamer takes its reverse complement's values, with the two steps swapped."""
    table = np.full((PENTAMERS, len(TABLE_COLUMNS)), np.nan, np.float32)
    for pentamer, cells in rows.items():
        try:
            table[encode(pentamer) @ 4 ** np.arange(4, -1, -1)] = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            raise input_error(source, f"the row of {pentamer} must hold numbers") from None
    table = np.where(np.isnan(table), table[reverse_complements(5)][:, [0, 1, 3, 2, 5, 4]], table)
    if not np.isfinite(table).all():
        raise input_error(source, "the shape table must list all 512 pentamers, on either strand")
    return table


def _download() -> Path:
    import pooch

    try:
        return Path(pooch.retrieve(SOURCE_URL, SOURCE_SHA256, "TableCompiler.cpp", pooch.os_cache("bindkit")))
    except (OSError, ValueError) as error:
        raise BindkitError(
            f"the DNA shape table could not be downloaded ({type(error).__name__}); give one with --shape-table or "
            "BINDKIT_SHAPE_TABLE, or train without shape: --inputs kmer,marks,bindspace"
        ) from error


def read_shape_table(path: FilePath | None) -> np.ndarray:
    """Shape (1024, `TABLE_COLUMNS`), from `path`, else from $BINDKIT_SHAPE_TABLE, else from DNAshapeR's source."""
    if path := path or os.environ.get("BINDKIT_SHAPE_TABLE"):
        table = read_table(path, ["pentamer", *map(str.casefold, TABLE_COLUMNS)])
        rows = zip(table["pentamer"], *map(table.filled, TABLE_COLUMNS), strict=True)
        return _complete({word: cells for word, *cells in rows if re.fullmatch("[ACGT]{5}", word.upper())}, path)
    quoted = [row.split() for row in re.findall(r'"([ACGT]{5} [^"]*)"', _download().read_text(errors="replace"))]
    return _complete({row[0]: [row[field] for field in _SOURCE_FIELDS] for row in quoted if len(row) == 91}, SOURCE_URL)
