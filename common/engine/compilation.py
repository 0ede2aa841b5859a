"""Compiling what gains from it, in pieces small enough to be reused."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from ..learner import WorkingCopy
from ..networks.chains import NORMS, neighbours
from ..runtime.errors import in_one_line, note
from ..sampling import Pool


@cache
def can_compile(device: torch.device) -> bool:
    """Compiling needs a C compiler and Python's headers, which many machines with a GPU lack."""
    try:
        torch.compile(torch.sin)(torch.ones(2, device=device))
    except Exception as error:
        note(f"training goes on uncompiled, and so more slowly. Compiling failed: {in_one_line(error)[:300]}.")
        return False
    return True


def many_shapes() -> AbstractContextManager:
    """For calls of compiled parts, each of which is compiled for each of its shapes."""
    return torch._dynamo.config.patch(recompile_limit=256)


def compile_parts(parts: Iterable[nn.Module], pools: Sequence[Pool]) -> None:
    """Samplers, views and losses are compiled whole; of a network, only each batch norm with its activation.

    Convolutions go to cuDNN either way. Compiling whole networks gave no faster step, and took three times as long.
    """
    warnings.filterwarnings("ignore", category=UserWarning, module=r"torch\._inductor")  # its advice is not for users
    for table in tree_leaves(pools):
        if table is not None:  # so that a compiled sampler serves other stages, and other data
            torch._dynamo.maybe_mark_dynamic(table, 0)
    for part in parts:
        if isinstance(part, WorkingCopy):
            fuse_norms(part.network, torch.compile(normalise_rows, dynamic=False))
        elif "forward" not in vars(part):
            part.forward = torch.compile(part.forward, dynamic=False)


def fuse_norms(network: nn.Module, normalise: Any) -> None:
    """Have each batch norm do the work of the rectifier that follows it, through `normalise`."""
    for first, second in neighbours(network):
        norm: Any = first.layer
        if type(norm) in NORMS and norm.momentum is not None and type(second.layer) in (nn.ReLU, nn.LeakyReLU):
            norm.forward = partial(_fused, normalise, norm, getattr(second.layer, "negative_slope", 0.0))
            second.replace(nn.Identity())


def normalise_rows(rows: Tensor, state: tuple, training: bool, momentum: float, eps: float, slope: float) -> Tensor:
    mean, variance, weight, bias = state
    normalised = functional.batch_norm(rows, mean, variance, weight, bias, training, momentum, eps)
    return functional.leaky_relu(normalised, slope) if slope else functional.relu(normalised)


def _fused(normalise: Any, norm: Any, slope: float, features: Tensor) -> Tensor:
    voxels = features.movedim(1, -1)
    state = norm.running_mean, norm.running_var, norm.weight, norm.bias
    training = norm.training or not norm.track_running_stats
    rows = normalise(voxels.flatten(0, -2), state, training, norm.momentum, norm.eps, slope)
    return rows.view(voxels.shape).movedim(-1, 1)
