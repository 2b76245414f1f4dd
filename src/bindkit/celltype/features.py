"""The network's inputs. They come from the genome and the tracks alone: no label can reach them."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from bindkit.celltype.marks import BINS, MarkStore
from bindkit.celltype.network import Inputs
from bindkit.celltype.settings import Settings
from bindkit.celltype.sites import SITE_BASES
from bindkit.dna.kmers import index_kmers
from bindkit.dna.sequences import UNKNOWN, Sequences, reverse_complement
from bindkit.dna.shape import SHAPES, base_shapes
from bindkit.io.genome import Genome
from bindkit.io.regions import Regions
from bindkit.parallel import ordered_map, slices
from bindkit.space.embedding import Embedding
from bindkit.space.kernel import Scorer, table_steps
from bindkit.space.model import Model
from bindkit.space.vocabulary import NO_KMER, K, kmer_indices

log = logging.getLogger(__name__)

COMPOSITION_WIDTHS, SCORE_WIDTHS = (SITE_BASES, 301, 1001), (SITE_BASES, 301)
WIDE_BASES = max(COMPOSITION_WIDTHS)
_PANEL = 64
# How far from the centre the TF's own best site is sought, and all its sites are added up.
_BEST_REACHES, _TOTAL_REACHES = (8, 16, 28, 70, 250), (42, 100, 480)
_SOFTNESS = 7.5  # Of that sum, in standard deviations of the TF's 8-mer weights.
# Factors that mark kinds of regulatory DNA, though few others share their motif.
_LANDMARKS = ("CTCF", "HNF4A", "NFYA", "NRF1", "REST", "RUNX3", "TEAD4", "YY1", "ZNF143")
_RINGS = ((1, 2), (2, 4), (4, 8), (8, 16), (16, 51))  # In bins from the centre.
_SITES_PER_TASK = 4096
_DROPPED_MARKS, _DROPPED_CONTEXT = 0.05, 0.1


def wide_bases(sites: Regions, genome: Genome) -> np.ndarray:
    return genome.fetch(sites.recentred(WIDE_BASES)).codes.reshape(-1, WIDE_BASES)


def _middle(wide: np.ndarray, width: int) -> np.ndarray:
    return wide[:, (wide.shape[1] - width) // 2 :][:, :width]


def panel_tables(space: Model, tf: str) -> np.ndarray:
    """The 8-mer tables of the TF itself, of the landmarks and of the largest groups of TFs: (8-mers, panel)."""
    by_name = {name.upper(): label for label, name in enumerate(space.tfs)}
    groups, sizes = np.unique([factor.group for factor in space.factors], return_counts=True)
    names = dict.fromkeys(name.upper() for name in (tf, *_LANDMARKS, *groups[np.argsort(-sizes, kind="stable")]))
    if tf.upper() not in by_name:
        log.info("the BindSpace model has no %s, so only other TFs' scores are used", tf)
    scorer = space.scorer(np.array([by_name[name] for name in names if name in by_name][:_PANEL]))
    return np.column_stack([scorer.column(label)[: NO_KMER + 1] for label in range(scorer.labels)]).astype(np.int8)


@dataclass(frozen=True)
class Encoding:
    """What a model keeps so as to encode sequence as it did in training. Tables are empty when unused."""

    shape_table: np.ndarray
    panel: np.ndarray
    window: int

    @cached_property
    def _scorer(self) -> Scorer:
        embedding = Embedding(self.panel, np.ones(self.panel.shape[1], np.float32), np.empty(0, np.int32))
        vectors = embedding.adopt(np.eye(self.panel.shape[1]))
        return Scorer(embedding, vectors, table_steps(embedding, vectors, False), self.window, False)

    def _own_sites(self, wide: np.ndarray) -> list[np.ndarray]:
        """A TF that binds directly has its site at the summit, or has several; its best score shows neither."""
        weights, span = self.panel[:, 0] / np.float32(_SOFTNESS * self.panel[:, 0].std() + 1e-6), self.window - K + 1
        kmers = kmer_indices(Sequences.from_matrix(wide)).reshape(wide.shape)[:, : 1 - K]
        totals = np.pad(weights[kmers], [(0, 0), (1, 0)]).cumsum(axis=1)
        scores = totals[:, span:] - totals[:, :-span]
        odds = np.exp(scores.clip(-60, 60))

        def within(values: np.ndarray, reach: int) -> np.ndarray:
            margin = max(values.shape[1] // 2 - reach, 1)
            return values[:, margin:-margin]

        best = [within(scores, reach).max(axis=1) for reach in _BEST_REACHES]
        return best + [np.log(within(odds, reach).sum(axis=1)) for reach in _TOTAL_REACHES]

    def _summaries(self, wide: np.ndarray, with_composition: bool) -> np.ndarray:

        columns = [np.empty((len(wide), 0))]
        for codes in (_middle(wide, width) for width in COMPOSITION_WIDTHS if with_composition):
            cpg = ((codes[:, :-1] == 1) & (codes[:, 1:] == 2)).mean(axis=1)
            columns += [Sequences.from_matrix(codes).gc_content(), np.sqrt(cpg)]
        if self.panel.size:
            scores = [self._scorer.scores(Sequences.from_matrix(_middle(wide, width))) for width in SCORE_WIDTHS]
            columns += [*self._own_sites(wide), np.nan_to_num(np.dstack(scores)).reshape(len(wide), -1)]
        return np.column_stack(columns).astype(np.float16)

    @property
    def bystanders(self) -> int:
        """How many summaries, the last ones, are scores of the panel's other TFs."""
        return (self.panel.shape[1] - 1) * len(SCORE_WIDTHS) if self.panel.size else 0

    def encode(self, wide: np.ndarray, with_composition: bool) -> tuple[np.ndarray, np.ndarray]:
        """From `WIDE_BASES` around each site: its 101 bases, and the summaries of the sequence around it."""
        return _middle(wide, SITE_BASES).copy(), self._summaries(wide, with_composition)

    def read(
        self, sites: Regions, genome: Genome, with_composition: bool, threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        order = np.concatenate(list(sites.by_chrom().values()))
        parts = (wide_bases(sites.take(order[rows]), genome) for rows in slices(len(sites), _SITES_PER_TASK))
        encoded = ordered_map(lambda wide: self.encode(wide, with_composition), parts, threads)
        codes, summaries = (np.vstack(own)[np.argsort(order)] for own in zip(*encoded, strict=True))
        return codes, summaries

    def shapes(self, codes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        """Standardised over the pentamers, so that 0, which fills the ends, is an average shape."""
        if not self.shape_table.size:
            return np.zeros((*codes.shape, len(names)), np.float32)
        usual = self.shape_table[:, [0, 1, 2, 4]]
        shapes = (base_shapes(codes, self.shape_table) - usual.mean(axis=0)) / (usual.std(axis=0) + np.float32(1e-6))
        return np.nan_to_num(shapes[..., [SHAPES.index(name) for name in names]], copy=False)


def standardised(summaries: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """In place, by the means and spreads in `scaling`."""
    for rows in slices(len(summaries), _SITES_PER_TASK):
        summaries[rows] = ((summaries[rows] - scaling[0]) / scaling[1]).clip(-6, 6)
    return summaries


def _ring_matrix() -> np.ndarray:
    distances = np.arange(BINS) - BINS // 2
    rings = [(side * distances >= near) & (side * distances < far) for side in (-1, 1) for near, far in _RINGS]
    members = np.array([distances == 0, *rings], np.float32).T
    return members / members.sum(axis=0)


_RING_MATRIX = torch.from_numpy(_ring_matrix())


def mark_summaries(marks: torch.Tensor, present: torch.Tensor, is_reference: torch.Tensor) -> torch.Tensor:
    """Each cell's marks at several distances, beside the mean of the other reference cells' and what is missing.

    `present` is (sites, cells, marks) and `is_reference` (sites, cells). A cell with no others is its own context.
    """
    centre, left, right = (marks @ _RING_MATRIX.to(marks.device)).split([1, len(_RINGS), len(_RINGS)], 3)
    own = torch.cat([centre, torch.maximum(left, right), torch.minimum(left, right)], 3)  # The same on either strand.
    lends = (present * is_reference[..., None])[..., None]
    lenders = lends.sum(1, keepdim=True) - lends
    context = torch.where(lenders > 0, ((own * lends).sum(1, keepdim=True) - own * lends) / lenders.clamp(min=1), own)
    return torch.cat([4 * own.flatten(2) - 0.5, 4 * context.flatten(2) - 0.5, 1 - present], 2)


@dataclass(frozen=True)
class Features:
    """Sites' inputs, made a batch at a time. `summaries` are standardised; `marks` is None when unused.

    The first `references` of the cells are those that the model was trained on.
    """

    settings: Settings
    encoding: Encoding
    codes: np.ndarray
    summaries: np.ndarray
    marks: MarkStore | None
    cells: int
    references: int
    first_site: int = 0

    @property
    def is_scorable(self) -> np.ndarray:
        return self.codes.min(axis=1) < UNKNOWN

    def of_references(self) -> "Features":
        return replace(self, cells=self.references, marks=self.marks and self.marks.view(range(self.references)))

    def mark_inputs(
        self, rows: np.ndarray, rng: np.random.Generator | None = None, shown: np.ndarray | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Marks and their summaries. With `rng` some tracks go missing, as they will for users.

        With `shown`, every cell sees the marks of the cell `shown[i]`.
        """
        nothing = torch.zeros(len(rows), self.cells, 0)
        if not self.marks:
            return torch.zeros(len(rows), self.cells, 0, BINS), nothing
        windows, present = self.marks.windows(self.first_site + rows), np.tile(self.marks.present, (len(rows), 1, 1))
        if shown is not None:
            windows, present = (
                own[np.arange(len(rows)), shown, None].repeat(self.cells, 1) for own in (windows, present)
            )
        if not self.settings.summaries:
            return torch.from_numpy(windows), nothing
        is_reference = np.tile(np.arange(self.cells) < self.references, (len(rows), 1))
        if rng:
            present &= rng.random(present.shape) > _DROPPED_MARKS
            is_reference &= rng.random((len(rows), 1)) > _DROPPED_CONTEXT
            windows[~present] = 0
        marks = torch.from_numpy(windows)
        return marks, mark_summaries(marks, torch.from_numpy(present).float(), torch.from_numpy(is_reference))

    def batch(
        self,
        rows: np.ndarray,
        flip: bool = False,
        rng: np.random.Generator | None = None,
        shown: np.ndarray | None = None,
    ) -> Inputs:
        codes, order = reverse_complement(self.codes[rows]) if flip else self.codes[rows], self.settings.kmer_order
        sequences, (marks, cell_summaries) = Sequences.from_matrix(codes), self.mark_inputs(rows, rng, shown)
        kmers = index_kmers(sequences.codes, sequences.offsets, order, np.arange(4**order + 1)).reshape(codes.shape)
        return Inputs(
            torch.from_numpy(np.roll(kmers, (order - 1) // 2, axis=1)),
            torch.from_numpy(self.encoding.shapes(codes, self.settings.shapes)),
            marks.flip(3) if flip else marks,
            torch.from_numpy(self.summaries[rows]).float(),
            cell_summaries,
        )
