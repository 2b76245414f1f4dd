"""The HAMPLE network: projections, experts, gates and towers (equations 3-12)."""

from dataclasses import dataclass, fields
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from bindkit.celltype.attention import Attention
from bindkit.celltype.experts import LATENT, Experts, peak_positions, respond, uniform
from bindkit.celltype.settings import Settings

KINDS = ("kmer", "shape", "marks")
_MMOE_EXPERTS = 3
_BYSTANDER_WEIGHT, _SPARSITY = 0.15, 1.0
_CACHED_CHANNELS = 1024  # Sites x channels whose maps stay in a CPU's cache.


@dataclass(frozen=True)
class Sizes:
    """What the data, rather than the settings, decides. `outputs` is 1 plus the TFs trained alongside."""

    cells: int
    marks: int
    kernel: int
    outputs: int = 1
    site_summaries: int = 0
    cell_summaries: int = 0
    bystanders: int = 0


@dataclass(frozen=True)
class Inputs:
    """A batch. `kmer` is (sites, 101) indices, `shape` (sites, 101, shapes), `marks` (sites, cells, marks, 101).

    Summaries are (sites, features) and (sites, cells, features).
    """

    kmer: Tensor
    shape: Tensor
    marks: Tensor
    site_summaries: Tensor
    cell_summaries: Tensor

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(*(getattr(self, field.name).to(device, non_blocking=True) for field in fields(self)))


class Pooled(NamedTuple):
    """`features` is (cells, sites, channels); `gates` and `attention` lead with the sources."""

    features: Tensor
    gates: Tensor
    attention: Tensor


class Heads(nn.Module):
    """A gate and a tower for each of `count` cells. With `count` 1 they serve any number of cells."""

    def __init__(self, count: int, sources: int, kinds: int, outputs: int, settings: Settings) -> None:
        super().__init__()
        self.gate = uniform(count, LATENT * kinds + 1, sources, fan_in=LATENT * kinds)
        self.hidden = uniform(count, settings.channels + 1, settings.hidden, fan_in=settings.channels)
        self.output = uniform(count, settings.hidden + 1, outputs, fan_in=settings.hidden)


def _affine(values: Tensor, weights: Tensor) -> Tensor:
    return values @ weights[:, :-1] + weights[:, -1:]


class Network(nn.Module):
    """A cell's sources are the shared experts of each input kind, and then its own of that kind."""

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, self.sizes = settings, sizes
        self.kinds = [kind for kind in KINDS if kind in settings.inputs]
        self.shared = _MMOE_EXPERTS if settings.sharing == "mmoe" else 1
        self.has_own = settings.sharing in ("cgc", "asymmetric")
        own = sizes.cells * self.has_own
        widths = {"kmer": 4**settings.kmer_order, "shape": len(settings.shapes), "marks": sizes.marks}
        self.projections = nn.ParameterDict(
            {kind: uniform(widths[kind] + 1, LATENT, fan_in=widths[kind]) for kind in self.kinds}
        )
        self.experts = nn.ModuleDict(
            {kind: Experts(self.shared, own, sizes.kernel, settings.channels, kind == "marks") for kind in self.kinds}
        )
        self.attention = Attention(settings.attention, len(self.kinds) * (self.shared + own), settings.channels)
        self.cells = Heads(sizes.cells, len(self.source_names()), len(self.kinds), sizes.outputs, settings)
        if settings.new_cells:
            self.any_cell = Heads(1, len(self.source_names(False)), len(self.kinds), sizes.outputs, settings)
        if sizes.site_summaries:
            self.site_summary = nn.Linear(sizes.site_summaries, settings.hidden)
        if sizes.cell_summaries:
            self.cell_summary = nn.Linear(sizes.cell_summaries, settings.hidden)

    @property
    def banks(self) -> list[Experts]:
        """The experts of each input kind."""
        return cast(list[Experts], list(self.experts.values()))

    def source_names(self, with_own: bool = True) -> list[tuple[str, str]]:
        roles = ["shared"] * self.shared + ["own"] * (with_own and self.has_own)
        return [(kind, role) for kind in self.kinds for role in roles]

    def _slots(self, cells: int, with_own: bool) -> Tensor:
        """Which expert is each source of each cell, counting each kind's shared experts and then its own."""
        of_kind = [[expert] * cells for expert in range(self.shared)]
        of_kind += [list(range(self.shared, self.shared + cells))] * (with_own and self.has_own)
        per_kind = self.shared + self.sizes.cells * self.has_own
        slots = [[kind * per_kind + expert for expert in row] for kind in range(len(self.kinds)) for row in of_kind]
        return torch.tensor(slots, device=self.cells.gate.device)

    def latents(self, inputs: Inputs) -> list[Tensor]:
        """Each kind as (cells or 1, sites, 101, 4). A one-hot k-mer times a matrix is a row of it."""
        latents = []
        for kind in self.kinds:
            weights, bias = self.projections[kind][:-1], self.projections[kind][-1]
            if kind == "kmer":
                latents.append(functional.embedding(inputs.kmer, functional.pad(weights, (0, 0, 0, 1)) + bias)[None])
            else:
                latents.append(
                    (inputs.shape[None] if kind == "shape" else inputs.marks.permute(1, 0, 3, 2)) @ weights + bias
                )
        return latents

    def _gates(self, latents: list[Tensor], cells: int, heads: Heads) -> Tensor:
        """Equation 11's softmax, shape (sources, cells, sites)."""
        logits = _affine(
            torch.cat([peak_positions(latent.contiguous())[0].expand(cells, -1, -1) for latent in latents], 2),
            heads.gate,
        )
        if self.settings.sharing == "hard":
            logits = 0 * logits
        if self.settings.sharing == "asymmetric" and heads is self.cells:
            # The first cell's experts are the shared ones: it lends to the others, and borrows nothing.
            is_barred = torch.zeros_like(logits[:, :1], dtype=torch.bool)
            is_barred[0, :, 1::2] = True
            logits = logits.masked_fill(is_barred, -torch.inf)
        return logits.softmax(2).permute(2, 0, 1)

    def _stacked(self, by_kind: list[Tensor], cells: int) -> Tensor:
        sources = [own for experts, values in zip(self.banks, by_kind, strict=True) for own in experts.sources(values)]
        return torch.stack([own.expand(cells, *own.shape[1:]) for own in sources])

    def _mix(self, flat_maps: list[Tensor], maps: list[Tensor], weights: Tensor) -> Tensor:
        """The maximum over length of the sources' weighted sum. Only the entries at that maximum need a gradient."""
        cells, count = weights.shape[1], len(weights) // len(maps)
        with torch.no_grad():
            sources = [
                own for experts, values in zip(self.banks, maps, strict=True) for own in experts.sources(values)[:count]
            ]
            mixed = maps[0].new_empty(cells, *sources[0].shape[1:])
            torch.mul(sources[0], weights[0, :, :, None], out=mixed)
            for source, weight in zip(sources[1:], weights[1:], strict=True):
                mixed.addcmul_(source, weight[:, :, None])
        if not torch.is_grad_enabled():
            return mixed.amax(2)
        places, entries = peak_positions(mixed)[1], []
        for experts, flat, own in zip(self.banks, flat_maps, maps, strict=True):
            groups, sites, length, width = own.shape
            origins = torch.arange(0, flat.numel(), length * width, device=flat.device).view(groups, sites, 1)
            origins = origins + torch.arange(width, device=flat.device)
            indices = torch.stack([origin + places * width for origin in experts.sources(origins)[:count]])
            entries.append(flat.gather(0, indices.flatten(), sparse_grad=True).view_as(indices))
        return (torch.cat(entries) * weights).sum(0)

    def _pool(self, latents: list[Tensor], weights: list[Tensor], gates: list[Tensor], slots: Tensor) -> list[Pooled]:
        patches = [experts.patches(latent) for experts, latent in zip(self.banks, latents, strict=True)]
        flat_maps, means, peaks = map(list, zip(*map(respond, patches, weights), strict=True))
        maps = [flat.view(*own.shape[:3], -1) for flat, own in zip(flat_maps, patches, strict=True)]
        cells = slots.shape[1]
        attention = self.attention.channels(self._stacked(means, cells), self._stacked(peaks, cells), slots)
        attended = (
            self.attention.positions(self._stacked(maps, cells), attention, slots)
            if self.attention.is_spatial
            else None
        )

        def used(values: Tensor, gate: Tensor) -> Tensor:
            return values.unflatten(0, (len(maps), -1))[:, : len(gate) // len(maps)].flatten(0, 1)

        def features(gate: Tensor) -> Tensor:
            if attended is None:
                return self._mix(flat_maps, maps, gate[..., None] * used(attention, gate))
            return (used(attended, gate) * gate[..., None, None]).sum(0).amax(2)

        return [Pooled(features(gate), gate, attention) for gate in gates]

    def pooled(self, inputs: Inputs, heads: list[Heads]) -> list[Pooled]:
        latents, cells, with_own = self.latents(inputs), inputs.marks.shape[1], self.cells in heads
        weights = [experts.weights(len(own), with_own) for experts, own in zip(self.banks, latents, strict=True)]
        gates, slots = [self._gates(latents, cells, own) for own in heads], self._slots(cells, with_own)
        # A CPU is bound by memory traffic, so it takes a few sites at a time; a GPU by launches, so it takes all.
        cached = _CACHED_CHANNELS * (2 if torch.is_grad_enabled() else 1) // self.settings.channels
        size = cached if inputs.kmer.is_cpu else len(inputs.kmer)
        chunks = zip(
            *(values.split(size, 1) for values in latents), *(gate.split(size, 2) for gate in gates), strict=True
        )
        parts = [self._pool(list(own[: len(latents)]), weights, list(own[len(latents) :]), slots) for own in chunks]
        by_head = (zip(*own, strict=True) for own in zip(*parts, strict=True))
        return [Pooled(*map(torch.cat, own, (1, 2, 2))) for own in by_head]

    @torch.no_grad()
    def shrink(self, rate: float) -> None:
        """A group-lasso step that switches off the summaries that do not earn their place."""
        if self.sizes.site_summaries:
            weights = self.site_summary.weight
            weights *= (1 - rate * _SPARSITY / weights.norm(dim=0).clamp(min=1e-9)).clamp(min=0)

    def forward(self, inputs: Inputs, heads: list[Heads] | None = None) -> Tensor:
        """Logits, shape (heads, sites, cells, outputs). By default from the cells' own heads alone."""
        heads, extra = heads or [self.cells], torch.zeros((), device=inputs.marks.device)
        if self.sizes.site_summaries:
            leading, bystanders = inputs.site_summaries.tensor_split(
                [self.sizes.site_summaries - self.sizes.bystanders], 1
            )
            # Another TF's score says something only when it is high.
            extra = extra + self.site_summary(torch.cat([leading, _BYSTANDER_WEIGHT * bystanders.relu() ** 2], 1))
        if self.sizes.cell_summaries:
            extra = extra + self.cell_summary(inputs.cell_summaries).transpose(0, 1)
        logits = []
        for own, pooled in zip(heads, self.pooled(inputs, heads), strict=True):
            hidden = functional.dropout(
                (_affine(pooled.features, own.hidden) + extra).relu(), self.settings.dropout, self.training
            )
            logits.append(_affine(hidden, own.output).transpose(0, 1))
        return torch.stack(logits)
