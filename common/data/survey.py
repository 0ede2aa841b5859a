"""What masks say about their structures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .cases import Case
from .grid import Volume
from .masks import bounding_box, connected_pieces
from .reading import read_grid, read_label

ONE_PIECE_SHARE = 0.95  # hand-drawn masks often have a few stray voxels


@dataclass(frozen=True)
class Structure:
    """One mask value in one scan. The corners of its box are in millimetres along the mask's axes."""

    low: np.ndarray
    high: np.ndarray
    volume_ml: float
    largest_piece: float  # its share of the volume

    @property
    def one_piece(self) -> bool:
        return self.largest_piece >= ONE_PIECE_SHARE


def survey_mask(case: Case, labels: Mapping[str, int], axcodes: str, slice_axis: int | None) -> dict[int, Structure]:
    """A case's label, along the working axes."""
    grid = read_grid(case)
    return survey_structures(read_label(case, labels, grid.turned(grid.turn_to(axcodes, slice_axis))), labels)


def survey_structures(mask: Volume, labels: Mapping[str, int]) -> dict[int, Structure]:
    """Those of `labels` that the mask holds, by value."""
    around = bounding_box(mask.array)
    inside, grid = mask.array[around], mask.grid
    if not inside.size:
        return {}
    boxes, corner = ndimage.find_objects(inside, max(labels.values())), [span.start for span in around]
    structures = {}
    for value in labels.values():
        if box := boxes[value - 1]:
            own = inside[box] == value
            sizes = np.bincount(connected_pieces(own)[own])
            low, high = (np.array([(span.start, span.stop) for span in box]).T + corner) * grid.spacing
            voxels = int(sizes.sum())
            structures[value] = Structure(low, high, voxels * grid.voxel_volume / 1000, int(sizes.max()) / voxels)
    return structures
