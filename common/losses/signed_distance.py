import torch
from torch import Tensor, nn

FAR = 1e9  # a squared distance beyond any patch


class SignedDistanceLoss(nn.Module):
    """The mean squared error from each structure's `signed_distances`, over the voxels that have a class.

    Call it with predicted maps (B, structures, ...) and class indices (B, ...).
    """

    def forward(self, maps: Tensor, label: Tensor) -> Tensor:
        known = label >= 0
        truth = torch.stack([signed_distances(label == index + 1, known) for index in range(maps.shape[1])], 1)
        return ((maps - truth).square().mean(1) * known).sum() / known.sum().clamp(min=1)


def signed_distances(inside: Tensor, known: Tensor) -> Tensor:
    """From the outermost voxels of each mask (B, ...): down to -1 at its core, and up to 1 where it is farthest.

    A mask has no surface towards voxels that are not `known`. A patch without any surface is far from one throughout.
    """
    axes, outside = tuple(range(1, inside.ndim)), known & ~inside
    surface = torch.zeros_like(inside)
    for axis in axes:
        steps = inside.shape[axis] - 1
        for own, neighbour in ((0, 1), (1, 0)):
            surface.narrow(axis, own, steps).logical_or_(outside.narrow(axis, neighbour, steps))
    distance = _distances_to(surface & inside)
    outward, inward = (side / side.amax(axes, True).clamp(min=1) for side in (distance * outside, distance * inside))
    return outward - inward


def _distances_to(mask: Tensor) -> Tensor:
    """The exact Euclidean distance transform, an axis at a time. SciPy's and MONAI's would leave the device."""
    squared = FAR * ~mask
    for size in mask.shape[1:]:
        position = torch.arange(size, device=mask.device)
        gaps = (position[:, None] - position).square().float()
        nearest = (squared.flatten(2)[:, None] + gaps[..., None]).amin(2)
        squared = nearest.view(squared.shape).movedim(1, -1).contiguous()  # so that the next axis comes first
    return squared.sqrt()
