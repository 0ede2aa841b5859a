import math

import torch
from torch import Tensor, nn

from ..learner import AveragedTeacher, Learner
from ..schedules import Clock, GaussianRamp, Schedule
from .method import Batch, Method


class SoftmaxDistance(nn.Module):
    """The mean squared error between two sets of logits' softmaxes, over the voxels (B, ...) that are `counted`."""

    def forward(self, logits: Tensor, target: Tensor, counted: Tensor | None) -> Tensor:
        error = (logits.float().softmax(1) - target.float().softmax(1)).square().mean(1)
        return error.mean() if counted is None else (error * counted).sum() / counted.sum().clamp(min=1)


class SoftMeanTeacher(Method):
    """The mean teacher of Tarvainen and Valpola, 2017: a student matches the softmax of its own running average.

    Args:
        noise: a batch transform of the teacher's input that moves nothing.
    """

    def __init__(
        self,
        student: Learner,
        teacher: AveragedTeacher,
        noise: nn.Module,
        labeled_loss: nn.Module,
        unlabeled_weight: Schedule,
    ) -> None:
        super().__init__()
        self.student, self.teacher, self.noise = student, teacher, noise
        self.labeled_loss, self.distance, self.unlabeled_weight = labeled_loss, SoftmaxDistance(), unlabeled_weight

    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        assert batch.unlabeled is not None
        target, trusted = self.noisy_logits(batch.unlabeled), self.trusted(batch.unlabeled, clock)
        on_labeled, on_unlabeled = self.student(batch.image, batch.unlabeled)
        labeled = self.labeled_loss(on_labeled, batch.label)
        unlabeled = self.unlabeled_weight(clock) * self.distance(on_unlabeled, target, trusted)
        loss = labeled + unlabeled
        self.student.descend(loss, clock)
        self.teacher.follow(self.student, clock)
        return {"loss": loss, "labeled": labeled, "unlabeled": unlabeled}

    def noisy_logits(self, image: Tensor) -> Tensor:
        return self.teacher(self.noise(image)[0])[0]

    def trusted(self, image: Tensor, clock: Clock) -> Tensor | None:
        """The voxels on which the student follows the teacher; none stands for all."""
        return None

    @property
    def product(self) -> nn.Module:
        return self.student.network


class UncertaintyAwareMeanTeacher(SoftMeanTeacher):
    """UA-MT, of Yu et al., MICCAI 2019: the student follows only where the teacher, with dropout on, is certain.

    Uncertainty is the entropy of the mean softmax over noisy passes. Its limit ramps from 3/4 of the greatest possible
    to all of it.
    """

    passes = 8
    ramp = GaussianRamp(peak=0.25, sharpness=5)

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        self.teacher.network.dropout.train()

    def trusted(self, image: Tensor, clock: Clock) -> Tensor:
        mean = torch.stack([self.noisy_logits(image).float().softmax(1) for _ in range(self.passes)]).mean(0)
        return torch.special.entr(mean).sum(1) < (0.75 + self.ramp(clock)) * math.log(mean.shape[1])
