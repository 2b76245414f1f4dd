"""A trained HAMPLE, and its file. docs/model-format.md is the specification."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from bindkit.celltype.features import Encoding, Features, standardised
from bindkit.celltype.marks import NORMALISATION, MarkStore
from bindkit.celltype.network import Network, Sizes
from bindkit.celltype.settings import Settings
from bindkit.celltype.training import Examples, predict_logits, prefixed, under, weights_of
from bindkit.celltype.trees import Trees
from bindkit.dna.shape import PENTAMERS, TABLE_COLUMNS
from bindkit.io.files import FilePath
from bindkit.io.genome import Genome
from bindkit.io.modelfile import read_model, write_model
from bindkit.io.regions import Regions
from bindkit.space.kernel import MAX_WINDOW, MIN_WINDOW
from bindkit.space.vocabulary import NO_KMER

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    """`scaling` holds the summaries' means and spreads. `calibration` has a slope and an intercept for each
    cell, and last for a new one; `prevalence` is the share of bound sites that each was calibrated to.
    """

    tf: str
    cells: list[str]
    marks: list[str]
    settings: Settings
    encoding: Encoding
    scaling: np.ndarray
    networks: list[Network]
    trees: Trees | None
    calibration: np.ndarray
    prevalence: dict[str, float]
    provenance: dict[str, Any]

    def features(
        self, sites: Regions, genome: Genome, marks: MarkStore | None, cells: int, threads: int | None
    ) -> Features:
        """`marks` holds the model's own cells and then any new ones, `cells` in all."""
        codes, summaries = self.encoding.read(sites, genome, self.settings.summaries, threads)
        return Features(
            self.settings, self.encoding, codes, standardised(summaries, self.scaling), marks, cells, len(self.cells)
        )

    def logits(self, features: Features, examples: Examples, as_new: bool) -> np.ndarray:
        """Shape (examples, cells), before calibration: from the cells' own heads, or as if all were new."""
        logits = predict_logits(self.networks, features, examples, "any_cell" if as_new else "cells")[..., 0]
        return (logits + self.trees.logits(features, examples.rows, not as_new)) / 2 if self.trees else logits

    def probabilities(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """Shape (rows, the features' cells): the model's own cells, and then any new ones."""
        known, examples = len(self.cells), Examples(rows, np.empty((len(rows), 0, 0)))
        logits = self.logits(features.of_references(), examples, False)
        if features.cells > known:
            logits = np.hstack([logits, self.logits(features, examples, True)[:, known:]])
        slopes, intercepts = self.calibration[np.minimum(np.arange(features.cells), known)].T
        return np.where(features.is_scorable[rows, None], expit(slopes * logits + intercepts), np.nan)


def save_model(model: Model, path: FilePath) -> None:
    tensors = {"shape_table": model.encoding.shape_table, "panel": model.encoding.panel}
    tensors |= {"scaling": model.scaling, "calibration": model.calibration}
    tensors |= prefixed("trees", asdict(model.trees) if model.trees else {})
    for member, network in enumerate(model.networks):
        tensors |= prefixed(f"networks.{member}", weights_of(network))
    metadata = {name: getattr(model, name) for name in ("tf", "cells", "marks", "prevalence", "provenance")}
    metadata |= {"settings": asdict(model.settings), "sizes": asdict(model.networks[0].sizes)}
    metadata |= {"window": model.encoding.window, "normalisation": NORMALISATION}
    write_model(path, "hample", FORMAT_VERSION, tensors, metadata)


def load_model(path: FilePath) -> Model:
    with read_model(path, "hample", FORMAT_VERSION) as (tensors, metadata):
        settings, sizes = Settings(**metadata["settings"]), Sizes(**metadata["sizes"])
        encoding = Encoding(tensors["shape_table"], tensors["panel"], metadata["window"])
        parts = {name: own.numpy() for name, own in under("trees", tensors).items()}
        trees = Trees(**parts) if parts else None
        is_sound = (
            metadata["normalisation"] == NORMALISATION
            and (sizes.cells, sizes.marks) == (len(metadata["cells"]), len(metadata["marks"]))
            and encoding.shape_table.shape in [(0,), (PENTAMERS, len(TABLE_COLUMNS))]
            and (not encoding.panel.size or (encoding.panel.dtype, len(encoding.panel)) == (np.int8, NO_KMER + 1))
            and MIN_WINDOW <= encoding.window <= MAX_WINDOW
            and (not trees or trees.is_sound(sizes.site_summaries + sizes.cell_summaries + sizes.cells))
            and tensors["scaling"].shape == (2, sizes.site_summaries)
            and tensors["calibration"].shape == (sizes.cells + 1, 2)
        )
        if not is_sound:
            raise ValueError("its parts do not fit together")
        with torch.device("meta"):  # No memory is taken on the metadata's word.
            networks = [Network(settings, sizes).eval() for _ in range(settings.members)]
        for member, network in enumerate(networks):
            network.load_state_dict(under(f"networks.{member}", tensors), assign=True)
        facts = {name: metadata[name] for name in ("tf", "cells", "marks", "prevalence", "provenance")}
        facts |= {name: tensors[name] for name in ("scaling", "calibration")}
        return Model(settings=settings, encoding=encoding, networks=networks, trees=trees, **facts)
