from collections.abc import Sequence

import torch
from torch import Tensor

from ..runtime.errors import as_share


class CstSelector:
    """Conditional self-training (ERANet's eq. 4): trust the slices whose pseudo label was stable during training.

    A slice's reliability is the mean Dice between its last pseudo label and each earlier one. Dice counts the pixels
    that have the same foreground class in both, and two empty slices agree.

    Example:
        selector = CstSelector()
        reliable = selector.select(selector.reliability([predict(scan) for predict in five_checkpoints]))
    """

    def __init__(self, threshold: float = 0.8) -> None:
        self.threshold = as_share(threshold, "threshold")

    def reliability(self, predictions: Sequence[Tensor]) -> Tensor:
        """From the class maps (slices, ...) of two or more checkpoints, oldest first, to a score a slice."""
        if len(predictions) < 2:
            raise ValueError("Reliability needs the predictions of at least two checkpoints.")
        *earlier, last = (prediction.flatten(1) for prediction in predictions)
        scores = []
        for classes in earlier:
            shared = ((classes == last) & (last > 0)).count_nonzero(1).double()
            total = classes.count_nonzero(1) + last.count_nonzero(1)
            scores.append(torch.where(total > 0, 2 * shared / total, 1.0))
        return torch.stack(scores).mean(0)

    def select(self, reliability: Tensor) -> Tensor:
        return reliability >= self.threshold
