"""`bindkit.Hample`, the Python face of `bindkit celltype`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import torch

from bindkit.celltype import prediction
from bindkit.celltype.fitting import Study
from bindkit.celltype.model import Model, load_model, save_model
from bindkit.celltype.settings import Settings, choose_settings
from bindkit.celltype.sheet import Sheet
from bindkit.celltype.sites import build_sites, read_sites
from bindkit.celltype.training import choose_device
from bindkit.io.bed import read_regions
from bindkit.io.bigwig import write_bigwig
from bindkit.io.files import FilePath, check_output, file_name, output_folder
from bindkit.io.genome import BuildCheck, Genome
from bindkit.io.regions import Regions
from bindkit.io.tables import TableSource, is_frame
from bindkit.io.writers import deliver, significant
from bindkit.parallel import thread_count

if TYPE_CHECKING:
    import pandas as pd


def open_study(
    sheet: TableSource,
    tf: str,
    genome: Genome | FilePath,
    sites: TableSource | None,
    settings: Settings,
    shape_table: FilePath | None = None,
    bindspace: FilePath | None = None,
    threads: int | None = None,
) -> Study:
    torch.set_num_threads(thread_count(threads))
    listed, opened = Sheet.read(sheet), Genome.of(genome)
    if sites is None:
        labelled = build_sites(listed, tf, opened, settings.split_by, settings.seed)
    else:
        labelled = read_sites(sites, opened, settings.split_by, settings.seed)
    return Study(tf, listed, opened, labelled, shape_table, bindspace, threads)


class Hample:
    """One TF's binding in each cell type. Get one from `fit` or `load`; docs/celltype.md has the details."""

    def __init__(self, model: Model, path: FilePath | None = None) -> None:
        self._model, self._path = model, path

    def __repr__(self) -> str:
        return f"<Hample: {self.tf} in {len(self.cells)} cells, from {len(self.marks)} marks>"

    @classmethod
    def fit(
        cls,
        sheet: TableSource,
        *,
        tf: str,
        genome: Genome | FilePath,
        sites: TableSource | None = None,
        recipe: str = "default",
        shape_table: FilePath | None = None,
        bindspace: FilePath | None = None,
        output: FilePath | None = None,
        device: str = "auto",
        threads: int | None = None,
        **settings: Any,
    ) -> "Hample":
        """Learn from a sheet of `cell target role path`.

        With an `output`, the model is saved there, and a run that was killed resumes when it is repeated.
        """
        chosen, hardware = choose_settings(recipe, **settings), choose_device(device)
        check_output(output, sheet, genome, sites, shape_table, bindspace)
        study = open_study(sheet, tf, genome, sites, chosen, shape_table, bindspace, threads)
        checkpoint = None if output is None or output == "-" else Path(f"{output}.checkpoint")
        fitted = cls(study.fit(chosen, hardware, checkpoint=checkpoint))
        if output is not None:
            fitted.save(output)
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        return fitted

    @classmethod
    def load(cls, path: FilePath) -> "Hample":
        return cls(load_model(path), path)

    def save(self, path: FilePath) -> None:
        save_model(self._model, path)

    @property
    def tf(self) -> str:
        return self._model.tf

    @property
    def cells(self) -> list[str]:
        return self._model.cells

    @property
    def marks(self) -> list[str]:
        return self._model.marks

    @property
    def prevalence(self) -> dict[str, float]:
        """The share of bound sites among those that each cell's probabilities were calibrated on."""
        return self._model.prevalence

    def _run(
        self, regions: Regions, genome: Genome, sheet: TableSource | None, device: str, threads: int | None
    ) -> tuple[list[str], Iterator[tuple[Regions, np.ndarray]]]:
        torch.set_num_threads(thread_count(threads))
        for network in self._model.networks:
            network.to(choose_device(device))
        listed = None if sheet is None else Sheet.read(sheet)
        cells = prediction.predicted_cells(self._model, listed)
        return cells, prediction.predict(self._model, regions, genome, listed, cells, threads)

    def predict(
        self,
        regions: TableSource,
        *,
        genome: Genome | FilePath,
        sheet: TableSource | None = None,
        output: FilePath | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """`chrom start end` and a probability for each cell that has tracks in the sheet, known or new."""
        check_output(output, regions, genome, sheet, self._path)
        places, opened = read_regions(regions), Genome.of(genome)
        check = BuildCheck(opened, "DataFrame" if is_frame(regions) else regions)
        check.add(places)
        check.warn()
        cells, parts = self._run(places, opened, sheet, device, threads)
        tables = (
            pa.table(
                [pa.array(own.chroms, pa.string()), own.starts, own.ends, *significant(values.T.copy(), 4)],
                ["chrom", "start", "end", *cells],
            )
            for own, values in parts
        )
        return deliver(tables, output, 1)

    def tile(
        self,
        place: str,
        *,
        genome: Genome | FilePath,
        output: FilePath,
        sheet: TableSource | None = None,
        step: int = 100,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """Write a bigWig for each cell into the folder `output`, along `chr20` or `chr20:1000000-2000000`."""
        opened = Genome.of(genome)
        regions, folder = prediction.tiles(place, opened, step), output_folder(output)
        cells, parts = self._run(regions, opened, sheet, device, threads)
        chrom = regions.chroms[0]
        for cell, values in zip(cells, np.vstack([own for _, own in parts]).T, strict=True):
            kept = ~np.isnan(values)
            intervals = (chrom, regions.starts[kept], regions.ends[kept], values[kept])
            write_bigwig(folder / f"{file_name(f'{self.tf}.{cell}')}.bw", {chrom: opened.length(chrom)}, [intervals])
