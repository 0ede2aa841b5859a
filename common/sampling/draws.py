"""Random numbers and coordinates, made on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def uniform(low: float, high: float, shape: Sequence[int], device: torch.device) -> Tensor:
    return low + (high - low) * torch.rand(tuple(shape), device=device)


def per_sample(batch: Tensor, low: float, high: float) -> Tensor:
    """One uniform number a sample, shaped to broadcast over the batch."""
    return uniform(low, high, (len(batch),) + (1,) * (batch.ndim - 1), batch.device)


def smooth_field(count: int, channels: int, shape: Sequence[int], knots: int, device: torch.device) -> Tensor:
    """Fields (count, channels, *shape) between -1 and 1, interpolated from `knots` random values an axis."""
    coarse = uniform(-1, 1, (count, channels) + (knots,) * len(shape), device)
    mode = "trilinear" if len(shape) == 3 else "bilinear"
    return functional.interpolate(coarse, tuple(shape), mode=mode, align_corners=True)


def axis_positions(shape: Sequence[int], device: torch.device) -> list[Tensor]:
    """The voxel indices along each axis, shaped to broadcast against each other."""
    return [
        torch.arange(size, device=device, dtype=torch.float32).view(size, *(1,) * (len(shape) - axis - 1))
        for axis, size in enumerate(shape)
    ]
