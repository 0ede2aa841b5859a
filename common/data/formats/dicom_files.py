"""Which files are DICOM, and what each holds. Only the tags in `TAGS` are ever read: no name and no birth date."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

TAGS = (
    *("SOPClassUID", "SOPInstanceUID", "Modality", "ImageType", "PatientID", "Laterality", "ImageLaterality"),
    "StudyInstanceUID",
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "EchoNumbers", "EchoTime", "InstanceNumber"),
    *("TemporalPositionIdentifier", "TriggerTime", "DiffusionBValue", "AcquisitionNumber", "AcquisitionTime"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns", "NumberOfFrames"),
    *("RescaleSlope", "RescaleIntercept", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)
# An enhanced file's frames have their own words for some of a classic slice's tags.
CLASSIC_NAMES = {
    "EffectiveEchoTime": "EchoTime",
    "TemporalPositionIndex": "TemporalPositionIdentifier",
    "NominalCardiacTriggerDelayTime": "TriggerTime",
    "FrameLaterality": "ImageLaterality",
    "FrameType": "ImageType",
}
GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows")
SEG_SUFFIX = ".seg.dcm"
IMAGE, SEGMENTATION, CONTOURS, OTHER = "DICOM image", "DICOM SEG", "RT structure set", "other"


class Slice(NamedTuple):
    """A classic file, or one `frame` of an enhanced one."""

    path: Path
    tags: dict[str, Any]
    frame: int | None = None

    @property
    def position(self) -> np.ndarray:
        return np.array(self.tags["ImagePositionPatient"], float)

    @property
    def directions(self) -> np.ndarray:
        return np.array(self.tags["ImageOrientationPatient"], float).reshape(2, 3)

    @property
    def normal(self) -> np.ndarray:
        return np.array(_normal(*map(float, self.tags["ImageOrientationPatient"])))

    @property
    def height(self) -> float:
        return float(self.position @ self.normal)

    @property
    def number(self) -> int:
        return int(self.tags.get("InstanceNumber") or 0) + (self.frame or 0)

    @property
    def is_placed(self) -> bool:
        return all(self.tags.get(tag) for tag in GEOMETRY)


@lru_cache
def _normal(*cosines: float) -> tuple[float, ...]:
    """A series' slices share it, and NumPy is slow on so few numbers."""
    return tuple(np.cross(*np.reshape(cosines, (2, 3))))


def is_dicom(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith(".") or name == "dicomdir" or not path.is_file():
        return False
    if path.suffix.lower() == ".dcm":
        return True
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        return False
    # Without a preamble, a file starts with one of the first tags of group 2 or 8.
    return start[128:] == b"DICM" or (len(start) == 132 and start[0] in (2, 8) and start[1] == start[3] == 0)


def read_header(path: Path) -> Any:
    import pydicom

    return pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_tag_numbers(), force=True)


@cache
def _tag_numbers() -> list:
    """Else pydicom would look each name up for every file."""
    from pydicom.tag import Tag

    return list(map(Tag, TAGS))


def content_of(header: Any) -> str:
    """A file whose header is cut off counts as an image, so that it is named and not passed over."""
    if kind := {"SEG": SEGMENTATION, "RTSTRUCT": CONTOURS}.get(header.get("Modality")):
        return kind
    stored_as = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if header.get("ImagePositionPatient") or not stored_as or not header:
        return IMAGE
    return IMAGE if "Image Storage" in stored_as.name and "Secondary Capture" not in stored_as.name else OTHER


def dicom_content(path: Path) -> str | None:
    """None for a file that is not DICOM."""
    return _kind(path, path.stat().st_ctime_ns)[0] if is_dicom(path) else None


@lru_cache(maxsize=2**14)
def _kind(path: Path, _version: int) -> tuple[str, tuple[str, str] | None]:
    """Its content, and its patient and study if it holds several slices. Each search of a folder asks again."""
    content, origin = IMAGE, None
    with suppress(Exception):  # reading it as a scan says what is wrong
        content = content_of(header := read_header(path))
        if int(header.get("NumberOfFrames") or 1) > 1:
            origin = str(header.get("PatientID")), str(header.get("StudyInstanceUID"))
    return content, origin


def is_dicom_folder(folder: Path) -> bool:
    """Whether it holds images. A folder above a series may hold other objects, such as Philips' DIRFILE."""
    if not folder.is_dir() or not any(dicom_content(path) == IMAGE for path in folder.iterdir()):
        return False
    return not separate_scans(folder)


def is_multi_frame(path: Path) -> bool:
    return dicom_content(path) == IMAGE and _origin_of_volume(path) is not None


def separate_scans(folder: Path) -> list[Path]:
    """Its enhanced files, if they are of several patients or studies. Each is then a scan, as a NIfTI file is."""
    origins = {}
    for path in (path for path in folder.glob("*") if dicom_content(path) == IMAGE):
        if (origin := _origin_of_volume(path)) is None:
            return []
        origins[path] = origin
    return sorted(origins) if len(set(origins.values())) > 1 else []


def _origin_of_volume(path: Path) -> tuple[str, str] | None:
    """None for a file that holds one slice, or cannot be read."""
    return _kind(path, path.stat().st_ctime_ns)[1]


def dicom_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_dicom(path) and not path.name.lower().endswith(SEG_SUFFIX))


def slices_in(path: Path, header: Any) -> Iterator[Slice]:
    tags = {element.keyword: element.value for element in header if element.VR != "SQ"}
    if not (frames := header.get("PerFrameFunctionalGroupsSequence")):
        yield Slice(path, tags)
        return
    for shared in header.get("SharedFunctionalGroupsSequence") or ():
        tags |= _flattened(shared)
    for index, own in enumerate(frames):
        yield Slice(path, tags | _flattened(own), index)


def _flattened(groups: Any) -> dict[str, Any]:
    items = (group.value[0] for group in groups if group.VR == "SQ" and group.value and not group.is_private)
    found = {CLASSIC_NAMES.get(each.keyword, each.keyword): each.value for item in items for each in item}
    return {name: value for name, value in found.items() if name in TAGS and not name.startswith("SOP")}


def read_pixels(path: Path) -> np.ndarray:
    """All of a file's frames, through whichever of pydicom's decoders its compression needs."""
    import pydicom

    file = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in file.file_meta:  # it has no preamble
        implicit = file.original_encoding[0]
        file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, f"{'Im' if implicit else 'Ex'}plicitVRLittleEndian")
    pixels = file.pixel_array
    return pixels.reshape(-1, file.Rows, file.Columns) if file.SamplesPerPixel == 1 else pixels[None]
