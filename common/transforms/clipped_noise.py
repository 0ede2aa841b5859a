import torch
from torch import Tensor

from .batch import IntensityTransform


class ClippedNoise(IntensityTransform):
    """Add Gaussian noise of standard deviation `sigma`, clipped at +- `limit`."""

    def __init__(self, sigma: float = 0.1, limit: float = 0.2) -> None:
        super().__init__()
        self.sigma, self.limit = sigma, limit

    def alter(self, image: Tensor) -> Tensor:
        return image + (self.sigma * torch.randn_like(image)).clamp(-self.limit, self.limit)
