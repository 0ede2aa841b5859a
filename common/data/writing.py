"""Masks as files that overlay their scans."""

import gzip
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..runtime.errors import InputError, listing
from ..runtime.files import write_bytes
from .cases import Case
from .formats.dicom_files import SEG_SUFFIX
from .formats.dicom_seg import dicom_seg_essence, encode_dicom_seg
from .formats.nifti import as_slicer_places, encode_nifti
from .formats.nrrd import encode_segmentation
from .grid import Volume
from .masks import in_file_order

SUFFIXES = {"nifti": ".nii.gz", "nrrd": ".seg.nrrd", "dicom": SEG_SUFFIX}
OTHER_NAMES = {"nii": "nifti", "nii.gz": "nifti", "seg.nrrd": "nrrd", "dcm": "dicom", "seg.dcm": "dicom"}


def mask_suffix(mask_format: object, cases: Sequence[Case]) -> str:
    """Check the `mask_format` option against the scans, before any is segmented."""
    name = str(mask_format).lower().lstrip(".")
    suffix = SUFFIXES.get(OTHER_NAMES.get(name, name))
    if suffix is None:
        raise InputError(f"mask_format must be one of {listing(SUFFIXES)}; not {mask_format!r}.")
    if suffix == SEG_SUFFIX and (files := [case["image"] for case in cases if not Path(case["image"]).is_dir()]):
        raise InputError(
            f"A DICOM SEG refers to a DICOM series, and these scans are not: {listing(files, 3)}. "
            "Choose another --mask_format."
        )
    return suffix


def write_mask(
    path: Path,
    mask: Volume,
    scan: Path,
    overwrite: bool = False,
    labels: Mapping[str, int] | None = None,
    volume: str | None = None,
) -> None:
    """Write a mask that lies on the grid of `scan`, or of its `volume`, in the format that the end of `path` names."""
    if path.exists() and path.samefile(scan):
        raise InputError(f"The mask would replace its scan, {scan}. Choose another --output_dir.")
    mask = Volume(in_file_order(mask.array), mask.affine)
    essence: Callable[[bytes], object]
    if not path.name.endswith((SUFFIXES["nrrd"], SEG_SUFFIX)):
        content, essence = encode_nifti(mask, scan), gzip.decompress
    elif not labels:
        raise ValueError(f"{path} names its structures, so it needs `labels`.")
    elif path.name.endswith(SEG_SUFFIX):
        content, essence = encode_dicom_seg(mask, labels, scan, volume), dicom_seg_essence
    else:
        content, essence = encode_segmentation(as_slicer_places(mask, scan), labels), bytes
    if overwrite or not path.exists():
        write_bytes(path, content)
    elif not _holds(path, essence, essence(content)):
        raise InputError(f"{path} exists and differs. Choose another --output_dir, or pass --overwrite.")


def _holds(path: Path, essence: Callable[[bytes], object], expected: object) -> bool:
    try:
        return essence(path.read_bytes()) == expected
    except Exception:  # whatever it is, it is not this mask
        return False
