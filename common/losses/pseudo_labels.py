import torch
from torch import Tensor, nn

IGNORED = -1


class PseudoLabels(nn.Module):
    """Each voxel's likeliest class, or `IGNORED` where its probability is under `threshold`."""

    def __init__(self, threshold: float = 0.0) -> None:
        super().__init__()
        self.threshold = threshold

    def forward(self, logits: Tensor) -> Tensor:
        confidence, label = logits.detach().float().softmax(1).max(1)
        return torch.where(confidence >= self.threshold, label, IGNORED).to(torch.int8)
