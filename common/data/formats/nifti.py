from pathlib import Path

import nibabel
import numpy as np

from .opened import Opened


def open_nifti(path: Path) -> Opened:
    image = nibabel.load(path, mmap=False)
    to_mm = {"meter": 1e3, "micron": 1e-3}.get(image.header.get_xyzt_units()[0], 1.0)
    return Opened(image.shape, np.diag([to_mm] * 3 + [1]) @ image.affine, lambda: np.asarray(image.dataobj))
