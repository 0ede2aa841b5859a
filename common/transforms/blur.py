import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..sampling.draws import per_sample
from .batch import IntensityTransform


class Blur(IntensityTransform):
    """With probability `prob`, a Gaussian blur whose `sigma`, in voxels, is drawn from a range."""

    def __init__(self, sigma: Sequence[float] = (0.4, 0.75), prob: float = 0.5) -> None:
        super().__init__()
        self.least, self.most, self.prob = *sigma, prob
        self.radius = max(1, math.floor(2 * self.most))

    def alter(self, image: Tensor) -> Tensor:
        sigma, chosen = per_sample(image, self.least, self.most), per_sample(image, 0, 1) < self.prob
        weights = [chosen * torch.exp(-0.5 * (distance / sigma) ** 2) for distance in range(1, self.radius + 1)]
        total = 1 + 2 * sum(weights)
        for axis in range(2, image.ndim):
            size = image.shape[axis]
            first, last = image.narrow(axis, 0, 1), image.narrow(axis, size - 1, 1)
            padded = torch.cat([first] * self.radius + [image] + [last] * self.radius, axis)
            for distance, weight in enumerate(weights, 1):
                before, after = (padded.narrow(axis, self.radius + shift, size) for shift in (-distance, distance))
                image = image + weight * (before + after)
            image = image / total
        return image
