from copy import deepcopy

from torch import nn


def untrained(network: nn.Module) -> nn.Module:
    """A copy on the host with new random weights, which are therefore the same whatever the device."""
    return deepcopy(network).cpu().apply(lambda module: getattr(module, "reset_parameters", lambda: None)())
