"""Channel attention (equations 4-9) and the alternatives that the paper compares, for all experts at once.

Tensors are (sources, cells, sites, ...). A shared expert has one set of parameters for all cells.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from bindkit.celltype.experts import uniform

_SPATIAL_KERNEL, _REDUCTION, _IMPORTANT_SHARE = 7, 4, 0.6


def channel_kernel(channels: int) -> int:
    """Equation 7, with gamma 2 and b 1."""
    return int(math.log2(channels) / 2 + 0.5) | 1


def _convolve(values: Tensor, weights: Tensor) -> Tensor:
    """Along the last axis, keeping its length. `weights` is (sources, cells, kernel)."""
    reach, length = weights.shape[-1] // 2, values.shape[-1]
    padded = functional.pad(values, (reach, reach))
    return sum(
        padded[..., tap : tap + length] * weight[..., None, None] for tap, weight in enumerate(weights.unbind(-1))
    )  # type: ignore[return-value]


class Attention(nn.Module):
    """`slots[source, cell]` says which expert's parameters apply."""

    def __init__(self, kind: str, experts: int, channels: int) -> None:
        super().__init__()
        self.kind, self.is_spatial = kind, kind in ("cbam", "ham")
        if kind in ("adaptive", "ham"):
            self.balance = nn.Parameter(torch.full((experts, 2), 0.5))  # Alpha and beta.
        if kind in ("adaptive", "ham", "eca"):
            self.neighbours = uniform(experts, channel_kernel(channels), fan_in=channel_kernel(channels))
        if kind in ("se", "cbam"):
            self.squeeze = uniform(experts, channels, channels // _REDUCTION, fan_in=channels)
            self.excite = uniform(experts, channels // _REDUCTION, channels, fan_in=channels // _REDUCTION)
        if self.is_spatial:
            self.spatial = uniform(experts, 2, _SPATIAL_KERNEL, fan_in=2 * _SPATIAL_KERNEL)

    def channels(self, means: Tensor, peaks: Tensor, slots: Tensor) -> Tensor:
        """Each channel's weight, from 0 to 1."""
        if self.kind == "none":
            return torch.ones_like(means)
        if self.kind in ("se", "cbam"):
            pooled = [means, peaks] if self.kind == "cbam" else [means]
            return (
                torch.stack([(own @ self.squeeze[slots]).relu() @ self.excite[slots] for own in pooled])
                .sum(0)
                .sigmoid()
            )
        if self.kind != "eca":
            alpha, beta = (self.balance.clamp(0, 1)[slots] + 0.5)[..., None, None].unbind(2)
            means = alpha * means + beta * peaks
        return _convolve(means, self.neighbours[slots]).sigmoid()

    def positions(self, maps: Tensor, weights: Tensor, slots: Tensor) -> Tensor:
        """CBAM's and HAM's second step, on (sources, cells, sites, length, channels) with its channel weights."""
        maps = maps * weights[..., None, :]
        from_means, from_peaks = self.spatial[slots].unbind(2)

        def attend(part: Tensor, count: int) -> Tensor:
            return (_convolve(part.sum(-1) / count, from_means) + _convolve(part.amax(-1), from_peaks))[..., None]

        total = maps.shape[-1]
        if self.kind == "cbam":
            return maps * attend(maps, total).sigmoid()
        count = round(_IMPORTANT_SHARE * total)
        important = maps * torch.zeros_like(weights).scatter(-1, weights.topk(count).indices, 1)[..., None, :]
        lesser = maps - important
        return (
            important * attend(important, count).relu().sigmoid()
            + lesser * attend(lesser, total - count).relu().sigmoid()
        )
