"""NRRD, and 3D Slicer's segmentations in it."""

import re
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from nibabel import affines

from ..labels import plain_name
from .opened import Opened, Segment


def open_nrrd(path: Path) -> Opened:
    import nrrd

    header = nrrd.read_header(str(path))
    sizes = header["sizes"].tolist()
    steps = np.diag(np.nan_to_num(header.get("spacings", np.ones(len(sizes))), nan=1))[:, :3]
    steps = np.asarray(header.get("space directions", steps), float)
    order = sorted(range(len(sizes)), key=lambda axis: not np.nan_to_num(steps[axis]).any())  # spatial axes first
    space = header.get("space", "LPS").upper()
    letters = [word[0] for word in space.split("-")] if "-" in space else list(space)
    to_ras = np.diag([1 if letters[0] == "R" else -1, 1 if letters[1] == "A" else -1, 1, 1])
    affine = np.eye(4)
    if len(sizes) >= 3:
        affine = to_ras @ affines.from_matvec(steps[order[:3], :3].T, header.get("space origin", np.zeros(3))[:3])
    segments = [
        # Before Slicer 4.11 each segment had a layer of its own, with the value 1.
        Segment(
            re.sub(r"^segment_\d+$", "", plain_name(header[f"Segment{index}_Name"])),  # Slicer's default is no name
            int(header.get(f"Segment{index}_Layer", index)),
            int(header.get(f"Segment{index}_LabelValue", 1)),
        )
        for index in takewhile(lambda index: f"Segment{index}_Name" in header, count())
    ]
    shape = tuple(sizes[axis] for axis in order)
    return Opened(shape, affine, lambda: nrrd.read(str(path))[0].transpose(order), segments=segments)
