import threading
from pathlib import Path

import numpy as np
from nibabel import affines

from .opened import LPS_TO_RAS, Opened

_ITK = threading.Lock()  # ITK loads its modules on first use, and not safely from two threads


def open_metaimage(path: Path) -> Opened:
    with _ITK:
        import itk

        reader = itk.MetaImageIO.New()
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
    shape = tuple(reader.GetDimensions(axis) for axis in range(reader.GetNumberOfDimensions()))
    affine = np.eye(4)
    if len(shape) >= 3:
        steps = [np.multiply(reader.GetDirection(axis)[:3], reader.GetSpacing(axis)) for axis in range(3)]
        affine = LPS_TO_RAS @ affines.from_matvec(np.transpose(steps), [reader.GetOrigin(axis) for axis in range(3)])
    components = reader.GetNumberOfComponents()

    def voxels() -> np.ndarray:
        with _ITK:
            array = itk.array_from_image(itk.imread(str(path), imageio=reader))
        return np.moveaxis(array.reshape(*shape[::-1], components).T, 0, -1)

    return Opened((*shape, components) if components > 1 else shape, affine, voxels)
