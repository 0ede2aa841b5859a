"""Folders of DICOM slices. Only the tags in `TAGS` are ever read: no name and no birth date."""

import hashlib
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nibabel import affines

from ...runtime.errors import InputError
from .opened import LPS_TO_RAS, Opened, choose_volume

TAGS = (
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "EchoNumbers", "EchoTime", "InstanceNumber"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "NumberOfFrames"),
    *("PatientID", "SOPInstanceUID", "Modality", "Laterality", "ImageLaterality"),
)
SEG_SUFFIX = ".seg.dcm"
UNEVENNESS = 0.2  # of the gap between slices; positions are often stored with few digits


class Slice(NamedTuple):
    path: Path
    tags: Any

    @property
    def position(self) -> np.ndarray:
        return np.array(self.tags.ImagePositionPatient, float)

    @property
    def directions(self) -> np.ndarray:
        return np.array(self.tags.ImageOrientationPatient, float).reshape(2, 3)

    @property
    def height(self) -> float:
        return float(self.position @ np.cross(*self.directions))

    @property
    def number(self) -> int:
        return int(self.tags.get("InstanceNumber") or 0)


def is_dicom(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith(".") or name == "dicomdir" or name.endswith(SEG_SUFFIX) or not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".dcm" or file.read(132)[128:] == b"DICM"


def is_dicom_folder(folder: Path) -> bool:
    return folder.is_dir() and any(map(is_dicom, folder.iterdir()))


def dicom_files(folder: Path) -> list[Path]:
    return sorted(filter(is_dicom, folder.iterdir()))


def open_dicom(folder: Path, choice: str | None) -> Opened:
    slices = chosen_slices(folder, choice)
    first = slices[0]
    if len(slices) < 2:
        raise InputError(f"{folder} holds one slice, not a volume.")
    positions = np.array([each.position for each in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    if np.linalg.norm(np.diff(positions, axis=0) - step, axis=1).max() > UNEVENNESS * np.linalg.norm(step):
        raise InputError(f"The slices in {folder} are unevenly spaced. Is a file missing?")
    between_rows, between_columns = map(float, first.tags.PixelSpacing)
    steps = np.transpose([first.directions[0] * between_columns, first.directions[1] * between_rows, step])
    shape = (int(first.tags.Columns), int(first.tags.Rows), len(slices))

    def voxels() -> np.ndarray:
        import pydicom

        array = np.empty(shape, np.float32, order="F")
        for index, each in enumerate(slices):
            file = pydicom.dcmread(each.path, force=True)
            slope, intercept = float(file.get("RescaleSlope") or 1), float(file.get("RescaleIntercept") or 0)
            array[..., index] = file.pixel_array.T * slope + intercept
        return array

    return Opened(shape, LPS_TO_RAS @ affines.from_matvec(steps, positions[0]), voxels)


def chosen_slices(folder: Path, choice: str | None) -> list[Slice]:
    """One volume's slices, in order along their normal."""
    volumes = _volumes(folder)
    return volumes[choose_volume(folder, [_describe(slices) for slices in volumes], choice)]


def description(folder: Path) -> str:
    return " ".join(map(_describe, _volumes(folder)))


def patient_key(folder: Path) -> str | None:
    """Tells whether two folders are of one patient, without telling who that is."""
    identity = str(_volumes(folder)[0][0].tags.get("PatientID") or "")
    return hashlib.sha256(identity.encode()).hexdigest() if identity else None


def _describe(slices: list[Slice]) -> str:
    tags = slices[0].tags
    echo = f"echo {tags.EchoNumbers}" if tags.get("EchoNumbers") else None
    parts = (f"series {tags.get('SeriesNumber') or '?'}", tags.get("SeriesDescription"), echo, f"{len(slices)} slices")
    return ", ".join(filter(None, parts))


def _volumes(folder: Path) -> list[list[Slice]]:
    return _group(tuple((path, path.stat().st_ctime_ns) for path in dicom_files(folder)))


@lru_cache(maxsize=16)
def _group(files: tuple[tuple[Path, int], ...]) -> list[list[Slice]]:
    """Split slices by series, echo and direction, then by repeats of one position, such as time points."""
    import pydicom

    unique, unplaced = {}, {}  # a file that was copied twice counts once
    for path, _ in files:
        tags = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=list(TAGS), force=True)
        if tags.get("Modality") == "SEG":  # an archive exports a scan together with its masks
            continue
        if int(tags.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path} is multi-frame DICOM, which is not read. Convert it to NIfTI, as dcm2niix does.")
        if all(tags.get(tag) for tag in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows")):
            unique[tags.get("SOPInstanceUID"), *tags.ImagePositionPatient, tags.get("InstanceNumber")] = Slice(
                path, tags
            )
        else:
            unplaced[path] = tags.get("SeriesInstanceUID")
    # A report or a screenshot is a series of its own. Any other file without geometry is a damaged slice.
    stacks = {str(each.tags.get("SeriesInstanceUID")) for each in unique.values()}
    for path, uid in unplaced.items():
        if not uid or any(stack.startswith(uid) for stack in stacks):
            raise InputError(f"{path} has no position and spacing. Is the file whole?")
    volumes, repeats = defaultdict(list), Counter[tuple]()
    for each in sorted(unique.values(), key=lambda each: each.number):
        tags = each.tags
        series = (int(tags.get("SeriesNumber") or 0), str(tags.get("SeriesInstanceUID")))
        echo = (float(tags.get("EchoTime") or 0), str(tags.get("EchoNumbers")))
        stack = (*series, *echo, int(np.abs(np.cross(*each.directions)).argmax()))
        place = (*stack, round(each.height, 2))
        volumes[*stack, repeats[place]].append(each)
        repeats[place] += 1
    if not volumes:
        raise InputError(f"No DICOM file in {files[0][0].parent} is a slice with a position and a spacing.")
    return [sorted(volumes[key], key=lambda each: each.height) for key in sorted(volumes)]
