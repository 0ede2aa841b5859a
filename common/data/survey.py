"""What the labelled scans say about their structures."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..runtime.errors import InputError
from .cases import Case
from .grid import Volume, mask_onto
from .labels import MOST_STRUCTURES, values_in
from .reading import read_grid, read_mask

ONE_PIECE_SHARE = 0.95  # hand-drawn masks often have a few stray voxels


@dataclass(frozen=True)
class Structure:
    """One mask value in one scan. The corners of its box are in millimetres along the working axes."""

    low: np.ndarray
    high: np.ndarray
    one_piece: bool


def survey_mask(case: Case, axcodes: str, slice_axis: int | None) -> dict[int, Structure]:
    grid = read_grid(case["image"])
    mask = Volume(mask_onto(read_mask(case["label"]), grid, case["label"]), grid.affine)
    mask = mask.turned(grid.turn_to(axcodes, slice_axis))
    values = values_in(mask.array)
    if len(values) > MOST_STRUCTURES:
        raise InputError(f"{case['label']} has {len(values)} different values. Are image and label swapped?")
    boxes, spacing = ndimage.find_objects(mask.array), mask.grid.spacing
    structures = {}
    for value in values:
        box = boxes[value - 1]
        sizes = np.bincount(connected_pieces(mask.array[box] == value).ravel())[1:]
        low, high = np.array([(span.start, span.stop) for span in box]).T * spacing
        structures[value] = Structure(low, high, sizes.max() >= ONE_PIECE_SHARE * sizes.sum())
    return structures


def connected_pieces(mask: np.ndarray) -> np.ndarray:
    """Number the pieces of a mask; voxels that share a corner are connected."""
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]
