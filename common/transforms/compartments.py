from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from monai.config import KeysCollection
from scipy import ndimage

from ..data.masks import bounding_box, connected_pieces
from .class_map import ClassMapTransform

LEAST_SEPARATION_MM = 25  # the compartments' centres lie about 45 mm apart, the halves of one about 15
MOST_STRAY_MM = 20  # the fragments of a torn meniscus lie closer than this to its main piece
ONE_SIDED_SHARE = 0.8
LENGTH_WEIGHT = 4  # the usual difference in length, a fifth, counts as much as a lead of 0.8 in the votes
DECISIVE_LEAD = 0.9  # no length outweighs this, for a medial meniscus may have been cut short


class KeepCompartmentsd(ClassMapTransform):
    """Keep each knee structure in its own compartment, in class maps with sagittal slices first and the AP axis last.

    One slice hardly shows whether it is lateral or medial, but the whole scan does. The compartments are found as two
    clusters along the slice axis. The voxels' classes vote on which is lateral, so either knee works. Unless
    the vote is decisive, being shorter from front to back counts too. Pieces far from the rest of their structure are
    dropped. A scan that shows one compartment keeps the network's sides.

    Args:
        pairs: the class indices (lateral, medial) of each structure that has both.
    """

    def __init__(self, keys: KeysCollection, pairs: Sequence[Sequence[int]]) -> None:
        super().__init__(keys)
        self.pairs = pairs

    def clean(self, classes: np.ndarray, spacing: np.ndarray) -> None:
        if not self.pairs:
            return
        voxels = _where(_any_of(classes, np.ravel(self.pairs)))
        if (divide := _divide(np.bincount(voxels[0], minlength=len(classes)), spacing[0])) is not None:
            called, first = classes[voxels], voxels[0] < divide
            votes, length = np.subtract(*(self._describe(called[side], voxels[2][side]) for side in (first, ~first)))
            lateral_first = votes >= np.clip(LENGTH_WEIGHT * length, -DECISIVE_LEAD, DECISIVE_LEAD)
            for pair in self.pairs:
                _assign_sides(classes, divide, *(pair if lateral_first else pair[::-1]))
        for index in np.ravel(self.pairs).tolist():
            _drop_strays(classes, index, spacing)

    def _describe(self, called: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The share of a compartment's voxels that are called lateral, and the logarithm of its AP length."""
        votes = _any_of(called, [lateral for lateral, _ in self.pairs]).mean()
        length = np.ptp(np.percentile(columns, (2, 98))) + 1
        return np.array([votes, np.log(length)])


def _any_of(classes: np.ndarray, indices: Iterable[int]) -> np.ndarray:
    """As `np.isin`, which is ten times as slow for a few values."""
    return reduce(np.logical_or, (classes == int(index) for index in indices))


def _where(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `np.nonzero`, which is fast only along one axis."""
    return np.unravel_index(np.flatnonzero(mask), mask.shape)


def _divide(voxels: np.ndarray, spacing: float) -> int | None:
    """The first slice of the second cluster by Otsu's rule, if the clusters are far enough apart."""
    moments = voxels * np.arange(len(voxels), dtype=float)
    before, moment_before = voxels.cumsum()[:-1], moments.cumsum()[:-1]
    after = voxels.sum() - before
    apart = (moments.sum() - moment_before) / after.clip(1) - moment_before / before.clip(1)
    separation = apart**2 * before * after
    if not separation.any():
        return None
    best = np.flatnonzero(separation == separation.max())  # several, where there is a gap
    return int(best.mean()) + 1 if apart[best[0]] * spacing >= LEAST_SEPARATION_MM else None


def _assign_sides(classes: np.ndarray, divide: int, first: int, second: int) -> None:
    tissue = _any_of(classes, (first, second))
    box, voxels = bounding_box(tissue), _where(tissue)
    if not voxels[0].size:
        return
    piece, in_first = connected_pieces(tissue[box])[tissue[box]], voxels[0] < divide
    share = (np.bincount(piece, in_first) / np.bincount(piece).clip(1))[piece]
    # A horn may reach across the middle, so pieces move whole, unless they join the two sides.
    in_first = np.where(np.maximum(share, 1 - share) >= ONE_SIDED_SHARE, share > 0.5, in_first)
    classes[voxels] = np.where(in_first, first, second)


def _drop_strays(classes: np.ndarray, index: int, spacing: np.ndarray) -> None:
    classes = classes[bounding_box(classes == index)]
    if not classes.size:
        return
    pieces = connected_pieces(classes == index)
    corners = np.array([[(span.start, span.stop) for span in box] for box in ndimage.find_objects(pieces)])
    if len(corners) > 1:
        main = corners[np.bincount(pieces[pieces > 0]).argmax() - 1]
        gaps = np.maximum(corners[..., 0] - main[:, 1], main[:, 0] - corners[..., 1]).clip(0) * spacing
        if (strays := np.linalg.norm(gaps, axis=1) > MOST_STRAY_MM).any():
            classes[np.append(False, strays)[pieces]] = 0
