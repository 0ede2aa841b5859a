"""A structure's surface as triangles."""

from typing import NamedTuple

import numpy as np
from nibabel import affines
from scipy import ndimage

from ..data.formats.opened import LPS_TO_RAS
from .solid import Solid

SMOOTHING = 0.8  # of a voxel's longest side; unsmoothed, the voxels' steps add a tenth to the area
MOST_SMOOTHING = 3  # voxels
MARGIN = 0.02  # by which a voxel's centre stays on its own side of the level of 1/2
STL_TITLE = b"fewlabel surface in mm, SPACE=LPS"  # 3D Slicer reads the space from here


class Mesh(NamedTuple):
    """Closed, in RAS millimetres, and wound anticlockwise as seen from outside."""

    vertices: np.ndarray
    faces: np.ndarray

    @property
    def area_vectors(self) -> np.ndarray:
        first, second, third = self.vertices[self.faces.T]
        return np.cross(second - first, third - first) / 2

    @property
    def area_mm2(self) -> float:
        return float(np.linalg.norm(self.area_vectors, axis=1).sum())

    @property
    def volume_mm3(self) -> float:
        return float((self.vertices[self.faces[:, 0]] * self.area_vectors).sum() / 3)

    def to_stl(self) -> bytes:
        lps = Mesh(self.vertices @ LPS_TO_RAS[:3, :3], self.faces)
        records = np.zeros(len(self.faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
        normals = lps.area_vectors
        records["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
        records["corners"] = lps.vertices[lps.faces]
        return STL_TITLE.ljust(80) + len(records).to_bytes(4, "little") + records.tobytes()


def surface_of(solid: Solid) -> Mesh:
    """Smoothed, but every voxel's centre stays on its own side of the surface, so thin parts and gaps survive."""
    from skimage.measure import marching_cubes

    mask, spacing = np.pad(solid.mask, 1), affines.voxel_sizes(solid.affine)
    faces_per_mm = sum(np.count_nonzero(np.diff(mask, axis=axis)) / size for axis, size in enumerate(spacing))
    thickness = 2 * np.count_nonzero(mask) / faces_per_mm
    sigma = np.minimum(min(SMOOTHING * spacing.max(), thickness / 5) / spacing, MOST_SMOOTHING)  # or sheets get thinner
    blurred = ndimage.gaussian_filter(mask, sigma, output=np.float32, mode="constant")
    # Blurring shrinks what is convex. Adding back what a second blur takes away cancels that.
    field = 2 * blurred - ndimage.gaussian_filter(blurred, sigma, mode="constant")
    field = np.where(mask, np.maximum(field, 0.5 + MARGIN), np.minimum(field, 0.5 - MARGIN))
    vertices, faces, _, _ = marching_cubes(field, 0.5)
    mesh = Mesh(affines.apply_affine(solid.affine, vertices.astype(float) - 1), faces)
    return mesh if mesh.volume_mm3 > 0 else Mesh(mesh.vertices, faces[:, ::-1])
