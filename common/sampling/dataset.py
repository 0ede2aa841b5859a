import hashlib
import math
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from monai.data import Dataset
from monai.transforms import Compose, Randomizable
from torch import Tensor

from ..data.cases import Case, case_digest
from ..data.remembered import save_findings
from ..runtime.errors import InputError, as_path
from ..runtime.files import atomic
from .volumes import Shape

CACHE_VERSION = 3  # raise it when a transform's result changes
STORED_AS = {"image": torch.float16, "label": torch.uint8}


class Stored(NamedTuple):
    """An array in the cache. It is mapped only while in use: a process may have only so many files open."""

    path: Path
    shape: Shape
    affine: np.ndarray | None = None  # of an image
    channels: int = 1  # several lie along a first axis, which `shape` leaves out

    def read(self) -> Tensor:
        return _mapped(self.path)


class CachedScans(Dataset):
    """Scans that are preprocessed once, then mapped from disk.

    An entry's name is a hash of the files' content and of the transforms, so it cannot be stale. MONAI's
    `PersistentDataset` keys on paths.
    """

    def __init__(self, data: Sequence[Case], transform: Compose, cache_dir: str | Path) -> None:
        super().__init__(data, transform)
        if random := [type(each).__name__ for each in transform.flatten().transforms if isinstance(each, Randomizable)]:
            raise InputError(
                f"{random[0]} is random, but preprocessing is done once and cached. "
                "Augment in a sampler's `transform`, such as intensity_changes."
            )
        self.cache_dir = as_path(cache_dir, "cache_dir")
        self.recipe = pickle.dumps((CACHE_VERSION, transform.flatten().transforms))

    def _transform(self, index: int) -> dict[str, Tensor]:
        return {key: stored.read() for key, stored in self.store(index).items()}

    def store(self, index: int) -> dict[str, Stored]:
        """Preprocess a case, unless that has been done."""
        case = self.data[index]
        entry = hashlib.sha256(self.recipe + case_digest(case).encode()).hexdigest()[:32]
        paths = {key: self.cache_dir / f"{entry}.{key}.npy" for key in STORED_AS if key in case}
        affine = self.cache_dir / f"{entry}.affine.npy"
        if not all(path.exists() for path in (affine, *paths.values())):
            prepared = apply_transforms(self.transform, case)
            with atomic(affine) as file:
                np.save(file, np.asarray(getattr(prepared["image"], "affine", np.eye(4))))
            for key, path in paths.items():
                with atomic(path) as file:
                    np.save(file, prepared[key].squeeze(0).to(STORED_AS[key]).numpy())
        save_findings(self.cache_dir)
        shapes = {key: tuple(_mapped(path).shape) for key, path in paths.items()}
        stored = {key: Stored(paths[key], shape[-3:], channels=math.prod(shape[:-3])) for key, shape in shapes.items()}
        return stored | {"image": stored["image"]._replace(affine=_mapped(affine).numpy().copy())}


def _mapped(path: Path) -> Tensor:
    try:
        return torch.from_numpy(np.load(path, mmap_mode="c"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {error}. Delete the cache and repeat the command.") from error


def apply_transforms(transforms: Compose, data: dict) -> dict:
    """Call a `Compose` without its wrapping and logging of exceptions, which would bury an `InputError`."""
    for transform in transforms.flatten().transforms:
        data = transform(data)
    return data
