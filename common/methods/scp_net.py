import torch
from torch import Tensor, nn

from ..learner import Learner
from ..losses import CrossSamplePrototypeLoss, PrototypeConsistencyLoss
from ..schedules import Clock, Schedule
from .method import Batch, Method


class ScpNet(Method):
    """SCP-Net, of Zhang et al., MICCAI 2023: one network, whose predictions should agree with class prototypes.

    Each slice, labelled or not, is held to its own prototypes and to those of the batch's other slices. The first of
    these losses is the one that ERANet adopts.
    """

    def __init__(self, learner: Learner, labeled_loss: nn.Module, prototype_weight: Schedule) -> None:
        super().__init__()
        self.learner, self.labeled_loss, self.prototype_weight = learner, labeled_loss, prototype_weight
        self.self_aware_loss, self.cross_sample_loss = PrototypeConsistencyLoss(), CrossSamplePrototypeLoss()

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        assert batch.unlabeled is not None
        logits, features = self.learner(torch.cat([batch.image, batch.unlabeled]), features=True)
        terms = {
            "labeled": self.labeled_loss(logits[: len(batch.image)], batch.label),
            "self_aware": self.prototype_weight(clock) * self.self_aware_loss(logits, features),
            "cross_sample": self.prototype_weight(clock) * self.cross_sample_loss(logits, features),
        }
        loss = torch.stack(list(terms.values())).sum()
        self.learner.descend(loss, clock)
        return {"loss": loss, **terms}

    @property
    def product(self) -> nn.Module:
        return self.learner.network
