from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..learner import Learner
from .feedback import Report
from .method import Batch
from .size_offsets import SizeOffsets


class ClassFeedback(SizeOffsets):
    """STAMP's feedback, for each structure apart.

    The student learns nothing but the teacher's labels, so it shows their drift on the labelled scans, where it can be
    measured. It needs some `slack`, since those patches have altered intensities.
    """

    def __init__(self, classes: int, rate: float = 0.1, limit: float = 4.0, slack: float = 0.05) -> None:
        super().__init__(classes, rate, limit, slack)

    def examine(self, student: Learner, batch: Batch, labeled_loss: nn.Module, followed: Sequence[Tensor]) -> Report:
        with torch.no_grad():
            (logits,) = student(batch.image)
        loss = labeled_loss(logits, batch.label)
        return Report(loss, torch.zeros_like(loss), self.follow(self(logits, batch.label)))
