"""All the convolution blocks of one input kind (equation 3), as one matrix product."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENT = 4  # The 1x1 projections map every input to this many channels.


def uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """Initialised as PyTorch's own layers are."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def peak_positions(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum over length of (..., length, channels), and where it is. Pooling is far faster than `max`."""
    *leading, length, channels = maps.shape
    peaks, places = functional.max_pool2d_with_indices(
        maps.view(-1, length, 1, channels).permute(0, 3, 1, 2), (length, 1)
    )
    return peaks.view(*leading, channels), places.view(*leading, channels)


class _Responses(torch.autograd.Function):
    """Rectified maps (flat), with their means and maxima over length.

    Of the maps themselves only single entries are ever used, so their gradient arrives sparse, and the
    backward pass makes one dense pass where autograd would make six.
    """

    @staticmethod
    def forward(context: Any, patches: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = torch.bmm(patches.flatten(1, 2), weights).relu_().unflatten(1, patches.shape[1:3])
        peaks, places = peak_positions(maps) if any(context.needs_input_grad) else (maps.amax(2), None)
        context.save_for_backward(patches, weights, maps, places, peaks)
        context.set_materialize_grads(False)
        return maps.flatten(), maps.sum(2) / maps.shape[2], peaks

    @staticmethod
    def backward(context: Any, of_maps: Tensor | None, of_means: Tensor | None, of_peaks: Tensor | None) -> Any:
        patches, weights, maps, places, peaks = context.saved_tensors
        slope = torch.zeros_like(peaks) if of_means is None else of_means / maps.shape[2]
        slope = slope[:, :, None].expand_as(maps)
        if of_maps is not None and not of_maps.is_sparse:
            slope = slope + of_maps.view_as(maps)
        slope = torch.ops.aten.threshold_backward(slope, maps, 0).contiguous()
        if of_peaks is not None:
            slope.scatter_add_(2, places[:, :, None], (of_peaks * (peaks > 0))[:, :, None])
        if of_maps is not None and of_maps.is_sparse:
            entries = of_maps._indices()[0]
            slope.view(-1).scatter_add_(0, entries, of_maps._values() * (maps.view(-1).gather(0, entries) > 0))
        slope = slope.flatten(1, 2)
        return torch.bmm(slope, weights.mT).view_as(patches), torch.bmm(patches.flatten(1, 2).mT, slope)


class Experts(nn.Module):
    """`shared` experts, and perhaps one of each cell's own. A weight's last row is its bias.

    Sequence and shape come once for all cells. Marks come `per_cell`: each cell's go through the shared
    experts, with the same weights, and through that cell's own.
    """

    def __init__(self, shared: int, own: int, kernel: int, channels: int, per_cell: bool) -> None:
        super().__init__()
        self.kernel, self.channels, self.per_cell = kernel, channels, per_cell
        self.shared = uniform(shared, LATENT * kernel + 1, channels, fan_in=LATENT * kernel)
        self.own = uniform(own, LATENT * kernel + 1, channels, fan_in=LATENT * kernel)

    def weights(self, groups: int, with_own: bool) -> Tensor:
        """(groups, patch, experts x channels)."""
        shared = self.shared.transpose(0, 1).flatten(1).expand(groups, -1, -1)
        if not (with_own and len(self.own)):
            return shared
        return torch.cat([shared, self.own if self.per_cell else self.own.transpose(0, 1).flatten(1)[None]], 2)

    def patches(self, latent: Tensor) -> Tensor:
        """(groups, sites, length, 4) to (groups, sites, length, kernel x 4 + 1), padded to keep the length."""
        padded = functional.pad(latent, (0, 0, (self.kernel - 1) // 2, self.kernel // 2)).flatten(2)
        windows = padded.unfold(2, LATENT * self.kernel, LATENT)
        return torch.cat([windows, windows.new_ones(*windows.shape[:3], 1)], 3)

    def sources(self, values: Tensor) -> list[Tensor]:
        """(groups, sites, ..., experts x channels) as views (cells or 1, sites, ..., channels): shared, then own."""
        by_expert, shared = values.unflatten(-1, (-1, self.channels)).movedim(-2, 0), len(self.shared)
        own = [by_expert[shared] if self.per_cell else by_expert[shared:, 0]] if len(by_expert) > shared else []
        return [*by_expert[:shared], *own]


respond = _Responses.apply
