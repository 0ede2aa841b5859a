"""A trained network, rearranged for prediction alone."""

from copy import deepcopy
from typing import Any, cast

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .networks.chains import NORMS, neighbours
from .runtime.devices import place

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def freeze(network: nn.Module, device: torch.device, bfloat16: bool = False) -> nn.Module:
    """A copy on `device` with each batch norm folded into the convolution before it.

    With `bfloat16` it must be called under autocast, which then finds the convolutions' weights already cast.
    """
    frozen = deepcopy(network).to(device).eval().requires_grad_(False)
    _fold_norms(frozen)
    for module in frozen.modules():
        if bfloat16 and _is_plain_convolution(module):
            module.bfloat16()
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
