"""A trained network, rearranged for prediction alone."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .runtime.devices import place

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)
NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


def freeze(network: nn.Module, device: torch.device, bfloat16: bool = False) -> nn.Module:
    """A copy on `device` with each batch norm folded into the convolution before it.

    With `bfloat16` it must be called under autocast, which then finds the convolutions' weights already cast.
    """
    frozen = deepcopy(network).to(device).eval().requires_grad_(False)
    _fold_norms(frozen)
    for module in frozen.modules():
        if bfloat16 and _stock_class(module):
            module.bfloat16()
    return place(frozen, device)


def _fold_norms(module: nn.Module) -> None:
    if not _is_chain(module):
        for child in module.children():
            _fold_norms(child)
        return
    for (owner, name), (next_owner, next_name) in pairwise(_links(module)):
        convolution, norm = getattr(owner, name), getattr(next_owner, next_name)
        if (stock := _stock_class(convolution)) and type(norm) in NORMS and norm.track_running_stats:
            folded = fuse_conv_bn_eval(convolution, norm, transpose=convolution.transposed)
            folded.__class__ = stock  # the V-Net's own class only mends a gradient, and has no bias
            setattr(owner, name, folded)
            setattr(next_owner, next_name, nn.Identity())
    for owner, name in _links(module):
        _fold_norms(getattr(owner, name))


def _is_chain(module: nn.Module) -> bool:
    """Whether each child takes the output of the one before. A residual block may be a `Sequential` and not do so."""
    return type(module).forward is nn.Sequential.forward


def _links(chain: nn.Module) -> list[tuple[nn.Module, str]]:
    """The owner and name of each layer of nested chains, in the order in which they run."""
    return [
        link
        for name, child in chain._modules.items()
        for link in (_links(child) if child is not None and _is_chain(child) else [(chain, name)])
    ]


def _stock_class(module: nn.Module) -> type | None:
    """PyTorch's class of a plain convolution. Another package's subclass may do anything with its weights."""
    known = type(module) in CONVOLUTIONS or type(module).__module__.startswith(f"{__package__}.")
    return next((each for each in CONVOLUTIONS if known and isinstance(module, each) and module.groups == 1), None)
