"""Masks as NIfTI files that overlay their scans."""

import gzip
from pathlib import Path

import nibabel

from ..runtime.errors import InputError
from ..runtime.files import write_bytes
from .grid import Volume


def write_mask(path: Path, mask: Volume, scan: Path, overwrite: bool = False) -> None:
    image = nibabel.Nifti1Image(mask.array, mask.affine)
    image.header.set_xyzt_units("mm")
    image.set_qform(mask.affine, "scanner")  # ITK falls back on it where the sform is sheared
    image.set_sform(mask.affine, "scanner")
    if scan.name.lower().endswith((".nii", ".nii.gz")):
        # Viewers differ in which of the two forms they trust, so the mask gets the scan's own pair.
        source = nibabel.load(scan).header
        image.header.set_xyzt_units(source.get_xyzt_units()[0])
        image.set_qform(source.get_qform(), int(source["qform_code"]))
        image.set_sform(source.get_sform(), int(source["sform_code"]))
    content = gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    if path.exists() and path.samefile(scan):
        raise InputError(f"The mask would replace its scan, {scan}. Choose another --output_dir.")
    if path.exists() and not overwrite and path.read_bytes() != content:
        raise InputError(f"{path} exists and differs. Choose another --output_dir, or pass --overwrite.")
    write_bytes(path, content)
