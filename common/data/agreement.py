"""The one rule for whether a mask lies where its scan, or another mask, does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .grid import Grid, Volume
from .masks import bounding_box


class Placement(NamedTuple):
    """A file's grid, and where other programs place it."""

    grid: Grid
    other_affines: Sequence[np.ndarray] = ()


def where_drawn(mask: Placement, scan: Placement) -> np.ndarray:
    """The mask's affine. If it fits its scan only as another program reads either header, it was drawn in that one."""
    shape = mask.grid.shape
    for own in (mask.grid.affine, *mask.other_affines):
        for theirs in (scan.grid.affine, *scan.other_affines):
            grid, frame = Grid(shape, own), Grid(scan.grid.shape, theirs)
            if grid.lies_within(frame):
                return own if theirs is scan.grid.affine else scan.grid.affine @ np.linalg.solve(theirs, own)
    return mask.grid.affine


def disagreement(mask: Volume, grid: Grid) -> str | None:
    """Why the mask's header is not to be believed: it has the other's size, and so was drawn on it, but not its place.

    A mask of another size was cropped or resampled on purpose, and is matched in world space.
    """
    turned = mask.grid.turned(mask.grid.turn_onto(grid))
    if turned.matches(grid) or sorted(turned.shape) != sorted(grid.shape):
        return None
    if turned.shares_lattice(grid) and is_cropped(mask):
        return None
    if not np.allclose(turned.spacing, grid.spacing, rtol=0.01):
        return f"voxels of {turned.spacing.round(3).tolist()} mm, not {grid.spacing.round(3).tolist()}"
    return "another origin" if np.allclose(turned.affine[:3, :3], grid.affine[:3, :3], atol=1e-3) else "another tilt"


def is_cropped(mask: Volume) -> bool:
    """To its content, as Slicer may save it, with at most a voxel to spare at each end."""
    box = bounding_box(mask.array)
    return all(size - (span.stop - (span.start or 0)) <= 2 for size, span in zip(mask.array.shape, box, strict=True))
