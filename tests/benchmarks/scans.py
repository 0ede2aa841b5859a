"""Generated scans of realistic sizes. Small phantoms are enlarged, because painting a whole scan takes a minute."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import torch
from torch.nn import functional

from common import phantoms
from common.runtime.files import write_json
from common.runtime.threads import map_threads

STAMP, ERANET = "stamp_left_atrium", "eranet_meniscus"
WINDOW = (112, 112, 80)
NOISE = 0.03  # of the brightest voxel; a file without it would unpack unrealistically fast


@dataclass(frozen=True)
class Scans:
    """A data set. The phantom is enlarged to `anatomy` voxels, and each scan is cut or padded to one of `shapes`."""

    name: str
    bundle: str
    anatomy: tuple[int, ...]
    shapes: tuple[tuple[int, ...], ...]
    spacing: tuple[float, ...]
    labeled: int = 2
    unlabeled: int = 3
    test: int = 5

    def __str__(self):
        return "x".join(map(str, self.shapes[0]))

    @property
    def step_size(self):
        """STAMP's steps are timed on the literature's patches, whatever its default plan would choose."""
        return (
            {"patch_size": list(WINDOW), "spacing": list(self.spacing), "batch_size": 2} if self.bundle == STAMP else {}
        )

    def shrunk(self, factor):
        anatomy, *shapes = (tuple(size // factor for size in shape) for shape in (self.anatomy, *self.shapes))
        return replace(self, anatomy=anatomy, shapes=tuple(shapes), spacing=tuple(mm * factor for mm in self.spacing))

    def write(self, folder: Path):
        """Write the data set, unless it is there."""
        if (folder / "dataset.json").exists():
            return folder
        training = self.labeled + self.unlabeled

        def write_case(number):
            part, index = ("Tr", number) if number < training else ("Ts", number - training)
            arrays, affine = self._scan(number, self.shapes[index % len(self.shapes)])
            for kind in ("images", "labels") if part == "Ts" or number < self.labeled else ("images",):
                (folder / f"{kind}{part}").mkdir(parents=True, exist_ok=True)
                nibabel.save(nibabel.Nifti1Image(arrays[kind], affine), folder / f"{kind}{part}/{number:03d}.nii.gz")

        map_threads(write_case, range(training + self.test))
        labels = phantoms.ATRIUM_LABELS if self.bundle == STAMP else phantoms.KNEE_LABELS
        write_json(folder / "dataset.json", {"labels": labels})
        return folder

    def _scan(self, number, shape):
        phantom = _phantom(self.bundle, number % 3)
        image = _fit(_enlarge(phantom.image, self.anatomy, "trilinear"), shape, "edge")
        label = _fit(_enlarge(phantom.label, self.anatomy, "nearest-exact"), shape, "constant")
        image = image + NOISE * image.max() * np.random.default_rng(number).standard_normal(shape, np.float32)
        directions = phantom.affine[:3, :3] / nibabel.affines.voxel_sizes(phantom.affine)
        arrays = {"images": np.abs(image).astype(np.int16), "labels": label}
        return arrays, nibabel.affines.from_matvec(directions * self.spacing)


# The atrial challenge's scans, as the literature crops them and whole; a clinical knee, and the OAI's DESS.
_CROPS = tuple((length, 144, 88) for length in (192, 176, 208, 160, 224))
ATRIUM = Scans("atrium", STAMP, (224, 224, 128), _CROPS, (0.625, 0.625, 0.625))
WHOLE_ATRIUM = replace(ATRIUM, name="whole_atrium", shapes=((640, 640, 88),), unlabeled=0, test=1)
KNEE = Scans("knee", ERANET, (40, 256, 256), ((40, 256, 256),), (2.5, 0.375, 0.375))
WHOLE_KNEE = Scans("whole_knee", ERANET, (144, 264, 264), ((160, 384, 384),), (0.7, 0.365, 0.365), unlabeled=0, test=1)


@cache
def _phantom(bundle, seed):
    return phantoms.atrium(seed) if bundle == STAMP else phantoms.knee(seed, contrast="dess")


def _enlarge(array, shape, mode):
    return functional.interpolate(torch.from_numpy(array)[None, None], shape, mode=mode)[0, 0].numpy()


def _fit(array, shape, mode):
    """Cut or pad evenly on both sides."""
    extra = np.maximum(np.subtract(shape, array.shape), 0)
    array = np.pad(array, [(each // 2, each - each // 2) for each in extra], mode)
    return array[
        tuple(slice((has - size) // 2, (has + size) // 2) for has, size in zip(array.shape, shape, strict=True))
    ]
