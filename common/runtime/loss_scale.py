"""Keeping gradients within the narrow range of float16."""

from collections.abc import Sequence

import torch
from torch import Tensor

FIRST = 2.0**14
GROWTH = 2 ** (1 / 500)  # for each gradient, so that about one in 500 overflows


class LossScale:
    """A factor on the loss that halves when the gradient overflows, and otherwise grows slowly.

    `torch.amp.GradScaler` serves one gradient a step and decides on the host. Here a step may take several, and is
    replayed as a CUDA graph. The factor is not in checkpoints, which may be continued in another precision.
    """

    def __init__(self, device: torch.device) -> None:
        self.factor = torch.full((), FIRST, device=device)

    def unscaled(self, gradient: Sequence[Tensor]) -> Sequence[Tensor]:
        """Of the loss times `factor`. One that overflowed counts as zero."""
        finite = torch.stack(torch._foreach_norm(list(gradient))).sum().isfinite()
        parts = [torch.where(finite, part, 0) for part in torch._foreach_div(list(gradient), self.factor)]
        self.factor.mul_(torch.where(finite, GROWTH, 0.5)).clamp_(1, 2.0**24)
        return parts
