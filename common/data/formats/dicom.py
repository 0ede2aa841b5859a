"""A folder of DICOM slices, or an enhanced file, as a volume."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from nibabel import affines

from ...runtime.errors import InputError
from .dicom_files import Slice, dicom_files, read_pixels
from .dicom_stacks import stack_slices
from .opened import LPS_TO_RAS, Opened, choose_volume

UNEVENNESS = 0.2  # of the gap between slices; positions are often stored with few digits
MOST_SERIES_KEPT = 256  # a run goes through all its scans' headers five times; a series' take up to a megabyte


def open_dicom(folder: Path, choice: str | None) -> Opened:
    slices = chosen_slices(folder, choice)
    first = slices[0]
    if len(slices) < 2:
        raise InputError(f"{folder} holds one slice, not a volume.")
    positions = np.array([each.position for each in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    if np.linalg.norm(np.diff(positions, axis=0) - step, axis=1).max() > UNEVENNESS * np.linalg.norm(step):
        raise InputError(f"The slices in {folder} are unevenly spaced. Is a file missing?")
    between_rows, between_columns = map(float, first.tags["PixelSpacing"])
    steps = np.transpose([first.directions[0] * between_columns, first.directions[1] * between_rows, step])
    shape = (int(first.tags["Columns"]), int(first.tags["Rows"]), len(slices))

    def voxels() -> np.ndarray:
        array, frames_of = np.empty(shape, np.float32, order="F"), lru_cache(1)(read_pixels)
        for index, each in enumerate(slices):
            slope, intercept = float(each.tags.get("RescaleSlope") or 1), float(each.tags.get("RescaleIntercept") or 0)
            array[..., index] = frames_of(each.path)[each.frame or 0].T * slope + intercept
        return array

    return Opened(shape, LPS_TO_RAS @ affines.from_matvec(steps, positions[0]), voxels)


def chosen_slices(folder: Path, choice: str | None) -> list[Slice]:
    """One volume's slices, in order along their normal."""
    volumes = _volumes(folder)
    return volumes[choose_volume(folder, [_describe(slices) for slices in volumes], choice)]


def description(folder: Path) -> str:
    return " ".join(map(_describe, _volumes(folder)))


def patient_id(folder: Path) -> str | None:
    """Only to be compared. Even a hash of it would give it back to whoever tries all numbers."""
    return str(_volumes(folder)[0][0].tags.get("PatientID") or "") or None


def _describe(slices: list[Slice]) -> str:
    tags = slices[0].tags
    echo = f"echo {tags['EchoNumbers']}" if tags.get("EchoNumbers") else None
    parts = (f"series {tags.get('SeriesNumber') or '?'}", tags.get("SeriesDescription"), echo, f"{len(slices)} slices")
    return ", ".join(filter(None, parts))


def _volumes(folder: Path) -> list[list[Slice]]:
    files = dicom_files(folder) if folder.is_dir() else [folder]
    return _stacked(tuple((path, path.stat().st_ctime_ns) for path in files))


@lru_cache(maxsize=MOST_SERIES_KEPT)
def _stacked(files: tuple[tuple[Path, int], ...]) -> list[list[Slice]]:
    return stack_slices(path for path, _ in files)
