import torch
from torch import Tensor, nn

from ..sampling.draws import per_sample


class Mixup(nn.Module):
    """With probability `prob`, blend a sample with the one before it: x = (1 - w) x + w x', w uniform in 0 to 1.

    Labels are class indices, so each voxel takes the other sample's class with chance w. The expected cross-entropy is
    that of the blended label.
    """

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__()
        self.prob = prob

    def forward(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        weight = per_sample(image, 0, 1) * (per_sample(image, 0, 1) < self.prob)
        swapped = torch.rand(label.shape, device=label.device) < weight[:, 0]
        return torch.lerp(image, image.roll(1, 0), weight), torch.where(swapped, label.roll(1, 0), label)
