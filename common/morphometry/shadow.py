"""A structure seen along one direction."""

from copy import copy

import numpy as np
from nibabel import affines
from scipy import ndimage

from .solid import Solid

MOST_SAMPLES = 2**22  # a mask that is strewn all over its scan is sampled more coarsely
EDGE = 7 / 16  # the `presence` at an edge is 1/2 beside a tall wall, and 3/8 beside a sheet one voxel thick
THIN, TIP = 1.75, 0.2  # depths in voxels: the most near a knife edge, and the blurred one at its very tip


class Shadow:
    """Looks through the linearly interpolated mask along the last of `axes`, in steps of `step` mm.

    Places are in mm along the first two of `axes`.

    Attributes:
        depth: the length in mm of each line of sight within the structure.
        presence: how far inside the outline each line is, from 0 to about 1.
    """

    def __init__(self, solid: Solid, axes: np.ndarray, step: float) -> None:
        places, margin = solid.points @ axes.T, np.abs(axes @ solid.affine[:3, :3]).sum(axis=1)
        self.layer = float(np.linalg.norm(axes[2] @ solid.affine[:3, :3]))  # a voxel's depth
        margin[:2] += self.layer  # room for `tapered`
        low, high = places.min(axis=0) - margin, places.max(axis=0) + margin
        self.step = max(step, float(np.prod(high - low) / MOST_SAMPLES) ** (1 / 3))
        shape = np.ceil((high - low) / self.step).astype(int) + 1
        corner = (low + high - (shape - 1) * self.step) / 2  # centred, so that a mirror image gives the same samples
        self.origin = corner[:2]
        to_voxels = np.linalg.solve(solid.affine, affines.from_matvec(axes.T * self.step, corner @ axes))
        to_voxels[:3, 3] += 1  # padding is quicker than scipy's own treatment of the border
        field = ndimage.affine_transform(np.pad(solid.mask, 1), to_voxels, 0, tuple(shape), np.float32, order=1)
        self.depth = field.sum(axis=2) * self.step
        # A soft maximum. The plain one would find the outermost jag of a wall that is oblique to the voxels.
        squares = field * field
        self.presence = np.einsum("ijk,ijk->ij", squares, field) / (squares.sum(axis=2) + 1e-9)

    @property
    def outline(self) -> np.ndarray:
        return self.presence > EDGE

    def tapered(self) -> "Shadow":
        """With knife edges carried on to their tips, which a mask loses where they get thinner than a voxel."""
        layers, pixels = self.depth / self.layer, self.layer / self.step
        if layers.max() < 2 * THIN:  # in slices this thick, every edge is thin
            return self
        thin = ndimage.maximum_filter(layers, 2 * round(1.25 * pixels) + 1) < THIN
        blurred = ndimage.gaussian_filter(layers.clip(max=THIN) * self.outline, pixels)
        tapered = copy(self)
        tapered.presence = np.maximum(self.presence, thin * blurred * EDGE / TIP)
        return tapered

    def places(self, pixels: np.ndarray) -> np.ndarray:
        return np.argwhere(pixels) * self.step + self.origin

    def covers(self, places: np.ndarray) -> np.ndarray:
        return self.at(self.presence, places) > EDGE

    def at(self, pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(pixels, np.moveaxis((places - self.origin) / self.step, -1, 0), order=1)

    def along_rays(self, starts: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each ray, its length within the outline, and how far from its start it last leaves it. NaN for a miss."""
        corners = self.origin + self.step * np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * self.depth.shape
        reach = np.linalg.norm(corners - np.reshape(starts, (-1, 1, 2)), axis=-1).max()
        stride = max(self.step / 4, reach / 2000)
        distances = np.arange(stride / 2, reach, stride)
        inside = self.covers(starts[..., None, :] + distances[:, None] * directions[..., None, :])
        hit = np.where(inside.any(axis=1), 1, np.nan)
        return hit * inside.sum(axis=1) * stride, hit * (len(distances) - inside[:, ::-1].argmax(axis=1)) * stride
