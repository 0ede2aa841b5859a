import torch
from torch import Tensor, nn

from ..learner import Learner
from ..schedules import Clock, Schedule
from ..transforms.adversarial_chain import AdversarialChain, Perturbation, draw_links, resample
from .method import Batch, Method


class AdvChain(Method):
    """AdvChain, of Chen et al., Medical Image Analysis 2022: a prediction should survive the worst plausible change.

    Each slice, labelled or not, gets a random chain of transforms. Their parameters take one step towards where the
    prediction changes most, and the network then learns to predict there what it did on the slice itself.

    Args:
        distance: between the logits of the perturbed slices, moved back, and those of the slices themselves.
        weight: of that distance, times `ramp`.
    """

    def __init__(
        self,
        learner: Learner,
        chain: AdversarialChain,
        labeled_loss: nn.Module,
        distance: nn.Module,
        weight: float,
        ramp: Schedule,
    ) -> None:
        super().__init__()
        self.learner, self.chain, self.labeled_loss = learner, chain, labeled_loss
        self.distance, self.weight, self.ramp = distance, weight, ramp

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        assert batch.unlabeled is not None
        image = torch.cat([batch.image, batch.unlabeled])
        (logits,) = self.learner(image)
        labeled = self.labeled_loss(logits[: len(batch.image)], batch.label)

        clean, links = logits.detach(), draw_links(image)
        with self.learner.examined():
            worst = self.attack(image, clean, Perturbation.draw(image), links)
            consistency = self.weight * self.ramp(clock) * self.inconsistency(image, clean, worst, links)
        loss = labeled + consistency
        self.learner.descend(loss, clock)
        return {"loss": loss, "labeled": labeled, "consistency": consistency}

    def attack(self, image: Tensor, clean: Tensor, perturbation: Perturbation, links: Tensor) -> Perturbation:
        free = Perturbation(*(part.detach().requires_grad_() for part in perturbation))
        # Only the gradient's direction counts. As a sum over the pixels, it does not underflow in half precision.
        total = self.inconsistency(image, clean, free, links) * image[0, 0].numel()
        return perturbation.ascended(torch.autograd.grad(total, free))

    def inconsistency(self, image: Tensor, clean: Tensor, perturbation: Perturbation, links: Tensor) -> Tensor:
        perturbed, there, back = self.chain(image, perturbation, links)
        with torch.no_grad():
            target = resample(resample(clean, there), back)  # as blurred by interpolation as the prediction will be
            in_view = back.abs().amax(1, keepdim=True) < 1
        return self.distance(resample(self.learner(perturbed)[0], back), target, in_view)

    @property
    def product(self) -> nn.Module:
        return self.learner.network
