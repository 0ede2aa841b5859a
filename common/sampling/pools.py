"""What a sampler's pool is made of, and the pool that holds all of it on the device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..runtime.threads import map_threads
from .dataset import Stored
from .samplers import Pool
from .sites import find_sites, mix_sites
from .volumes import Shape, Volumes


class Annotations(NamedTuple):
    """What is known of a scan beside its image: its true or predicted classes, and which slices may be sampled."""

    classes: Tensor | None = None
    allowed: Tensor | None = None


@dataclass(frozen=True)
class Source:
    """Scans, by number, that together get a `share` of a sampler's draws.

    Attributes:
        class_shapes: of the class maps that `annotations` reads, if it reads any.
    """

    images: Mapping[int, Stored]
    class_shapes: Mapping[int, Shape]
    annotations: Callable[[int], Annotations]
    share: float = 1.0

    @property
    def channels(self) -> int:
        return max(image.channels for image in self.images.values())


class PoolSpec(NamedTuple):
    """What one sampler needs. Unless it is `labeled`, class maps only tell it where the `foreground` lies."""

    sources: Sequence[Source]
    foreground: float
    labeled: bool


def resident_pool(images: Volumes, spec: PoolSpec) -> Pool:
    """A pool over `images`, which holds every scan of the run.

    It has a slot for each scan of each source, since a partly labelled scan has both a true label and a pseudo label.
    """
    device = images.values.device
    slots = [(source, scan) for source in spec.sources for scan in source.images]
    labels = Volumes.empty([source.class_shapes.get(scan, (0, 0, 0)) for source, scan in slots], torch.uint8, device)
    rooms = labels.unpack()
    maps: dict[int, Tensor] = {}
    allowed: dict[int, Tensor] = {}

    def load(slot: int) -> None:
        source, scan = slots[slot]
        annotations = source.annotations(scan)
        if annotations.classes is not None:
            maps[slot] = rooms[slot].copy_(annotations.classes)
        if annotations.allowed is not None:
            allowed[slot] = annotations.allowed

    map_threads(load, range(len(slots)))
    parts = []
    for source in spec.sources:
        depths = {slot: source.images[scan].shape[0] for slot, (own, scan) in enumerate(slots) if own is source}
        parts.append((find_sites(depths, maps, spec.foreground, device, allowed), source.share))
    scans = [scan for _, scan in slots]
    by_slot = Volumes(images.values, images.starts[scans], images.shapes[scans])
    return Pool(by_slot, labels if spec.labeled else None, mix_sites(parts))
