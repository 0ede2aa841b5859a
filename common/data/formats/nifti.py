import gzip
from pathlib import Path

import nibabel
import numpy as np

from ..grid import Volume
from .opened import Opened


def open_nifti(path: Path) -> Opened:
    image = nibabel.load(path, mmap=False)
    to_mm = {"meter": 1e3, "micron": 1e-3}.get(image.header.get_xyzt_units()[0], 1.0)
    return Opened(image.shape, np.diag([to_mm] * 3 + [1]) @ image.affine, lambda: np.asarray(image.dataobj))


def encode_nifti(mask: Volume, scan: Path) -> bytes:
    """The content of a .nii.gz file."""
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
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
