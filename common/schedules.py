"""Schedules as arithmetic on device tensors, so that a captured step follows them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Clock:
    """Where a stage is: `step` counts from 0 to `steps` - 1."""

    step: Tensor
    steps: int

    @property
    def progress(self) -> Tensor:
        return self.step / self.steps


Schedule = Callable[[Clock], Tensor]


@dataclass(frozen=True)
class WarmupCosine:
    """A linear rise over `warmup` steps, or a tenth of a shorter stage, then half a cosine down to zero."""

    warmup: int = 50

    def __call__(self, clock: Clock) -> Tensor:
        rise = ((clock.step + 1) / max(1, min(self.warmup, clock.steps / 10))).clamp(max=1)
        return rise * (1 + torch.cos(math.pi * clock.progress)) / 2


@dataclass(frozen=True)
class StepDecay:
    """Multiply by `factor` each time the share `every` of the stage has passed."""

    every: float
    factor: float = 0.1

    def __call__(self, clock: Clock) -> Tensor:
        return self.factor ** torch.floor(clock.step / max(1, round(self.every * clock.steps)))
