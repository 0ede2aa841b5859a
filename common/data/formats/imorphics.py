"""iMorphics' outlines of OAI knees: polygons on the numbered slices of a DICOM series."""

from pathlib import Path

import numpy as np

from ...runtime.errors import InputError
from .dicom import chosen_slices, open_dicom
from .opened import Opened

# A field's mask value is its place here, from 1.
FIELDS = (
    "FemoralCartilage",
    "LateralTibialCartilage",
    "MedialTibialCartilage",
    "PatellarCartilage",
    "LateralMeniscus",
    "MedialMeniscus",
)


def open_imorphics(path: Path, scan: Path | None, choice: str | None) -> Opened:
    if scan is None or not scan.is_dir():
        raise InputError(f"{path} outlines the slices of a DICOM series. Give the data set that holds both.")
    series = open_dicom(scan, choice)
    columns, rows, depth = series.shape

    def voxels() -> np.ndarray:
        from PIL import Image, ImageDraw
        from scipy.io import loadmat

        outlines = loadmat(path, struct_as_record=False)["datastruct"].ravel()
        if len(outlines) != depth:
            raise InputError(f"{path} outlines {len(outlines)} slices, but {scan} has {depth}.")
        numbers = [(each.number, each.path.name) for each in chosen_slices(scan, choice)]
        mask = np.zeros(series.shape, np.uint8)
        for outline, index in zip(outlines, sorted(range(depth), key=numbers.__getitem__), strict=True):
            canvas = Image.new("L", (columns, rows))
            for value, name in enumerate(FIELDS, 1):
                cell = np.asarray(getattr(outline, name, []))
                for polygon in cell.ravel() if cell.dtype == object else [cell]:
                    if len(polygon) > 1:
                        ImageDraw.Draw(canvas).polygon(
                            [(x, rows - y) for x, y in polygon[:, :2].tolist()], value, value
                        )
            mask[..., index] = np.asarray(canvas).T
        return mask

    return Opened(series.shape, series.affine, voxels)
