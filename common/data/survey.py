"""What the labelled scans say about their structures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .cases import Case
from .labels import UNKNOWN
from .masks import bounding_box, connected_components
from .partial import filled_in, read_classes
from .reading import read_grid
from .remembered import recalled

ONE_PIECE_SHARE = 0.95  # hand-drawn masks often have a few stray voxels
ONE_PIECE_SHARE_OF_SLICES = 0.9  # on average, since a slice may miss the link between two parts
BEYOND_SLICES = 1.2  # a few slices span about five sixths of what they cut, along each axis
FLAT = 0.25  # of the middle side of a box


@dataclass(frozen=True)
class Survey:
    """One label.

    Attributes:
        extent: of the box around all its structures, in millimetres along the working axes. A guess unless `whole`.
        volumes_ml: of what is drawn of each structure that it holds, by name.
        in_one_piece: the share of each that lies in its largest piece.
        joined: the same share for all of them together; 0 for a single structure.
    """

    whole: bool
    extent: list[float]
    volumes_ml: dict[str, float]
    in_one_piece: dict[str, float]
    joined: float


def survey_mask(case: Case, labels: Mapping[str, int], axcodes: str, slice_axis: int | str | None) -> Survey:
    return Survey(**recalled(_survey, case, labels, axcodes, slice_axis))


def _survey(case: Case, labels: Mapping[str, int], axcodes: str, slice_axis: int | str | None) -> Survey:
    grid = read_grid(case)
    grid = grid.reoriented(grid.orientation_to(axcodes, slice_axis))
    classes = read_classes(case, labels, grid)
    whole = bool(classes.max() != UNKNOWN)
    classes = classes[bounding_box(classes.view(np.int8) > 0)]
    extent, guess = np.multiply(classes.shape, grid.spacing), classes
    if not whole and classes.size:
        extent = BEYOND_SLICES * np.where(extent < FLAT * np.median(extent), np.median(extent), extent)
        guess = filled_in(classes, grid.spacing)
    volumes, shares = {}, {}
    for index, name in enumerate(labels, 1):
        if (drawn := classes == index).any():
            volumes[name] = int(drawn.sum()) * grid.voxel_volume / 1000
            shares[name] = float(_in_largest_piece(guess == index, drawn).mean())
    joined = _joined_share(guess, classes.view(np.int8)) if len(shares) > 1 else 0
    return Survey(whole, extent.tolist(), volumes, shares, joined)


def is_one_piece(shares: Sequence[tuple[Survey, float]]) -> bool:
    """From the share in the largest piece, as each survey found it."""
    of_slices = [share for survey, share in shares if not survey.whole]
    if of_slices and np.mean(of_slices) < ONE_PIECE_SHARE_OF_SLICES:
        return False
    return all(share >= ONE_PIECE_SHARE for survey, share in shares if survey.whole)


def _joined_share(guess: np.ndarray, classes: np.ndarray) -> float:
    """Of all that is drawn, in its largest piece; or 0 if a structure, however small, lies mostly apart from it."""
    drawn = classes > 0
    inside, structures = _in_largest_piece(guess > 0, drawn), classes[drawn]
    return float(inside.mean()) if (2 * np.bincount(structures, inside) >= np.bincount(structures)).all() else 0


def _in_largest_piece(mask: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """For each drawn voxel, whether it lies in the piece of `mask` that holds most of them."""
    box = bounding_box(mask)
    pieces = connected_components(mask[box])[drawn[box]]
    return pieces == np.bincount(pieces).argmax()
