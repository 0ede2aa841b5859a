"""A case is a MONAI data dictionary of strings.

It has the path of an `image` and, if it is labelled, of its `label`. It may have a `name`, a `patient`, and the
`volume` to read from a file that holds several. If it is `partial`, whatever is not drawn on its label is unknown.
Further channels are `image_1`, `image_2` and so on, and `modality` names them all, as in `T2+ADC`.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from ..runtime.files import file_digest
from .formats.dicom import patient_id
from .formats.dicom_files import SEG_SUFFIX, dicom_files
from .formats.hdf5 import ATRIAL_H5
from .formats.opened import ALL
from .labels import aid_values

Case = dict[str, str]

MASK_EXTENSIONS = (".seg.nrrd", SEG_SUFFIX, ".seg", ".mat")
NIBABEL_EXTENSIONS = (".nii.gz", ".nii", ".mgz", ".mgh", ".hdr")  # the last has its voxels in an .img
EXTENSIONS = (*MASK_EXTENSIONS, *NIBABEL_EXTENSIONS, ".nrrd", ".nhdr", ".mha", ".mhd", ".h5", ".hdf5", ".im")
NAMED_BY_FOLDER = (ATRIAL_H5, "lgemri.nrrd", "laendo.nrrd")
NO_LABELLED_SCANS = "There are no labelled scans to train on. Pass --dataset_dir DATA."

FURTHER_CHANNEL = re.compile(r"image_?\d+")
_SCAN_OF_PATIENT = re.compile(r"([_-](frame\d+|v\d\d|ses-.+|ed|es|left|right))+$", re.IGNORECASE)
_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE)


def extension(path: Path) -> str:
    return next((each for each in EXTENSIONS if path.name.lower().endswith(each)), "")


def file_name(path: str | Path) -> str:
    """The case that a file or a DICOM folder belongs to."""
    path = Path(path)
    if path.name.lower() in NAMED_BY_FOLDER:
        return path.parent.name
    ending = extension(path) or (path.suffix if path.suffix.lower() in (".dcm", ".img") else "")
    return path.name[: len(path.name) - len(ending)]


def case_name(case: Case) -> str:
    return case.get("name") or file_name(case["image"])


def image_keys(case: Iterable[str]) -> list[str]:
    return ["image", *sorted(filter(FURTHER_CHANNEL.fullmatch, case), key=lambda key: (len(key), key))]


def channel_files(case: Case) -> list[Path]:
    """Those that a manifest lists or, if the case's volume is `all`, those that nnU-Net's endings join."""
    files = [Path(case[key]) for key in image_keys(case) if key in case]
    return files + further_files(files[0]) if len(files) == 1 and case.get("volume") == ALL else files


def further_files(image: Path) -> list[Path]:
    """`a_0001.nii`, `a_0002.nii` and so on, beside `a_0000.nii`."""
    if not (name := file_name(image)).endswith("_0000"):
        return []
    paths = (image.with_name(f"{name[:-1]}{number}{image.name[len(name) :]}") for number in range(1, 10))
    return list(filter(Path.exists, paths))


def paths_of(case: Case) -> list[Path]:
    """Of its channels and its label."""
    return channel_files(case) + ([Path(case["label"])] if "label" in case else [])


def is_partial(case: Case) -> bool:
    return case.get("partial") == "true"


def without_label(case: Case) -> Case:
    return {key: value for key, value in case.items() if key not in ("label", "partial")}


def folders_of(cases: Iterable[Case]) -> set[Path]:
    """The folders that hold the cases' scans and labels."""
    return {path.parent for case in cases for path in paths_of(case)}


def patients_of(cases: list[Case]) -> list[str]:
    """Each case's patient: as given, else from its DICOM header, else its name less a visit, frame or side.

    A patient who is known by a header is called after their first case, so that no ID is ever stored or shown.
    """
    headers = [None if "patient" in case else _header_patient(Path(case["image"])) for case in cases]
    if len(set(headers) - {None}) == 1:  # anonymisers often give everyone one ID
        headers = [None] * len(cases)
    firsts = {
        header: f"the patient of {case_name(case)}"
        for case, header in reversed([*zip(cases, headers, strict=True)])
        if header
    }
    return [
        case.get("patient") or firsts.get(header or "") or _SCAN_OF_PATIENT.sub("", case_name(case))
        for case, header in zip(cases, headers, strict=True)
    ]


def files_of(case: Case) -> list[Path]:
    """All that a case's arrays are read from."""
    return [file for path in paths_of(case) for file in _files_of(path)]


def case_digest(case: Case) -> str:
    """A hash of all that a case's arrays are read from."""
    files = files_of(case)
    meaning = [*aid_values(Path(case["label"])).items(), *["partial"] * is_partial(case)] if "label" in case else []
    return hashlib.sha256(repr((case.get("volume"), [*map(file_digest, files), *meaning])).encode()).hexdigest()


def scan_stamp(case: Case) -> str:
    """Changes when the scan's files do, and is known without reading them."""
    files = [file for path in channel_files(case) for file in _files_of(path)]
    states = [(state.st_size, state.st_mtime_ns) for state in map(Path.stat, files)]
    return hashlib.sha256(repr(states).encode()).hexdigest()[:16]


def _header_patient(path: Path) -> str | None:
    try:
        return patient_id(path) if path.is_dir() or not extension(path) else None
    except Exception:
        return None  # the check names a damaged folder, with all other faults


def analyze_partner(path: Path) -> Path:
    """The .img of an .hdr, or the reverse. As in nibabel, it is in capitals if this one is."""
    ending = ".img" if path.suffix.lower() == ".hdr" else ".hdr"
    return path.with_suffix(ending.upper() if path.suffix.isupper() else ending)


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return dicom_files(path) or sorted(filter(extension, path.glob("[!.]*")))
    if path.suffix.lower() in (".hdr", ".img"):
        return [path, *filter(Path.is_file, [analyze_partner(path)])]
    if extension(path) in (".mhd", ".nhdr") and (match := _DATA_FILE.search(path.read_bytes())):
        return [path, *filter(Path.is_file, [path.parent / match[1].decode()])]
    return [path]
