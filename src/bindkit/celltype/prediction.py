"""Applying a HAMPLE to regions, or to tiles along a chromosome."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bindkit.celltype.marks import MarkStore
from bindkit.celltype.model import Model
from bindkit.celltype.sheet import Sheet
from bindkit.errors import BindkitError, input_error, match_name
from bindkit.io.genome import Genome
from bindkit.io.regions import Regions
from bindkit.parallel import slices
from bindkit.progress import track

log = logging.getLogger(__name__)

MAX_REGIONS = 50_000_000
_SITES_PER_PART = 16_384


def predicted_cells(model: Model, sheet: Sheet | None) -> list[str]:
    """The cells that have any of the model's marks, in the sheet's order."""
    if not model.marks:
        return model.cells
    if sheet is None:
        raise BindkitError("this model reads tracks; give --sheet")
    spelling, cells = {cell.casefold(): cell for cell in model.cells}, []
    for cell in sheet.names("track")[0]:
        missing = [mark for mark in model.marks if not sheet.paths("track", cell, mark)]
        if len(missing) == len(model.marks):
            log.warning("%s is left out: it has none of the model's marks", cell)
        elif cell.casefold() not in spelling and not model.settings.new_cells:
            log.warning("%s is left out: this model was not trained for new cells", cell)
        else:
            cells.append(spelling.get(cell.casefold(), cell))
            if missing:
                log.info("%s lacks %s", cell, ", ".join(missing))
    if not cells:
        needs = f"the model knows the marks {', '.join(model.marks)} and the cells {', '.join(model.cells)}"
        raise input_error(sheet.table.source, f"no cell can be predicted; {needs}")
    return cells


def predict(
    model: Model, regions: Regions, genome: Genome, sheet: Sheet | None, cells: list[str], threads: int | None
) -> Iterator[tuple[Regions, np.ndarray]]:
    """Parts of `regions`, each with its probabilities (regions, cells). A region is judged at its summit."""
    if len(regions) > MAX_REGIONS:
        raise BindkitError(f"at most {MAX_REGIONS:,} regions can be predicted at once; split them")
    every = list(dict.fromkeys([*model.cells, *cells]))
    marks = MarkStore(sheet, every, model.marks, regions, genome, threads) if model.marks and sheet else None
    for part in track(slices(len(regions), _SITES_PER_PART), "Sites"):
        sites = regions.take(part)
        features = replace(model.features(sites, genome, marks, len(every), threads), first_site=part.start)
        yield sites, model.probabilities(features, np.arange(len(sites)))[:, [every.index(cell) for cell in cells]]


def tiles(place: str, genome: Genome, step: int) -> Regions:
    """Abutting tiles over `chr20` or `chr20:1000000-2000000`."""
    span = re.fullmatch(r"(.+):(\d+)-(\d+)", place.replace(",", ""))
    chrom = span[1] if span else place
    if not genome.resolve(chrom):
        chrom = match_name(chrom, genome.lengths, "contig")
    start, end = (int(span[2]), min(int(span[3]), genome.length(chrom))) if span else (0, genome.length(chrom))
    if step < 1 or not 0 < end - start <= step * MAX_REGIONS:
        raise BindkitError(f"{place} must hold 1 to {MAX_REGIONS:,} tiles; {chrom} has {genome.length(chrom):,} bases")
    starts = np.arange(start, end, step)
    return Regions.of([chrom] * len(starts), starts, np.minimum(starts + step, end))
