import torch
from torch import Tensor, nn
from torch.nn import functional


class ContourConsistencyLoss(nn.Module):
    """AdvChain's distance between two predictions: of their softmaxes, and of the edges of the structures in them.

        loss = mean_i sum_c (p_ci - q_ci)^2 + `contour` * mean (Sobel(p) - Sobel(q))^2

    The second mean is over structures, pixels and both axes. Call it with two sets of logits (B, C, H, W), and the
    pixels (B, 1, H, W) that are `counted`. The others add nothing.
    """

    def __init__(self, contour: float = 0.5) -> None:
        super().__init__()
        self.contour = contour

    def forward(self, logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
        error = logits.float().softmax(1) - target.float().softmax(1)
        padded = functional.pad(error[:, 1:], (1, 1, 1, 1))
        edges = torch.stack([_sobel(padded), _sobel(padded.mT).mT])
        return (error.square() * counted).sum(1).mean() + self.contour * (edges.square() * counted).mean()


def _sobel(padded: Tensor) -> Tensor:
    slope = padded[..., 2:] - padded[..., :-2]
    return slope[..., :-2, :] + 2 * slope[..., 1:-1, :] + slope[..., 2:, :]
