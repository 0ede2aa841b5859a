"""What the labelled scans say about their structures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .cases import Case
from .labels import values_in
from .masks import connected_pieces
from .reading import read_grid, read_label

ONE_PIECE_SHARE = 0.95  # hand-drawn masks often have a few stray voxels


@dataclass(frozen=True)
class Structure:
    """One mask value in one scan. The corners of its box are in millimetres along the working axes."""

    low: np.ndarray
    high: np.ndarray
    one_piece: bool
    volume_ml: float


def survey_mask(case: Case, labels: Mapping[str, int], axcodes: str, slice_axis: int | None) -> dict[int, Structure]:
    grid = read_grid(case)
    mask = read_label(case, labels, grid.turned(grid.turn_to(axcodes, slice_axis)))
    values = values_in(mask.array) & set(labels.values())
    boxes, spacing = ndimage.find_objects(mask.array, max(labels.values())), mask.grid.spacing
    structures = {}
    for value in values:
        box = boxes[value - 1]
        sizes = np.bincount(connected_pieces(mask.array[box] == value).ravel())[1:]
        low, high = np.array([(span.start, span.stop) for span in box]).T * spacing
        volume_ml = int(sizes.sum()) * mask.grid.voxel_volume / 1000
        structures[value] = Structure(low, high, sizes.max() >= ONE_PIECE_SHARE * sizes.sum(), volume_ml)
    return structures
