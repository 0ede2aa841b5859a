from torch import Tensor, nn

from ..learner import Learner
from ..schedules import Clock
from .method import Batch, Method


class Supervised(Method):
    """Learn from the labelled patches alone."""

    def __init__(self, learner: Learner, loss: nn.Module) -> None:
        super().__init__()
        self.learner, self.loss = learner, loss

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        (logits,) = self.learner(batch.image)
        loss = self.loss(logits, batch.label)
        self.learner.descend(loss, clock)
        return {"loss": loss}

    @property
    def product(self) -> nn.Module:
        return self.learner.network
