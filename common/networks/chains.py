"""Finding which layer of any network feeds which, without running it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from torch import nn

NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)
DROPOUTS = (nn.Dropout, nn.Dropout2d, nn.Dropout3d)


class Link(NamedTuple):
    owner: nn.Module
    name: str

    @property
    def layer(self) -> nn.Module:
        return getattr(self.owner, self.name)

    def replace(self, layer: nn.Module) -> None:
        setattr(self.owner, self.name, layer)


def neighbours(module: nn.Module) -> Iterator[tuple[Link, Link]]:
    """Each pair of layers of which the second alone takes the first one's output. A dropout of 0 is no layer."""
    if _is_chain(module):
        links = [link for link in _links(module) if not (type(link.layer) in DROPOUTS and link.layer.p == 0)]
        yield from pairwise(links)
        inner = [link.layer for link in links]
    else:
        inner = list(module.children())
    for child in inner:
        yield from neighbours(child)


def _is_chain(module: nn.Module | None) -> bool:
    """Whether each child takes the output of the one before. A residual block may be a `Sequential` and not do so."""
    return isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward


def _links(chain: nn.Module) -> list[Link]:
    """The layers of nested chains, in the order in which they run."""
    return [
        link
        for name, child in chain._modules.items()
        for link in (_links(child) if child is not None and _is_chain(child) else [Link(chain, name)])
    ]
