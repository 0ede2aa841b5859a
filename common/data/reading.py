"""Scans and masks as arrays in world space, whatever the file format."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np

from ..runtime.errors import InputError
from .grid import Grid, Volume

ATRIAL_H5 = "mri_norm2.h5"
ATRIAL_H5_SPACING = 0.625  # the challenge's stated spacing; the files hold none
MOST_VOXELS = 2**29

Opened = tuple[Grid, Callable[[], np.ndarray]]


def read_grid(path: str | Path) -> Grid:
    with _opened(Path(path), "image") as (grid, _):
        return grid


def read_image(path: str | Path) -> Volume:
    with _opened(Path(path), "image") as (grid, voxels):
        array = voxels().astype(np.float32, copy=False)
    low, high = array.min(), array.max()
    if not np.isfinite([low, high]).all():
        raise InputError(f"{path} has voxels that are NaN or infinite. Replace them, or leave the scan out.")
    if low == high:
        raise InputError(f"{path} is blank: every voxel is {low:g}. Export it again, or leave it out.")
    return Volume(array, grid.affine)


def read_mask(path: str | Path) -> Volume:
    with _opened(Path(path), "label") as (grid, voxels):
        array = voxels()
    if array.dtype.kind == "f":
        rounded = np.rint(array)
        if not np.abs(array - rounded).max() <= 0.1:
            raise InputError(
                f"{path} is not a mask: its values are not whole numbers. "
                "Is it an image, or was it resampled with interpolation other than nearest neighbour?"
            )
        array = rounded
    if array.min() < 0 or array.max() >= 2**16:
        raise InputError(f"{path} is not a mask: it has values outside 0 to 65535. Is it an image?")
    return Volume(array.astype(np.min_scalar_type(int(array.max())), copy=False), grid.affine)


def holds_label(path: Path) -> bool:
    """Whether an HDF5 scan comes with its mask."""
    import h5py

    with _naming_faults(path), h5py.File(path) as file:
        return "label" in file


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    faults = (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError, zlib.error)
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, KeyError, ValueError, *faults) as error:
        raise InputError(f"Cannot read {path}: {error}. Is the file whole?") from error


@contextmanager
def _opened(path: Path, role: str) -> Iterator[Opened]:
    """The file's grid, checked before any voxel is read, and a function that reads them."""
    with _naming_faults(path):
        (shape, affine), voxels = _open_h5(path, role) if path.suffix.lower() == ".h5" else _open_nifti(path)
        if len(shape) < 3 or math.prod(shape[3:]) != 1 or 0 in shape:
            raise InputError(f"{path} has shape {shape}, which is not one 3D volume.")
        if math.prod(shape) > MOST_VOXELS:
            raise InputError(f"{path} claims {shape} voxels; the limit is {MOST_VOXELS:,}.")
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
            raise InputError(f"{path} has no usable spacing and orientation in its header.")
        yield Grid(shape[:3], affine), lambda: voxels().reshape(shape[:3])


def _open_nifti(path: Path) -> Opened:
    image = nibabel.load(path, mmap=False)
    to_mm = {"meter": 1e3, "micron": 1e-3}.get(image.header.get_xyzt_units()[0], 1.0)
    return Grid(image.shape, np.diag([to_mm] * 3 + [1]) @ image.affine), lambda: np.asarray(image.dataobj)


def _open_h5(path: Path, role: str) -> Opened:
    import h5py

    def voxels() -> np.ndarray:
        with h5py.File(path) as file:
            return file[role][()]

    with h5py.File(path) as file:
        return Grid(file[role].shape, np.diag([ATRIAL_H5_SPACING] * 3 + [1])), voxels
