import torch
from torch import Tensor, nn

from ..learner import Learner
from ..losses import IGNORED, SegmentationLoss
from ..networks.untrained import untrained
from ..runtime.averaging import averaged
from ..runtime.seeds import seed_from
from ..schedules import Clock, Schedule
from .method import Batch, Method


class ClassBalance(nn.Module):
    """From a network's labelled patches so far: how rare each class is, and how unsure of it the network is."""

    decay = 0.999
    tally: Tensor  # (2, classes): each class's labelled voxels, and the sum of its probability over them

    def __init__(self, classes: int, device: torch.device) -> None:
        super().__init__()
        self.register_buffer("tally", torch.zeros(2, classes, device=device))

    @torch.no_grad()
    def record(self, logits: Tensor, label: Tensor) -> None:
        truth = label.flatten(1)[:, None] == torch.arange(logits.shape[1], device=label.device)[:, None]
        found = logits.flatten(2).float().softmax(1) * truth
        (sums,) = averaged([torch.stack([truth.float().sum((0, 2)), found.sum((0, 2))])])
        self.tally.mul_(self.decay).add_(sums)

    @property
    def weights(self) -> Tensor:
        """The cube root of how many times rarer than the commonest a class is; 1 until it has been seen."""
        voxels = self.tally[0]
        return torch.where(voxels > 0, voxels.max() / voxels, 1) ** (1 / 3)

    @property
    def sampling_rates(self) -> Tensor:
        """The square root of a class's uncertainty, relative to the greatest."""
        uncertainty = (1 - self.tally[1] / self.tally[0].clamp(min=1)).clamp(min=1e-6)
        return (uncertainty / uncertainty.max()).sqrt()


class Cld(Method):
    """CLD, of Lin et al., MICCAI 2022: two networks learn each other's pseudo labels, in favour of the hard classes.

    Rare classes weigh more in both losses. A network learns a voxel's pseudo label with a chance that grows with how
    unsure it is of the class that it finds there.

    Args:
        learner: trains on from the given network, which is the product.
        peer: starts from new random weights, since two equal networks could teach each other nothing.
        seed: of those weights.
    """

    def __init__(
        self,
        learner: Learner,
        peer: Learner,
        classes: int,
        pseudo_labels: nn.Module,
        labeled_loss: SegmentationLoss,
        unlabeled_loss: SegmentationLoss,
        unlabeled_weight: Schedule,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.learner, self.peer, self.classes, self.pseudo_labels = learner, peer, classes, pseudo_labels
        self.labeled_loss, self.unlabeled_loss = labeled_loss, unlabeled_loss
        self.unlabeled_weight, self.seed = unlabeled_weight, seed

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.learner.start(network, device, dtype)
        seed_from(device, self.seed, "peer")
        self.peer.start(untrained(network), device, dtype)
        self.balance, self.peer_balance = ClassBalance(self.classes, device), ClassBalance(self.classes, device)

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        assert batch.unlabeled is not None
        image = torch.cat([batch.image, batch.unlabeled])
        (ours,), (theirs,) = self.learner(image), self.peer(image)
        our_labels, their_labels = self.pseudo_labels(ours).long(), self.pseudo_labels(theirs).long()
        terms = self._learn(self.learner, self.balance, ours, batch.label, our_labels, their_labels, clock)
        peers = self._learn(self.peer, self.peer_balance, theirs, batch.label, their_labels, our_labels, clock)
        return terms | {f"peer_{name}": peers[name] for name in ("labeled", "pseudo")}

    def _learn(
        self,
        learner: Learner,
        balance: ClassBalance,
        logits: Tensor,
        label: Tensor,
        found: Tensor,
        taught: Tensor,
        clock: Clock,
    ) -> dict[str, Tensor]:
        balance.record(logits[: len(label)], label)
        weights = balance.weights
        labeled = self.labeled_loss(logits[: len(label)], label, weights)
        sampled = torch.rand(found.shape, device=found.device) < balance.sampling_rates[found]
        share = (weights[taught] * sampled).mean()  # the loss is a mean over the sampled voxels, and CLD's over all
        pseudo = share * self.unlabeled_loss(logits, torch.where(sampled, taught, IGNORED), weights)
        pseudo = self.unlabeled_weight(clock) * pseudo
        learner.descend(loss := labeled + pseudo, clock)
        return {"loss": loss, "labeled": labeled, "pseudo": pseudo}

    @property
    def product(self) -> nn.Module:
        return self.learner.network
