import torch
from torch import Tensor, nn

from ..sampling.draws import per_sample


class CopyPaste(nn.Module):
    """With probability `prob`, paste the structures of the sample before over a sample, in image and label."""

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__()
        self.prob = prob

    def forward(self, image: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        other = label.roll(1, 0)
        pasted = (other > 0) & (per_sample(label, 0, 1) < self.prob)
        return torch.where(pasted[:, None], image.roll(1, 0), image), torch.where(pasted, other, label)
