import torch
from torch import Tensor

from ..sampling.draws import per_sample
from .batch import IntensityTransform


class Noise(IntensityTransform):
    """Add Gaussian noise whose standard deviation is drawn, for each sample, between 0 and `most`."""

    def __init__(self, most: float = 0.2) -> None:
        super().__init__()
        self.most = most

    def alter(self, image: Tensor) -> Tensor:
        return image + per_sample(image, 0, self.most) * torch.randn_like(image)
