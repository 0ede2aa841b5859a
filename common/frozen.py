"""A trained network, rearranged for prediction alone."""

from copy import deepcopy
from typing import Any, cast

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .networks.chains import NORMS, neighbours
from .runtime.devices import place

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def freeze(network: nn.Module, device: torch.device, dtype: torch.dtype = torch.float32) -> nn.Module:
    """A copy on `device` with each batch norm folded into the convolution before it.

    With a 16-bit `dtype` it must be called under autocast, which then finds the convolutions' weights already cast.
    """
    frozen = deepcopy(network).to(device).eval().requires_grad_(False)
    _fold_norms(frozen)
    for module in frozen.modules():
        if dtype != torch.float32 and _is_plain_convolution(module):
            module.to(dtype)
    return place(frozen, device)


def _fold_norms(network: nn.Module) -> None:
    for first, second in list(neighbours(network)):
        convolution, norm = cast(Any, first.layer), cast(Any, second.layer)
        if _is_plain_convolution(convolution) and type(norm) in NORMS and norm.track_running_stats:
            first.replace(fuse_conv_bn_eval(convolution, norm, transpose=convolution.transposed))
            second.replace(nn.Identity())


def _is_plain_convolution(module: nn.Module) -> bool:
    """Another package's subclass may do anything with its weights."""
    known = type(module) in CONVOLUTIONS or type(module).__module__.startswith(f"{__package__}.")
    return known and isinstance(module, CONVOLUTIONS) and module.groups == 1
