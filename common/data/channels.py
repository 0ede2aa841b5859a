"""Scans of several channels, and what each channel is."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..runtime.errors import InputError
from ..runtime.threads import map_threads
from .cases import Case, channel_files
from .formats.dicom import chosen_slices
from .formats.dicom_files import is_dicom, is_dicom_folder
from .grid import Grid, Volume, mask_onto
from .labels import to_classes
from .reading import count_volumes, read_label, read_volumes
from .remembered import recalled

CT, UNNAMED = "CT", "image"
WINDOW_SAMPLES = 10_000  # of each labelled scan
WINDOW_PERCENTILES = (0.5, 99.5)


def read_channels(case: Case) -> list[Volume]:
    """Each channel, on the grid of the first. One that has another grid is matched to it in world space."""
    (_, first), *others = ((path, each) for path in channel_files(case) for each in read_volumes(_of_file(case, path)))
    return [first, *(_resampled(each, first.grid, path) for path, each in others)]


def modalities_of(case: Case) -> list[str]:
    """A name for each channel, from the data set or a DICOM header. A lone channel is `CT` or has none."""
    found = [
        CT if _is_ct(path, case) else UNNAMED
        for path in channel_files(case)
        for _ in range(count_volumes(_of_file(case, path)))
    ]
    given = [re.sub(r"\W+", "_", name.strip()) for name in case.get("modality", "").split("+")]
    if len(given) < len(found) or not all(given):
        return found
    names = [CT if CT in (name.upper(), own) else name for name, own in zip(given, found, strict=False)]
    return names if len(names) > 1 or names == [CT] else found


def ct_windows(labeled: Sequence[Case], labels: Mapping[str, int], modalities: Sequence[str]) -> list[list[float]]:
    """For each CT channel, the low end, high end, mean and spread of the structures' values, as nnU-Net takes them.

    Hounsfield units mean the same in every scan, which scaling each scan by itself would undo.
    """
    if CT not in modalities or not labeled:
        return []

    def window(values: np.ndarray) -> list[float]:
        low, high = np.percentile(values, WINDOW_PERCENTILES)
        return np.round([low, max(high, low + 1), values.mean(), max(values.clip(low, high).std(), 1)], 2).tolist()

    samples = np.concatenate(map_threads(lambda case: recalled(_structure_values, case, labels), labeled), 1)
    return [window(values) if name == CT else [] for name, values in zip(modalities, samples, strict=False)]


def _structure_values(case: Case, labels: Mapping[str, int]) -> list[list[float]]:
    """A sample of each channel."""
    channels = read_channels(case)
    inside = to_classes(read_label(case, labels, channels[0].grid).array, labels) > 0
    return [each.array[inside][:: int(inside.sum()) // WINDOW_SAMPLES + 1].tolist() for each in channels]


def _of_file(case: Case, path: Path) -> Case:
    return case | {"image": str(path)}


def _is_ct(path: Path, case: Case) -> bool:
    dicom = is_dicom_folder(path) or is_dicom(path)
    return dicom and chosen_slices(path, case.get("volume"))[0].tags.get("Modality") == CT


def _resampled(channel: Volume, grid: Grid, path: Path) -> Volume:
    channel = channel.reoriented(channel.grid.orientation_onto(grid))
    if channel.grid.matches(grid):
        return Volume(channel.array, grid.affine)
    inside = mask_onto(Volume(np.ones(channel.array.shape, bool), channel.affine), grid)
    if not inside.any():
        raise InputError(f"{path} lies outside its scan's first channel in world space. Check the two files' origin.")
    to_channel = np.linalg.solve(channel.affine, grid.affine)
    array = ndimage.affine_transform(channel.array, to_channel, output_shape=grid.shape, order=1, mode="nearest")
    return Volume(np.where(inside, array, channel.array.min()), grid.affine)
