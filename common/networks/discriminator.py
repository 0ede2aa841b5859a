from itertools import pairwise

from torch import Tensor, nn


class Discriminator(nn.Module):
    """One logit a 3D patch, from four strided convolutions that double `width`, and a mean over their voxels."""

    def __init__(self, in_channels: int, width: int = 64) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for fine, coarse in pairwise([in_channels, width, 2 * width, 4 * width, 8 * width]):
            # Padded beforehand, because oneDNN's own padding fails on short axes: see the V-Net's convolution.
            layers += [nn.ConstantPad3d(1, 0.0), nn.Conv3d(fine, coarse, 4, 2), nn.LeakyReLU(0.2), nn.Dropout3d(0.5)]
        self.layers, self.head = nn.Sequential(*layers[:-1]), nn.Linear(8 * width, 1)

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.layers(patches).mean((2, 3, 4)))[:, 0]
