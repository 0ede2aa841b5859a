"""The one way in: a case's scan and mask as arrays in world space, whatever their formats."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError
from .cases import Case, extension
from .formats.dicom import SEG_SUFFIX, is_dicom_folder, open_dicom
from .formats.hdf5 import open_hdf5
from .formats.imorphics import open_imorphics
from .formats.metaimage import open_metaimage
from .formats.nifti import open_nifti
from .formats.nrrd import open_nrrd
from .formats.opened import Opened, Segment, choose_volume
from .grid import Grid, Volume, mask_onto
from .labels import BINARY_VALUES, numbered_labels, values_in

MOST_VOXELS = 2**29  # in one file, all its volumes together
OTHER_SEGMENT = 2**16 - 1


def read_grid(case: Case) -> Grid:
    with _opened(case, "image") as file:
        return Grid(file.shape[:3], file.affine)


def read_image(case: Case) -> Volume:
    path = case["image"]
    with _opened(case, "image") as file:
        array = _one_volume(file, case, "image").astype(np.float32, copy=False)
    low, high = array.min(), array.max()
    if not np.isfinite([low, high]).all():
        raise InputError(f"{path} has voxels that are NaN or infinite. Replace them, or leave the scan out.")
    if low == high:
        raise InputError(f"{path} is blank: every voxel is {low:g}. Export it again, or leave it out.")
    return Volume(array, file.affine)


def read_mask(case: Case, labels: Mapping[str, int] | None = None) -> Volume:
    """A case's label on its own grid.

    Given `labels`, named segments take the values that it has for their names, and a binary mask takes the value of its
    one structure, whether it was saved as 0/1 or as 0/255.
    """
    path = case["label"]
    with _opened(case, "label") as file:
        if file.segments:
            array = _flatten_layers(file.voxels().reshape(*file.shape[:3], -1), file.segments, labels or {})
        else:
            array = _whole_numbers(_one_volume(file, case, "label"), path)
    if labels and len(labels) == 1 and set(labels.values()) < BINARY_VALUES:
        (value,) = labels.values()
        if values_in(array) == BINARY_VALUES - {value}:
            array = (array > 0) * np.uint8(value)
    if file.placed or "image" not in case:
        return Volume(array, file.affine)
    grid = read_grid(case)
    if grid.shape != array.shape:
        raise InputError(f"{path} has shape {array.shape} and no geometry, but its scan has shape {grid.shape}.")
    return Volume(array, grid.affine)


def read_label(case: Case, labels: Mapping[str, int], grid: Grid) -> Volume:
    """A case's label on `grid`."""
    return Volume(mask_onto(read_mask(case, labels), grid, case["label"]), grid.affine)


def segment_labels(cases: Sequence[Case]) -> dict[str, int] | None:
    """The structures that masks name themselves. Slicer numbers them in the order of drawing, so values may clash."""
    labels: dict[str, int] = {}
    for case in cases:
        with _opened(case, "label") as file:
            for name, _, value in file.segments:
                if name:
                    labels.setdefault(name, max(labels.values()) + 1 if value in labels.values() else value)
    return labels or None


@contextmanager
def _opened(case: Case, role: str) -> Iterator[Opened]:
    """Check a header before any voxel is read, and name the file in whatever goes wrong while it is."""
    path = Path(case[role])
    try:
        file = _open(path, case, role)
        file = replace(file, shape=tuple(map(int, file.shape)))
        if len(file.shape) < 3 or 0 in file.shape:
            raise InputError(f"{path} has shape {file.shape}, which is not a 3D volume.")
        if math.prod(file.shape) > MOST_VOXELS:
            raise InputError(f"{path} claims {file.shape} voxels; the limit is {MOST_VOXELS:,}.")
        if not np.isfinite(file.affine).all() or np.linalg.matrix_rank(file.affine[:3, :3]) < 3:
            raise InputError(f"{path} has no usable spacing and orientation in its header.")
        yield file
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has exceptions of its own for a damaged file
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path}: {reason}. Is the file whole?") from error


def _open(path: Path, case: Case, role: str) -> Opened:
    if path.is_dir():
        if not is_dicom_folder(path):
            raise InputError(f"{path} is a folder without DICOM slices.")
        return open_dicom(path, case.get("volume"))
    match extension(path):
        case ".nii" | ".nii.gz":
            return open_nifti(path)
        case ".nrrd" | ".nhdr" | ".seg.nrrd":
            return open_nrrd(path)
        case ".mha" | ".mhd":
            return open_metaimage(path)
        case ".h5" | ".hdf5" | ".im" | ".seg":
            return open_hdf5(path, role)
        case ".mat":
            return open_imorphics(path, Path(case["image"]) if "image" in case else None, case.get("volume"))
    if path.name.lower().endswith(SEG_SUFFIX):
        raise InputError(f"{path} is a DICOM SEG, which is written but not read. Predict with another --mask_format.")
    raise InputError(f"{path} is not NIfTI, NRRD, MetaImage, HDF5 or a folder of DICOM slices.")


def _one_volume(file: Opened, case: Case, role: str) -> np.ndarray:
    count = math.prod(file.shape[3:])
    index = choose_volume(Path(case[role]), [""] * count, case.get("volume"))
    array = file.voxels()
    if array.dtype.kind not in "biuf":
        raise InputError(f"{case[role]} holds colours or complex numbers. Save it as one real value a voxel.")
    return array.reshape(*file.shape[:3], count, order="A")[..., index]


def _whole_numbers(array: np.ndarray, path: str) -> np.ndarray:
    if array.dtype.kind == "f":
        rounded = np.rint(array)
        if not np.abs(array - rounded).max() <= 0.1:
            raise InputError(
                f"{path} is not a mask: its values are not whole numbers. "
                "Are image and label swapped, or was it resampled other than by nearest neighbour?"
            )
        array = rounded
    if array.min() < 0 or array.max() >= 2**16:
        raise InputError(f"{path} is not a mask: it has values outside 0 to 65535. Are image and label swapped?")
    return array.astype(np.min_scalar_type(int(array.max())), copy=False)


def _flatten_layers(layers: np.ndarray, segments: Sequence[Segment], labels: Mapping[str, int]) -> np.ndarray:
    """Where segments overlap, a named structure beats any other, and then the later one wins."""
    names = {segment.name for segment in segments} - {""}
    unnamed = labels == numbered_labels(labels.values()) and not names & labels.keys()
    by_name = bool(names) and not unnamed
    mask = np.zeros_like(layers[..., 0], np.uint16)
    for number, (name, layer, value) in sorted(enumerate(segments, 1), key=lambda each: each[1].name in labels):
        own = value if len({segment.value for segment in segments}) == len(segments) else number
        mask[layers[..., layer] == value] = labels.get(name, OTHER_SEGMENT) if by_name else own
    return mask
