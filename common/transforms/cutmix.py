from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..sampling.draws import per_sample
from .batch import random_box


class CutMix(nn.Module):
    """Fill one box of each sample, image and label, from the sample before it. `sides` are shares of the patch."""

    def __init__(self, sides: Sequence[float] = (0.5, 0.85)) -> None:
        super().__init__()
        self.least, self.most = sides

    def forward(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        box = random_box(image, [(per_sample(image, self.least, self.most) * size).round() for size in image.shape[2:]])
        return torch.where(box, image.roll(1, 0), image), torch.where(box[:, 0], label.roll(1, 0), label)
