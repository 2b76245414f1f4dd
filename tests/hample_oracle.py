"""Equations 3-12 with one PyTorch module per expert, as anyone would first write them."""

import torch
from torch import nn
from torch.nn import functional

from bindkit.celltype.network import Inputs


def random_inputs(settings, sizes, sites):
    return Inputs(
        torch.randint(4**settings.kmer_order + 1, (sites, 101)),
        torch.randn(sites, 101, len(settings.shapes)),
        torch.rand(sites, sizes.cells, sizes.marks, 101),
        torch.randn(sites, sizes.site_summaries),
        torch.randn(sites, sizes.cells, sizes.cell_summaries),
    )


class Block(nn.Module):
    def __init__(self, kind, channels, kernel):
        super().__init__()
        self.kind, self.kernel = kind, kernel
        self.conv = nn.Conv1d(4, channels, kernel)
        self.balance = nn.Parameter(torch.zeros(2))
        self.neighbours = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.squeeze = nn.Linear(channels, channels // 4, bias=False)
        self.excite = nn.Linear(channels // 4, channels, bias=False)
        self.spatial = nn.Conv1d(2, 1, 7, padding=3, bias=False)

    def forward(self, x):
        x = self.conv(functional.pad(x, ((self.kernel - 1) // 2, self.kernel // 2))).relu()
        if self.kind == "none":
            return x
        average, highest = x.mean(2), x.amax(2)
        if self.kind == "se":
            attention = self.excite(self.squeeze(average).relu())
        elif self.kind == "cbam":
            attention = self.excite(self.squeeze(average).relu()) + self.excite(self.squeeze(highest).relu())
        elif self.kind == "eca":
            attention = self.neighbours(average[:, None])[:, 0]
        else:
            alpha, beta = self.balance.clamp(0, 1)
            attention = self.neighbours((alpha * average + (average + highest) / 2 + beta * highest)[:, None])[:, 0]
        x = x * attention.sigmoid()[..., None]
        if self.kind == "cbam":
            return x * self.spatial(torch.stack([x.mean(1), x.amax(1)], 1)).sigmoid()
        if self.kind == "ham":
            count = round(0.6 * x.shape[1])
            mask = (attention >= attention.topk(count).values[:, -1:])[..., None]
            parts = [(x * mask, count), (x * ~mask, x.shape[1] - count)]
            return sum(p * self.spatial(torch.stack([p.sum(1) / n, p.amax(1)], 1)).relu().sigmoid() for p, n in parts)
        return x


class Oracle(nn.Module):
    """A copy of a fast network's cell heads. `pairs` maps each parameter here to a view of the fast one's."""

    def __init__(self, fast):
        super().__init__()
        self.settings, self.kinds, self.pairs = fast.settings, fast.kinds, []
        settings, cells, kernel = fast.settings, fast.sizes.cells, fast.sizes.kernel
        self.projections, self.shared, self.own = nn.ModuleDict(), nn.ModuleDict(), nn.ModuleDict()
        expert = 0
        for kind in self.kinds:
            self.projections[kind] = layer = nn.Conv1d(len(fast.projections[kind]) - 1, 4, 1)
            self._tie(layer.weight, fast.projections[kind], lambda w: w[:-1].T[..., None])
            self._tie(layer.bias, fast.projections[kind], lambda w: w[-1])
            for blocks, bank in [(self.shared, fast.experts[kind].shared), (self.own, fast.experts[kind].own)]:
                blocks[kind] = nn.ModuleList(Block(settings.attention, settings.channels, kernel) for _ in bank)
                for i, block in enumerate(blocks[kind]):
                    self._tie(block.conv.weight, bank, lambda w, i=i: w[i, :-1].view(kernel, 4, -1).permute(2, 1, 0))
                    self._tie(block.conv.bias, bank, lambda w, i=i: w[i, -1])
                    for name, source in fast.attention.named_parameters():
                        mine = getattr(block, name) if name == "balance" else getattr(block, name).weight
                        if name in ("squeeze", "excite"):
                            self._tie(mine, source, lambda w, e=expert: w[e].T)
                        else:
                            self._tie(mine, source, lambda w, e=expert, shape=mine.shape: w[e].view(shape))
                    expert += 1
        for name, source in fast.cells.named_parameters():
            layers = nn.ModuleList(nn.Linear(source.shape[1] - 1, source.shape[2]) for _ in range(cells))
            setattr(self, name, layers)
            for cell, layer in enumerate(layers):
                self._tie(layer.weight, source, lambda w, cell=cell: w[cell, :-1].T)
                self._tie(layer.bias, source, lambda w, cell=cell: w[cell, -1])

    def _tie(self, mine, source, view):
        mine.data = view(source.detach()).clone().contiguous()
        self.pairs.append((mine, source, view))

    def forward(self, inputs):
        one_hot = functional.one_hot(inputs.kmer, 4**self.settings.kmer_order + 1)[..., :-1].to(inputs.shape.dtype)
        given = {"kmer": one_hot.mT, "shape": inputs.shape.mT}
        latents = {kind: self.projections[kind](given[kind]) for kind in self.kinds if kind != "marks"}
        shared = {kind: [block(latent) for block in self.shared[kind]] for kind, latent in latents.items()}
        logits = []
        for cell in range(inputs.marks.shape[1]):
            if "marks" in self.kinds:
                latents["marks"] = self.projections["marks"](inputs.marks[:, cell])
                shared["marks"] = [block(latents["marks"]) for block in self.shared["marks"]]
            selected = []
            for kind in self.kinds:
                selected += shared[kind] + ([self.own[kind][cell](latents[kind])] if self.own[kind] else [])
            gate = self.gate[cell](torch.cat([latents[kind].amax(2) for kind in self.kinds], 1))
            if self.settings.sharing == "hard":
                gate = 0 * gate
            if self.settings.sharing == "asymmetric" and cell == 0:
                gate, selected = gate[:, ::2], selected[::2]
            mixed = sum(weight[:, None, None] * x for weight, x in zip(gate.softmax(1).T, selected, strict=True))
            hidden = functional.dropout(self.hidden[cell](mixed.amax(2)).relu(), self.settings.dropout, self.training)
            logits.append(self.output[cell](hidden))
        return torch.stack(logits, 1)[None]
