from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from .runtime import ranks
from .runtime.averaging import averaged
from .runtime.devices import autocast, channels_last, place
from .runtime.loss_scale import LossScale
from .schedules import Clock, Schedule


class WorkingCopy(nn.Module):
    """A method's own copy of the network. Precision and memory layout are handled here, once."""

    network: Any

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.network, self.dtype = place(deepcopy(network), device), dtype

    def forward(self, *views: Tensor, features: bool = False) -> tuple[Tensor, ...]:
        """The logits of each view, from one pass over them all. With `features`, the last view's features follow."""
        images, sizes = channels_last(torch.cat(views)), [len(view) for view in views]
        with autocast(images.device, self.dtype):
            if not features:
                return self.network(images).split(sizes)
            logits, decoded = self.network.logits_and_features(images)
        return *logits.split(sizes), decoded.detach().split(sizes)[-1]


class Learner(WorkingCopy):
    """A network with its optimiser and schedule.

    Under torchrun every gradient is the mean over the ranks, and so are the running statistics from then on.

    Args:
        optimizer: makes a PyTorch optimiser that has a fused form, such as `partial(torch.optim.AdamW, lr=1e-3)`.
        schedule: the factor on the optimiser's rate at each step.
    """

    def __init__(self, optimizer: Callable[..., torch.optim.Optimizer], schedule: Schedule) -> None:
        super().__init__()
        self.make_optimizer, self.schedule = optimizer, schedule

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        self.weights = [weight for weight in self.network.train().parameters() if weight.requires_grad]
        self.optimizer = self.make_optimizer(self.weights, fused=True)
        (group,) = self.optimizer.param_groups
        self.peak_rate = group["lr"]
        self.rate = torch.zeros((), device=device, dtype=self.weights[0].dtype)
        group.update(lr=self.rate, capturable=device.type == "cuda")
        self.loss_scale = LossScale(device) if dtype == torch.float16 else None

    def gradient(self, loss: Tensor) -> Sequence[Tensor]:
        scale = self.loss_scale
        parts = torch.autograd.grad(loss * scale.factor if scale else loss, self.weights, materialize_grads=True)
        agreed = self._agree([_laid_out_as(weight, part) for weight, part in zip(self.weights, parts, strict=True)])
        return scale.unscaled(agreed) if scale else agreed

    def step(self, gradient: Sequence[Tensor], clock: Clock) -> None:
        """Take one optimiser step along a gradient."""
        for weight, part in zip(self.weights, gradient, strict=True):
            weight.grad = part
        self.rate.copy_(self.peak_rate * self.schedule(clock))
        self.optimizer.step()

    def descend(self, loss: Tensor, clock: Clock) -> Sequence[Tensor]:
        """Take one optimiser step down a loss, and return the gradient that it followed."""
        self.step(gradient := self.gradient(loss), clock)
        return gradient

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        """The logits as in prediction: without dropout, and by the running statistics."""
        self.network.eval()
        (logits,) = self(images)
        self.network.train()
        return logits

    @contextmanager
    def examined(self) -> Iterator[None]:
        """Passes that only test the network leave no trace in its running statistics."""
        kept = [buffer.clone() for buffer in self.network.buffers()]
        yield
        for buffer, before in zip(self.network.buffers(), kept, strict=True):
            buffer.data.copy_(before)

    def _agree(self, gradient: Sequence[Tensor]) -> Sequence[Tensor]:
        if not ranks.launched():
            return gradient
        # Through `data`, or autograd would refuse a later backward pass of an earlier forward one.
        statistics = [buffer.data for buffer in self.network.buffers() if buffer.is_floating_point()]
        means = averaged([*gradient, *statistics])
        if statistics:
            torch._foreach_copy_(statistics, list(means[len(gradient) :]))
        return means[: len(gradient)]

    def get_extra_state(self) -> dict:
        return self.optimizer.state_dict()["state"]

    def set_extra_state(self, state: dict) -> None:
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self.optimizer.param_groups[0]["lr"] = self.rate  # loading made a copy of it
        for weight, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if moment.shape == weight.shape:
                    moments[name] = _laid_out_as(weight, moment)


class AveragedTeacher(WorkingCopy):
    """The running average of a learner's weights and batch-norm statistics, with decay min(1 - 1/(step+1), `decay`)."""

    def __init__(self, decay: float = 0.99) -> None:
        super().__init__()
        self.decay = decay

    def start(self, network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        super().start(network, device, dtype)
        self.network.eval().requires_grad_(False)

    @torch.no_grad()
    def follow(self, learner: Learner, clock: Clock) -> None:
        ours, theirs = (
            [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]
            for network in (self.network, learner.network)
        )
        changes = torch._foreach_sub(theirs, ours)
        torch._foreach_mul_(changes, (1 / (clock.step + 1)).clamp(min=1 - self.decay))
        torch._foreach_add_(ours, changes)


def _laid_out_as(weight: Tensor, tensor: Tensor) -> Tensor:
    """Fused optimisers assume the weight's own memory layout."""
    return tensor if tensor.stride() == weight.stride() else torch.empty_like(weight).copy_(tensor)


def weighted_sum(first: Sequence[Tensor], second: Sequence[Tensor], weight: Tensor) -> Sequence[Tensor]:
    """The gradient `first` + `weight` * `second`."""
    return torch._foreach_add(list(first), torch._foreach_mul(list(second), weight))


def dot(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    """The dot product of two gradients, in a few kernels however many tensors they have."""
    products = torch._foreach_mul(list(first), list(second))
    return torch.cat([product.as_strided((product.numel(),), (1,)) for product in products]).sum()


def cosine(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    """Of the angle between two gradients; 0 if either is."""
    lengths = [torch.stack(torch._foreach_norm(list(each))).norm() for each in (first, second)]
    return dot(first, second) / (lengths[0] * lengths[1]).clamp(min=1e-20)
