from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..learner import Learner
from ..losses import SignedDistanceLoss
from ..networks import VNet
from ..networks.distance_head import WithDistanceHead
from ..runtime.seeds import seed_from
from ..schedules import Clock, Schedule
from .method import Batch, Method


class SassNet(Method):
    """SASSNet, of Li, Zhang and He, MICCAI 2020: shapes in unlabelled scans should look like those in labelled ones.

    A second head predicts each structure's signed distance map. A discriminator learns to tell from a patch and its
    predicted maps whether it is a labelled one, and the network learns to pass its unlabelled patches off as such.

    Args:
        make_discriminator: makes a network from patches, with their maps as further channels, to one logit each.
        seed: of the first weights of the second head and the discriminator.
    """

    def __init__(
        self,
        learner: Learner,
        discriminator: Learner,
        make_discriminator: Callable[[], nn.Module],
        labeled_loss: nn.Module,
        distance_weight: float,
        adversarial_weight: Schedule,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.learner, self.discriminator, self.make_discriminator = learner, discriminator, make_discriminator
        self.labeled_loss, self.distance_loss = labeled_loss, SignedDistanceLoss()
        self.distance_weight, self.adversarial_weight, self.seed = distance_weight, adversarial_weight, seed

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        assert isinstance(network, VNet)
        seed_from(device, self.seed, "sassnet")
        self.learner.start(WithDistanceHead(network), device, dtype)
        self.discriminator.start(self.make_discriminator(), device, dtype)

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        assert batch.unlabeled is not None
        structures = self.learner.network.structures
        on_labeled, on_unlabeled = self.learner(batch.image, batch.unlabeled)
        maps, unlabeled_maps = (output[:, -structures:].float().tanh() for output in (on_labeled, on_unlabeled))
        real, fake = torch.cat([batch.image, maps], 1), torch.cat([batch.unlabeled, unlabeled_maps], 1)

        self.discriminator.eval()  # it judges without dropout, and learns with it
        terms = {
            "labeled": self.labeled_loss(on_labeled[:, :-structures], batch.label),
            "distance": self.distance_weight * self.distance_loss(maps, batch.label),
            "adversarial": self.adversarial_weight(clock) * _as_labeled(*self.discriminator(fake)),
        }
        loss = torch.stack(list(terms.values())).sum()
        self.learner.descend(loss, clock)

        self.discriminator.train()
        on_real, on_fake = self.discriminator(real.detach(), fake.detach())
        discriminator_loss = _as_labeled(torch.cat([on_real, -on_fake]))
        self.discriminator.descend(discriminator_loss, clock)
        return {"loss": loss, **terms, "discriminator": discriminator_loss}

    @property
    def product(self) -> nn.Module:
        return self.learner.network.segmenter


def _as_labeled(logits: Tensor) -> Tensor:
    """The cross-entropy of the discriminator's verdicts, were they all on labelled patches."""
    return functional.softplus(-logits.float()).mean()
