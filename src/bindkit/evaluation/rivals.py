"""Our small versions of the networks that the HAMPLE paper compares with. Each is trained for one cell at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from bindkit.celltype.features import Features
from bindkit.celltype.network import Inputs
from bindkit.celltype.sites import Sites
from bindkit.parallel import slices

_CHANNELS, _BATCH, _RATE, _POOL = 16, 128, 0.01, 8


@dataclass(frozen=True)
class Design:
    """`branch` is the input beside the sequence; `directions` is of the LSTM, 0 for none."""

    kmer_order: int = 1
    kernels: tuple[int, ...] = (15,)
    branch: str = ""
    directions: int = 0


RIVALS = {
    "DeepBind": Design(),
    "HOCNN": Design(kmer_order=2, kernels=(7, 15)),
    "DeeperBind": Design(directions=1),
    "DeepSite": Design(directions=2),
    "DLBSS": Design(branch="shape"),
    "CRPTS": Design(branch="shape", directions=1),
    "CNN_TF": Design(kmer_order=2, branch="marks"),
}


class _Rival(nn.Module):
    def __init__(self, design: Design, marks: int) -> None:
        super().__init__()
        self.design, self.kinds = design, 4**design.kmer_order
        self.motifs = nn.ModuleList(
            nn.Conv1d(self.kinds, _CHANNELS, kernel, padding="same") for kernel in design.kernels
        )
        self.marks = nn.Conv1d(max(marks, 1), _CHANNELS, 15, padding="same")
        width = _CHANNELS * (len(design.kernels) + bool(design.branch))
        self.memory = nn.LSTM(width, _CHANNELS, batch_first=True, bidirectional=design.directions == 2)
        self.tower = nn.Sequential(
            nn.Linear(_CHANNELS * design.directions or width, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 1)
        )

    def forward(self, inputs: Inputs, cell: int) -> torch.Tensor:
        sequence = functional.one_hot(inputs.kmer, self.kinds + 1)[..., :-1].float().mT
        maps = [convolution(sequence) for convolution in self.motifs]
        if self.design.branch:  # DLBSS and CRPTS put shape through the sequence's own convolution.
            maps.append(
                self.motifs[0](inputs.shape.mT) if self.design.branch == "shape" else self.marks(inputs.marks[:, cell])
            )
        hidden = functional.max_pool1d(torch.cat(maps, 1), _POOL, ceil_mode=True).relu().mT
        return self.tower((self.memory(hidden)[0] if self.design.directions else hidden).amax(1))[:, 0]


def rival_logits(design: Design, features: Features, sites: Sites) -> np.ndarray:
    """On the test sites, from each cell's best epoch on the validation sites: shape (test sites, cells)."""
    settings, rng = features.settings, np.random.default_rng(features.settings.seed)
    torch.manual_seed(settings.seed)
    marks = features.marks.present.shape[1] if features.marks else 0
    networks = nn.ModuleList(_Rival(design, marks) for _ in sites.cells)
    optimiser, labels = torch.optim.Adam(networks.parameters(), _RATE, fused=True), torch.from_numpy(sites.labels)

    def logits(rows: np.ndarray) -> torch.Tensor:
        batches = (features.batch(rows[part]) for part in slices(len(rows), 4 * _BATCH))
        return torch.cat(
            [torch.stack([own(inputs, cell) for cell, own in enumerate(networks)], 1) for inputs in batches]
        )

    def losses(rows: np.ndarray) -> torch.Tensor:
        each = functional.binary_cross_entropy_with_logits(logits(rows), labels[rows].float(), reduction="none")
        return (each * (labels[rows] >= 0)).mean(0)

    best, lowest = torch.zeros(len(sites.rows("test")), len(networks)), torch.full((len(networks),), torch.inf)
    for _ in range(settings.epochs):
        networks.train()
        order = rng.permutation(sites.rows("train"))
        for part in slices(len(order), _BATCH):
            optimiser.zero_grad()
            losses(order[part]).sum().backward()
            optimiser.step()
        networks.eval()
        with torch.no_grad():
            loss = losses(sites.rows("valid"))
            if (loss < lowest).any():
                best, lowest = torch.where(loss < lowest, logits(sites.rows("test")), best), torch.minimum(loss, lowest)
    return best.numpy()
