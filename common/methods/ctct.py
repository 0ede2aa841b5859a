from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..learner import Learner
from ..runtime.seeds import seed_from
from ..schedules import Clock, Schedule
from .method import Batch, Method


class Ctct(Method):
    """Cross teaching, of Luo et al., MIDL 2022: a convolutional network and a transformer learn each other's labels.

    Args:
        learner: trains the convolutional network, which is the product.
        make_transformer: makes the network that `transformer` trains.
        seed: of the transformer's first weights.
    """

    def __init__(
        self,
        learner: Learner,
        transformer: Learner,
        make_transformer: Callable[[], nn.Module],
        pseudo_labels: nn.Module,
        labeled_loss: nn.Module,
        unlabeled_loss: nn.Module,
        unlabeled_weight: Schedule,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.learner, self.transformer, self.make_transformer = learner, transformer, make_transformer
        self.pseudo_labels, self.labeled_loss, self.unlabeled_loss = pseudo_labels, labeled_loss, unlabeled_loss
        self.unlabeled_weight, self.seed = unlabeled_weight, seed

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.learner.start(network, device, dtype)
        seed_from(device, self.seed, "transformer")
        self.transformer.start(self.make_transformer(), device, dtype)

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        learners = {"": self.learner, "transformer_": self.transformer}
        outputs = [learner(batch.image, batch.unlabeled) for learner in learners.values()]
        terms: dict[str, Tensor] = {}
        for (name, learner), ours, theirs in zip(learners.items(), outputs, reversed(outputs), strict=True):
            labeled = self.labeled_loss(ours[0], batch.label)
            unlabeled = self.unlabeled_weight(clock) * self.unlabeled_loss(ours[1], self.pseudo_labels(theirs[1]))
            learner.descend(labeled + unlabeled, clock)
            terms |= {f"{name}labeled": labeled, f"{name}unlabeled": unlabeled}
        return {"loss": terms["labeled"] + terms["unlabeled"], **terms}

    @property
    def product(self) -> nn.Module:
        return self.learner.network
