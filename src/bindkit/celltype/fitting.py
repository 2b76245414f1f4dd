"""From a sheet to a trained HAMPLE."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import bindkit
from bindkit.celltype.features import Encoding, Features, panel_tables, standardised
from bindkit.celltype.marks import MarkStore
from bindkit.celltype.model import Model
from bindkit.celltype.network import Sizes
from bindkit.celltype.settings import Settings
from bindkit.celltype.sheet import Sheet
from bindkit.celltype.sites import MAX_SITES, Sites, other_tf_labels
from bindkit.celltype.training import Checkpoint, Examples, fingerprint, train_members
from bindkit.celltype.trees import Trees
from bindkit.errors import BindkitError, input_error, match_name
from bindkit.io.files import FilePath
from bindkit.io.genome import Genome
from bindkit.io.shape_table import read_shape_table
from bindkit.parallel import thread_count
from bindkit.space import model as bindspace
from bindkit.space.storage import load_model

log = logging.getLogger(__name__)

_UNKNOWN_MOTIF_LENGTH = 15


@dataclass
class Study:
    """One TF's sites and files. Each track is read once, however many models are fitted."""

    tf: str
    sheet: Sheet
    genome: Genome
    sites: Sites
    shape_table: FilePath | None = None
    space_path: FilePath | None = None
    threads: int | None = None
    _tracks: dict[tuple[str, ...], MarkStore] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.sites.labels) > MAX_SITES:
            raise BindkitError(f"training takes at most {MAX_SITES:,} sites; give fewer peaks")
        if empty := [
            split
            for split in ("train", "valid")
            if len({0, 1} & set(np.unique(self.sites.labels[self.sites.rows(split)]))) < 2
        ]:
            raise BindkitError(f"the `{empty[0]}` split needs both bound and unbound sites; give more sites")

    @cached_property
    def space(self) -> bindspace.Model:
        return load_model(self.space_path)

    def marks(self, settings: Settings) -> list[str]:
        if "marks" not in settings.inputs:
            return []
        known = self.sheet.names("track")[1]
        if bare := [
            cell for cell in self.sites.cells if not any(self.sheet.paths("track", cell, mark) for mark in known)
        ]:
            raise input_error(
                self.sheet.table.source, f"{bare[0]} has no track; add one, or leave `marks` out of --inputs"
            )
        return [match_name(mark, known, "mark") for mark in settings.marks] or known

    def tracks(self, cells: Sequence[str], marks: Sequence[str]) -> MarkStore:
        """A view of any store that has these marks, or else a new store."""
        held = next((key for key in self._tracks if set(marks) <= set(key)), tuple(marks))
        if held not in self._tracks:
            self._tracks[held] = MarkStore(
                self.sheet, self.sites.cells, held, self.sites.regions, self.genome, self.threads
            )
        return self._tracks[held].view(
            [self.sites.cells.index(cell) for cell in cells], [held.index(mark) for mark in marks]
        )

    def encoding(self, settings: Settings) -> Encoding:
        shape_table = read_shape_table(self.shape_table) if "shape" in settings.inputs else np.empty(0, np.float32)
        panel = panel_tables(self.space, self.tf) if "bindspace" in settings.inputs else np.empty(0, np.int8)
        return Encoding(shape_table, panel, self.space.window)

    def features(self, model: Model, cells: Sequence[str]) -> Features:
        """The sites as a trained model takes them. `cells` start with the model's own."""
        marks = self.tracks(cells, model.marks) if model.marks else None
        return model.features(self.sites.regions, self.genome, marks, len(cells), self.threads)

    def prepared(self, settings: Settings, cells: Sequence[str]) -> tuple[Features, np.ndarray]:
        """The sites as a new model takes them, and the summaries' means and spreads over the training sites."""
        marks, encoding = self.marks(settings), self.encoding(settings)
        codes, summaries = encoding.read(self.sites.regions, self.genome, settings.summaries, self.threads)
        sample = summaries[self.sites.rows("train")[:100_000]].astype(np.float32)
        scaling = np.array([sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-4)])
        store = self.tracks(cells, marks) if marks else None
        return Features(
            settings, encoding, codes, standardised(summaries, scaling), store, len(cells), len(cells)
        ), scaling

    def _kernel(self, settings: Settings) -> int:
        lengths = {tf.upper(): len(motif) for tf, motif in zip(self.space.tfs, self.space.motifs.each(), strict=True)}
        return settings.kernel or lengths.get(self.tf.upper(), _UNKNOWN_MOTIF_LENGTH)

    def _examples(self, settings: Settings, cells: list[str]) -> list[Examples]:
        """The training sites, the validation sites, and both."""
        labels = self.sites.labels[:, [self.sites.cells.index(cell) for cell in cells], None]
        if settings.together and settings.task == "per-cell":
            labels = np.dstack([labels, other_tf_labels(self.sheet, self.tf, self.sites.regions, cells, self.genome)])
        splits = [self.sites.rows("train"), self.sites.rows("valid")]
        examples = [Examples(rows, labels[rows]) for rows in [*splits, np.concatenate(splits)]]
        return [own.one_hot() for own in examples] if settings.task == "one-hot" else examples

    def _trees(self, features: Features, examples: Examples) -> Trees | None:
        settings = features.settings
        if not (settings.trees and settings.task == "per-cell" and features.summaries.size):
            return None
        with threadpool_limits(thread_count(self.threads), "openmp"):
            return Trees.fit(features, examples.rows, examples.labels[..., 0], np.random.default_rng(settings.seed))

    def fit(
        self, settings: Settings, device: torch.device, without: Sequence[str] = (), checkpoint: Path | None = None
    ) -> Model:
        """Nothing of the cells `without`, or of the `test` sites' labels, is used."""
        cells, marks = [cell for cell in self.sites.cells if cell not in without], self.marks(settings)
        features, scaling = self.prepared(settings, cells)
        training, validation, both = self._examples(settings, cells)
        probe = features.batch(training.rows[:: len(training.rows) // 256 + 1])
        summaries = features.summaries.shape[1], probe.cell_summaries.shape[2], features.encoding.bystanders
        sizes = Sizes(len(cells), len(marks), self._kernel(settings), training.labels.shape[2], *summaries)
        inputs = features.codes, features.summaries, probe.marks.numpy(), probe.shape.numpy()
        saved = Checkpoint(checkpoint, fingerprint((settings, sizes), *inputs, training.rows, both.labels))
        # The first network and trees never learn from the validation sites, so that those can calibrate the rest.
        trainings = [training, *[both if settings.refit else training] * (settings.members - 1)]
        with torch.random.fork_rng(devices=[]):
            networks = train_members(features, sizes, trainings, validation, device, saved)
        model = Model(
            tf=self.tf,
            cells=cells,
            marks=marks,
            settings=settings,
            encoding=features.encoding,
            scaling=scaling,
            networks=networks[:1] if settings.refit else networks,
            trees=self._trees(features, training),
            calibration=np.empty(0),
            prevalence=_prevalence(cells, validation),
            provenance={
                "bindkit": bindkit.__version__,
                "validation_losses": saved.losses,
                "training_sites": len(training.rows),
            },
        )
        trees = self._trees(features, both) if settings.refit else model.trees
        return replace(model, networks=networks, trees=trees, calibration=_calibration(model, features, validation))


def _prevalence(cells: list[str], validation: Examples) -> dict[str, float]:
    truth = np.ma.masked_less(validation.labels[..., 0], 0)
    return dict(zip(cells, truth.mean(axis=0).filled(0).tolist(), strict=True)) | {"new cell": float(truth.mean())}


def _calibration(model: Model, features: Features, validation: Examples) -> np.ndarray:
    """Platt scaling on the validation sites: one slope, and an intercept a cell that is shrunk towards the rest."""
    from sklearn.linear_model import LogisticRegression

    logits = [model.logits(features, validation, as_new) for as_new in (False, True)[: 1 + model.settings.new_cells]]
    labels = validation.labels[..., 0]
    is_known, cell_of = labels >= 0, np.indices(labels.shape)[1]
    if len(np.unique(labels[is_known])) < 2:
        raise BindkitError(
            "the validation sites are all bound or all unbound; the one-hot task needs two or more cells"
        )
    own = LogisticRegression(C=0.3).fit(
        np.c_[3 * logits[0][is_known], np.eye(features.cells)[cell_of[is_known]]], labels[is_known]
    )
    new = LogisticRegression(C=0.3).fit(3 * logits[-1][is_known, None], labels[is_known])
    slopes = 3 * np.append(np.full(features.cells, own.coef_[0, 0]), new.coef_[0])
    return np.column_stack([slopes.clip(0.01), np.append(own.coef_[0, 1:] + own.intercept_, new.intercept_)]).astype(
        np.float32
    )
