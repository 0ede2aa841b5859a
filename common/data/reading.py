"""The one way in: a case's scan and mask as arrays in world space, whatever their formats."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..runtime.errors import InputError, in_one_line
from .agreement import Placement, where_drawn
from .cases import NIBABEL_EXTENSIONS, Case, extension, file_name
from .decoded import decoded
from .formats.dicom import open_dicom
from .formats.dicom_files import CONTOURS, IMAGE, SEGMENTATION, dicom_content, is_dicom_folder
from .formats.dicom_seg import open_dicom_seg
from .formats.hdf5 import open_hdf5
from .formats.imorphics import open_imorphics
from .formats.metaimage import open_metaimage
from .formats.nifti import open_nifti
from .formats.nrrd import open_nrrd
from .formats.opened import ALL, Opened, Segment, choose_volume
from .grid import Grid, Volume, mask_onto
from .labels import AIDS, BINARY_VALUES, aid_values, numbered_labels, plain_name, values_in
from .remembered import recalled

MOST_VOXELS = 2**29  # in one file, all its volumes together
OTHER_SEGMENT = 2**16 - 1


def read_grid(case: Case) -> Grid:
    return read_placement(case).grid


def read_placement(case: Case, role: str = "image") -> Placement:
    with _opened(case, role) as file:
        return Placement(Grid(file.shape[:3], file.affine), file.other_affines)


def read_image(case: Case) -> Volume:
    """A case's scan, or its first channel."""
    return next(read_volumes(case))


def read_volumes(case: Case) -> Iterator[Volume]:
    """The chosen volume of the case's `image`, or `all`."""
    path = case["image"]
    with _opened(case, "image") as file:
        arrays = [each.astype(np.float32, copy=False) for each in _chosen_volumes(file, case, "image")]
    for array in arrays:
        low, high = array.min(), array.max()
        if not np.isfinite([low, high]).all():
            raise InputError(f"{path} has voxels that are NaN or infinite. Replace them, or leave the scan out.")
        if low == high:
            raise InputError(f"{path} is blank: every voxel is {low:g}. Export it again, or leave it out.")
        yield Volume(array, file.affine)


def count_volumes(case: Case) -> int:
    """That `read_volumes` gives."""
    with _opened(case, "image") as file:
        return math.prod(file.shape[3:]) if case.get("volume") == ALL else 1


def read_mask(
    case: Case, labels: Mapping[str, int] | None = None, beside: Placement | None = None, whole: int | None = None
) -> Volume:
    """A case's label on its own grid, where it was drawn on its scan or `beside` another mask.

    Given `labels`, named segments take the values that it has for their names, and a binary mask takes the value of its
    one structure, whether it was saved as 0/1 or as 0/255.
    The segment that takes the value `whole` covers all that overlap it. What is marked `ignore` or `background` is 0,
    unless `labels` asks for it.
    """
    path = case["label"]
    with _opened(case, "label") as file:
        if file.segments:
            array = _flatten_layers(_layers_of(file), file.segments, labels or {}, whole)
        elif (classes := _one_hot(file, case)) is not None:
            array = classes
        else:
            array = _whole_numbers(_chosen_volumes(file, case, "label")[0], path)
    for value in () if file.segments else _aids(case, labels).values():
        array = array * (array != value)
    if labels and len(labels) == 1 and set(labels.values()) < BINARY_VALUES:
        (value,) = labels.values()
        if values_in(array) == BINARY_VALUES - {value}:
            array = (array > 0) * np.uint8(value)
    if (scan := read_placement(case) if "image" in case else beside) is None:
        return Volume(array, file.affine)
    if file.placed:
        return Volume(array, where_drawn(Placement(Grid(array.shape, file.affine), file.other_affines), scan))
    if scan.grid.shape != array.shape:
        raise InputError(f"{path} has shape {array.shape} and no geometry, but its scan has shape {scan.grid.shape}.")
    return Volume(array, scan.grid.affine)


def read_aid(case: Case, name: str, labels: Mapping[str, int] | None = None) -> Volume | None:
    """Where a label is marked `ignore` or `background`, by a segment or a value of that name. None if nowhere."""
    with _opened(case, "label") as file:
        segments = [segment.name for segment in file.segments]
    if segments and name in segments and name not in (labels or {}):
        # A structure that is drawn over the segment counts.
        wanted = {each: 2 for each in segments if each not in AIDS} | {name: 1}
    elif not segments and (value := _aids(case, labels).get(name)):
        wanted = {name: value, "other": 0}  # two, so that it is not read as a binary mask
    else:
        return None
    mask = read_mask(case, wanted)
    return Volume(marked, mask.affine) if (marked := mask.array == wanted[name]).any() else None


def _aids(case: Case, labels: Mapping[str, int] | None) -> dict[str, int]:
    taken = (labels or {}).values()
    return {name: value for name, value in aid_values(Path(case["label"])).items() if value not in taken}


def is_layered(case: Case) -> bool:
    """Whether a label's segments may overlap."""
    with _opened(case, "label") as file:
        return len({segment.layer for segment in file.segments}) > 1


def label_values(case: Case, labels: Mapping[str, int] | None = None) -> set[int]:
    """The values other than background in a case's label."""
    return set(recalled(_label_values, case, labels))


def _label_values(case: Case, labels: Mapping[str, int] | None) -> list[int]:
    return sorted(values_in(read_mask(case, labels).array))


def read_label(case: Case, labels: Mapping[str, int], grid: Grid) -> Volume:
    """A case's label on `grid`."""
    return Volume(mask_onto(read_mask(case, labels), grid, case["label"]), grid.affine)


def segment_labels(cases: Sequence[Case]) -> dict[str, int] | None:
    """The structures that masks name themselves. Slicer numbers them in the order of drawing, so values may clash."""
    labels: dict[str, int] = {}
    for case in cases:
        with _opened(case, "label") as file:
            for name, _, value in file.segments:
                if name and name not in AIDS:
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
        yield replace(file, voxels=partial(decoded, case, role, file.voxels))
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has exceptions of its own for a damaged file
        advice = "" if isinstance(error, PermissionError) else " Is the file whole?"
        raise InputError(f"Cannot read {path}: {in_one_line(error)}.{advice}") from error


def _open(path: Path, case: Case, role: str) -> Opened:
    if path.is_dir():
        if is_dicom_folder(path):
            return open_dicom(path, case.get("volume"))
        if role == "label" and (files := sorted(filter(extension, path.glob("[!.]*")))):
            return _open_structures(files)
        raise InputError(f"{path} is a folder without DICOM slices.")
    if extension(path) in NIBABEL_EXTENSIONS or path.suffix.lower() == ".img":
        return open_nifti(path)
    match extension(path):
        case ".nrrd" | ".nhdr" | ".seg.nrrd":
            return open_nrrd(path)
        case ".mha" | ".mhd":
            return open_metaimage(path)
        case ".h5" | ".hdf5" | ".im" | ".seg":
            return open_hdf5(path, role, case.get("volume"))
        case ".mat":
            return open_imorphics(path, Path(case["image"]) if "image" in case else None, case.get("volume"))
    if (content := dicom_content(path)) == SEGMENTATION:
        return open_dicom_seg(path)
    if content == IMAGE:
        return open_dicom(path, case.get("volume"))
    if content == CONTOURS:
        raise InputError(f"{path} is an {CONTOURS}, which is not read. Convert it to a mask, as 3D Slicer does.")
    raise InputError(f"{path} is not NIfTI, NRRD, MetaImage, MGZ, Analyze, HDF5 or DICOM.")


def _open_structures(files: Sequence[Path]) -> Opened:
    """A binary mask for each structure, named by its file, as TotalSegmentator writes them."""
    first = read_placement({"label": str(files[0])}, "label")

    def layer(index: int) -> np.ndarray:
        mask = read_mask({"label": str(files[index])})
        if not mask.grid.matches(first.grid) or len(values_in(mask.array)) > 1:
            raise InputError(f"{files[index]} should be a binary mask on the grid of {files[0].name} beside it.")
        return mask.array > 0

    segments = [Segment(plain_name(file_name(path)), index, 1) for index, path in enumerate(files)]
    return replace(Opened.of_layers(*first.grid, layer, segments), other_affines=first.other_affines)


def _layers_of(file: Opened) -> Callable[[int], np.ndarray]:
    return file.layer or np.moveaxis(file.voxels().reshape(*file.shape[:3], -1), -1, 0).__getitem__


def _one_hot(file: Opened, case: Case) -> np.ndarray | None:
    """The classes of a 4D mask with a channel for each, unless its fourth axis is its scan's, such as time."""
    if math.prod(file.shape[3:]) == 1:
        return None
    if "image" in case:
        with _opened(case, "image") as scan:
            if math.prod(scan.shape[3:]) > 1 and case.get("volume") != ALL:
                return None
    elif case.get("volume", ALL) != ALL:
        return None
    channels = file.voxels().reshape(*file.shape[:3], -1, order="A")
    held = (channels > 0).sum(-1, dtype=np.uint16)
    if held.max() > 1 or not np.isin(channels, (0, *BINARY_VALUES)).all():
        return None
    has_background = np.count_nonzero(channels[..., 0]) > held.size / 2 or held.all()
    return ((channels.argmax(-1) + int(not has_background)) * held).astype(np.uint8)


def _chosen_volumes(file: Opened, case: Case, role: str) -> list[np.ndarray]:
    count, choice = math.prod(file.shape[3:]), case.get("volume")
    otherwise = f", or take them as channels with --volume {ALL}" if role == "image" else ""
    several = role == "image" and choice == ALL
    indices = range(count) if several else [choose_volume(Path(case[role]), [""] * count, choice, otherwise)]
    array = file.voxels()
    if array.dtype.kind not in "biuf":
        raise InputError(f"{case[role]} holds colours or complex numbers. Save it as one real value a voxel.")
    array = array.reshape(*file.shape[:3], count, order="A")
    return [array[..., index] for index in indices]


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


def _flatten_layers(
    layer_at: Callable[[int], np.ndarray], segments: Sequence[Segment], labels: Mapping[str, int], whole: int | None
) -> np.ndarray:
    """Where segments overlap, a named structure beats any other, all beat `ignore`, and then the later one wins."""
    segments = [segment for segment in segments if segment.name in labels or segment.name not in AIDS]
    names = {segment.name for segment in segments} - {""}
    unnamed = labels == numbered_labels(labels.values()) and not names & labels.keys()
    distinct = len({segment.value for segment in segments}) == len(segments)
    own = [segment.value if distinct else number for number, segment in enumerate(segments, 1)]
    values = [labels.get(segment.name, OTHER_SEGMENT) for segment in segments] if names and not unnamed else own
    mask = np.zeros_like(layer_at(0), np.uint16)
    for segment, value in sorted(
        zip(segments, values, strict=True),
        key=lambda each: (each[1] == whole, each[0].name not in AIDS, each[0].name in labels),
    ):
        mask[layer_at(segment.layer) == segment.value] = value
    return mask
