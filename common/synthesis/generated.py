"""What generated knees and chests share: a pool of tissue maps, and a scanner's faults."""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..runtime import ranks
from ..runtime.errors import InputError, as_count, listing
from ..runtime.seeds import derive_seed
from ..runtime.threads import map_threads
from ..sampling import Pool, Sampler
from ..sampling.draws import per_sample
from ..sampling.sites import find_places, weigh_sites
from ..sampling.volumes import Volumes

MOST_GENERATED = 2000  # each takes 6 or 7 MB


class Anatomy(NamedTuple):
    """
    Attributes:
        paint: from a seed to a map of tissues, of this `shape`.
        structures: the tissues of each structure that can be labelled.
    """

    name: str
    shape: tuple[int, ...]
    paint: Callable[[int], np.ndarray]
    structures: tuple[tuple[int, ...], ...]


class Generated(Sampler):
    """Labelled patches of generated scans.

    Only the anatomy is made beforehand. Every patch has a contrast, textures, sharpness and noise of its own, so no
    image is seen twice and none is waited for. The method is that of SynthSeg (Billot et al., Medical Image Analysis
    2023).

    Args:
        count: how many anatomies to generate.
        unknown: those of the run's structures that the anatomy lacks.
    """

    anatomy: ClassVar[Anatomy]

    def __init__(self, count: int, unknown: Collection[str], seed: int = 0, channels: int = 1, **options: Any) -> None:
        super().__init__(**options)
        plural = f"{self.anatomy.name}s"
        option = f"generated_{plural}"
        if channels > 1:
            raise InputError(f"Generated {plural} have one channel. Pass --{option} 0, or choose one with --volume.")
        self.count, self.seed = as_count(count, option), seed
        if self.count > MOST_GENERATED:
            raise InputError(f"{option} is {count}; the limit is {MOST_GENERATED:,}.")
        if unknown:
            raise InputError(f"Generated {plural} have no {listing(unknown)}. Pass --{option} 0.")

    def pool(self, device: torch.device) -> Pool:
        self.to(device)
        return _pool(self.anatomy, self.count, self.seed, self.foreground, device)


def classes_of_tissues(structures: Collection[Collection[int]]) -> Tensor:
    """A table from a tissue to the class of the structure that it belongs to."""
    classes = torch.zeros(256, dtype=torch.uint8)
    for index, tissues in enumerate(structures, 1):
        classes[list(tissues)] = index
    return classes


def ghosted(signal: Tensor, shifts: tuple[int, int]) -> Tensor:
    """Motion and pulsation repeat a faint copy of the image along the phase direction, one of its first two axes."""
    ghost = torch.where(per_sample(signal, 0, 1) < 0.5, signal.roll(shifts[0], 2), signal.roll(shifts[1], 3))
    return torch.lerp(signal, ghost, per_sample(signal, -0.4, 0.15).clamp(min=0))


def with_rician_noise(signal: Tensor, sigma: Tensor) -> Tensor:
    real, imaginary = sigma * torch.randn(2, *signal.shape, device=signal.device)
    return torch.hypot(signal + real, imaginary)


@lru_cache(maxsize=1)  # a run's stages share it
def _pool(anatomy: Anatomy, count: int, seed: int, foreground: float, device: torch.device) -> Pool:
    ranks.say(f"Generating {count} {anatomy.name}s.")
    volumes = Volumes.empty([anatomy.shape] * count, torch.uint8, device)
    maps, classes = volumes.unpack(), classes_of_tissues(anatomy.structures).numpy()

    def generate(index: int) -> list[Tensor]:
        tissues = anatomy.paint(derive_seed(seed, anatomy.name, index))
        maps[index].copy_(torch.from_numpy(tissues))
        return find_places(anatomy.shape[0], torch.from_numpy(classes[tissues]), None, device)

    return Pool(volumes, None, weigh_sites(dict(enumerate(map_threads(generate, range(count)))), foreground))
