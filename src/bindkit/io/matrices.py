"""A stream of matrix rows to a table, AnnData or Matrix Market, without holding the matrix."""

import io
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bindkit.errors import require
from bindkit.io.files import FilePath, atomic_path, extension, open_output
from bindkit.io.regions import Regions
from bindkit.io.writers import as_text, write_tables
from bindkit.parallel import ordered_map

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class MatrixRows:
    names: list[str]
    values: np.ndarray
    regions: Regions | None


def stack_rows(blocks: list[np.ndarray]) -> np.ndarray:
    """`np.vstack` that empties the list as it goes, so that a large matrix is never held twice."""
    stacked = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), blocks[0].dtype)
    end = len(stacked)
    while blocks:
        block = blocks.pop()
        stacked[end - len(block) : end] = block
        end -= len(block)
    return stacked


def matrix_frame(parts: Iterable[MatrixRows], columns: list[str]) -> "pd.DataFrame":
    import pandas as pd

    names, blocks = [], []
    for part in parts:
        names += part.names
        blocks.append(part.values)
    frame = pd.DataFrame(stack_rows(blocks), columns=columns, copy=False)
    frame.insert(0, "name", names, allow_duplicates=True)
    return frame


def write_matrix(
    parts: Iterable[MatrixRows], columns: dict[str, list[str]], path: FilePath, threads: int | None
) -> None:
    """`columns` describes the matrix's columns; its first entry names them."""
    titles = next(iter(columns.values()))
    if extension(path) == "h5ad":
        _write_anndata(parts, columns, path)
    elif extension(path) == "mtx":
        _write_matrix_market(parts, titles, path, threads)
    else:
        write_tables((_as_table(part, titles) for part in parts), path, threads=threads)


def _as_table(part: MatrixRows, titles: list[str]) -> pa.Table:
    return pa.table([pa.array(part.names, pa.string()), *np.ascontiguousarray(part.values.T)], ["name", *titles])


class _Hdf5Target(io.FileIO):
    """HDF5 crashes after a failed write, so a full disk is kept from it and raised by `check`."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)

    def check(self) -> None:
        if self.failure:
            raise self.failure


def _write_anndata(parts: Iterable[MatrixRows], columns: dict[str, list[str]], path: FilePath) -> None:
    require("anndata", "anndata", "writing .h5ad")
    import h5py
    import pandas as pd
    from anndata.io import write_elem

    def described(names: list[str], facts: dict[str, object]) -> pd.DataFrame:
        # Plain object strings, which every version of anndata can read.
        series = {key: pd.Series(own, dtype=getattr(own, "dtype", object)) for key, own in facts.items()}
        return pd.DataFrame(series, range(len(names))).set_axis(pd.Index(names, dtype=object))

    (_, titles), *facts = columns.items()
    names, regions = [], []
    with atomic_path(path) as scratch, _Hdf5Target(scratch, "w+") as target, h5py.File(target, "w") as store:
        store.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        matrix = store.create_dataset(
            "X", (0, len(titles)), "f4", maxshape=(None, len(titles)), chunks=(256, len(titles))
        )
        matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for part in parts:
            names += part.names
            regions += [part.regions] if part.regions else []
            matrix.resize(len(names), axis=0)
            matrix[-len(part.names) :] = part.values
            target.check()
        places = Regions.concatenate(regions) if regions else None
        coordinates: dict[str, object] = (
            {"chrom": places.chroms, "start": places.starts, "end": places.ends} if places else {}
        )
        write_elem(store, "obs", described(names, coordinates))
        write_elem(store, "var", described(titles, dict(facts)))
        store.close()
        target.check()


def _write_matrix_market(parts: Iterable[MatrixRows], titles: list[str], path: FilePath, threads: int | None) -> None:
    """`X.mtx`, with the names in `X.rows.tsv` and `X.columns.tsv`. Zeros are left out."""
    names: list[str] = []
    entries = 0

    def numbered() -> Iterable[tuple[int, np.ndarray]]:
        for part in parts:
            names.extend(part.names)
            yield len(names) - len(part.names), part.values

    def lines(task: tuple[int, np.ndarray]) -> tuple[int, bytes | pa.Buffer]:
        rows, columns = np.nonzero(task[1])
        table = pa.table({"row": task[0] + rows + 1, "column": columns + 1, "value": task[1][rows, columns]})
        return len(rows), as_text(table, " ", missing="nan")

    # The header holds the number of entries, so the body has to wait in a scratch file.
    with tempfile.TemporaryFile(dir=Path(path).parent) as body, open_output(path) as stream:
        for count, text in ordered_map(lines, numbered(), threads):
            entries += count
            body.write(text)
        stream.write(f"%%MatrixMarket matrix coordinate real general\n{len(names)} {len(titles)} {entries}\n".encode())
        body.seek(0)
        shutil.copyfileobj(body, stream)
        stem = str(path)[: str(path).lower().rindex(".mtx")]
        for axis, own in {"rows": names, "columns": titles}.items():
            with open_output(f"{stem}.{axis}.tsv") as listing:
                listing.write(as_text(pa.table({"name": own})))
