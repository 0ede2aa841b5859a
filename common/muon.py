"""An optimiser that learns more from each step than AdamW, which matters most where steps are few."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .runtime.devices import number_format

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the published coefficients
ITERATIONS = 4
LIKE_ADAMW = 0.2  # the root mean square of AdamW's usual update, so that one learning rate serves both


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for convolutions' kernels, and AdamW for norms, biases and 1x1 heads.

    A kernel follows its Nesterov momentum, taken as a matrix whose singular values are all brought near 1.
    `torch.optim.Muon` takes no kernels, and reads its rate on the host, which a CUDA graph cannot.
    """

    def __init__(self, params: Iterable[Tensor], momentum: float = 0.9, **options: Any) -> None:
        super().__init__(params, **options)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in group["params"]:
            if math.prod(kernel.shape[2:]) > 1:
                if "momentum" not in (state := self.state[kernel]):
                    state["momentum"] = torch.zeros_like(kernel)
                ahead = kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - self.momentum), self.momentum)
                rows = ahead.movedim(1, -1)  # as it lies in memory
                update = _orthogonalised(rows.flatten(1)).reshape(rows.shape).movedim(-1, 1)
                kernel.sub_(group["lr"] * update.add(kernel, alpha=group["weight_decay"]))
                kernel.grad = None  # so that AdamW passes it over
        super().step()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """AdamW's own would look for a step count in the kernels' states too."""
        torch.optim.Optimizer.__setstate__(self, state)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    result = matrix / (matrix.norm() + 1e-12)
    if matrix.dtype == torch.float32 and number_format("auto", matrix.device) == torch.bfloat16:
        result = result.bfloat16()  # the iteration corrects its own rounding
    for _ in range(ITERATIONS):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=b, alpha=c), result, beta=a)
    return result.to(matrix.dtype) * (LIKE_ADAMW * math.sqrt(matrix.shape[1]))
