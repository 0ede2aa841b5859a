import torch
from torch import Tensor, nn

from ..sampling.draws import per_sample
from ..sampling.geometry import RandomAffine, centred_positions
from ..sampling.volumes import Volumes


class ShiftScaleRotate(nn.Module):
    """Move 3D patches and their labels by a random affine, and by up to the share `shift` of each side.

    The border is repeated outward, so every voxel of the result has a source.
    """

    def __init__(self, affine: RandomAffine, shift: float = 0.0625) -> None:
        super().__init__()
        self.affine, self.shift = affine, shift

    def forward(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        shape = label.shape[1:]
        offsets = self.affine(len(label), centred_positions(shape, label.device))
        places = [
            0.5 + per_sample(label, -self.shift, self.shift) + offset / size
            for offset, size in zip(offsets, shape, strict=True)
        ]
        sample = torch.arange(len(label), device=label.device)
        channels = [Volumes.of_batch(channel).interpolate(sample, places) for channel in image.unbind(1)]
        return torch.stack(channels, 1), Volumes.of_batch(label).nearest(sample, places)
