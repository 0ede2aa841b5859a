from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from .runtime.devices import autocast, channels_last, place
from .schedules import Clock, Schedule


class Learner(nn.Module):
    """A network with its optimiser and schedule. Precision and memory layout are handled here, once.

    Args:
        optimizer: makes a PyTorch optimiser that has a fused form, such as `partial(torch.optim.AdamW, lr=1e-3)`.
        schedule: the factor on the optimiser's rate at each step.
    """

    network: nn.Module

    def __init__(self, optimizer: Callable[..., torch.optim.Optimizer], schedule: Schedule) -> None:
        super().__init__()
        self.make_optimizer, self.schedule = optimizer, schedule

    def start(self, network: nn.Module, device: torch.device, bfloat16: bool = False) -> None:
        """Take a copy of `network`, with a fresh optimiser."""
        self.network = place(deepcopy(network), device).train()
        self.bfloat16 = bfloat16
        self.weights = list(self.network.parameters())
        self.optimizer = self.make_optimizer(self.weights, fused=True)
        (group,) = self.optimizer.param_groups
        self.peak_rate = group["lr"]
        self.rate = torch.zeros((), device=device, dtype=self.weights[0].dtype)
        group.update(lr=self.rate, capturable=device.type == "cuda")

    def forward(self, *views: Tensor) -> tuple[Tensor, ...]:
        """The logits of each view, from one pass over them all."""
        with autocast(views[0].device, self.bfloat16):
            logits = self.network(channels_last(torch.cat(views)))
        return logits.split([len(view) for view in views])

    def gradient(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self.weights)

    def descend(self, loss: Tensor, clock: Clock) -> Sequence[Tensor]:
        """Take one optimiser step, and return the gradient that it followed."""
        self.optimizer.zero_grad()
        loss.backward()
        self.rate.copy_(self.peak_rate * self.schedule(clock))
        self.optimizer.step()
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def get_extra_state(self) -> dict:
        return self.optimizer.state_dict()["state"]

    def set_extra_state(self, state: dict) -> None:
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self.optimizer.param_groups[0]["lr"] = self.rate  # loading made a copy of it
        for weight, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if moment.shape == weight.shape:  # fused kernels assume the weight's own memory layout
                    moments[name] = torch.empty_like(weight).copy_(moment)


def dot(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    """The dot product of two gradients, in a few kernels however many tensors they have."""
    products = torch._foreach_mul(list(first), list(second))
    return torch.cat([product.as_strided((product.numel(),), (1,)) for product in products]).sum()
