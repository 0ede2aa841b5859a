import torch
from torch import Tensor, nn

from ..runtime.errors import as_share
from .sides import Pairs, pool_sides

IGNORED = -1


class PseudoLabels(nn.Module):
    """Each voxel's likeliest class, or `IGNORED` where its probability is under `threshold`.

    The two classes of each of `pairs` count as one in that probability.
    """

    def __init__(self, threshold: float = 0.0, pairs: Pairs = ()) -> None:
        super().__init__()
        self.threshold, self.pairs = as_share(threshold, "threshold"), pairs

    def forward(self, logits: Tensor) -> Tensor:
        best, label = pool_sides(logits.detach().float().log_softmax(1), self.pairs).max(1)
        return torch.where(best.exp() >= self.threshold, label, IGNORED).to(torch.int8)
