from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..learner import WorkingCopy
from ..runtime.errors import InputError
from ..schedules import Clock


class Batch(NamedTuple):
    """`found` has the classes that the stage before saw in the unlabelled patches, and is negative far from them."""

    image: Tensor
    label: Tensor
    unlabeled: Tensor | None = None
    found: Tensor | None = None

    def without_strays(self, pseudo_labels: Tensor) -> Tensor:
        """With background in the surroundings, whatever the teacher sees there."""
        return pseudo_labels if self.found is None else pseudo_labels.masked_fill(self.found < 0, 0)


class Method(nn.Module, ABC):
    """One step of a training algorithm.

    A step must be capturable as a CUDA graph: fixed shapes, and no tensor read on the host. The engine compiles each
    child module (learner, loss, view) on its own, so the step itself is plain Python.
    """

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        """Start every learner and teacher from the weights of `network`."""
        for child in self.children():
            if isinstance(child, WorkingCopy):
                child.start(network, device, dtype)

    @abstractmethod
    def step(self, batch: Batch, clock: Clock) -> dict[str, Tensor]:
        """Update the learners, and return the scalars to log."""

    @property
    @abstractmethod
    def product(self) -> nn.Module:
        """The network that the method delivers."""


def as_role(deliver: str) -> str:
    if deliver not in ("student", "teacher"):
        raise InputError(f"deliver must be student or teacher, not {deliver!r}.")
    return deliver
