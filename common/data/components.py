"""Which of the connected components that a network finds is the structure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .masks import bounding_box, connected_components

SIZE_SLACK = 1.5  # times beyond the labels' range, since a few labels show little of it


class Component(NamedTuple):
    """
    Attributes:
        confidence: the mean lead of its voxels, in logits.
        plausibility: 1 for a size like the labels', and less in proportion beyond that.
        inside: which voxels of `box` are its own.
    """

    confidence: float
    plausibility: float
    box: tuple[slice, ...]
    inside: np.ndarray

    @property
    def score(self) -> float:
        return self.confidence * self.plausibility


def likeliest_components(lead: np.ndarray, sizes: Sequence[float] = (), count: int = 1) -> list[Component]:
    """The best `count` components of the voxels whose `lead` over the other classes is positive.

    The largest is often another organ that the network never saw, and of which it is less sure.

    Args:
        sizes: the least and greatest voxels of the structure in the labels. Without them, the largest sets the size.
    """
    around = bounding_box(lead > 0)
    if not (lead := lead[around]).size:
        return []
    numbers = connected_components(found := lead > 0)
    voxels = np.bincount(numbers[found])[1:]
    confidence = np.bincount(numbers[found], lead[found])[1:] / voxels
    least, most = sizes if len(sizes) and min(sizes) else (voxels.max(), voxels.max())
    plausibility = (SIZE_SLACK * np.minimum(voxels / least, most / voxels)).clip(max=1)
    boxes = ndimage.find_objects(numbers)
    return [
        Component(
            float(confidence[index]),
            float(plausibility[index]),
            shifted(boxes[index], around),
            numbers[boxes[index]] == index + 1,
        )
        for index in np.argsort(-confidence * plausibility, kind="stable")[:count]
    ]


def shifted(box: Sequence[slice], within: Sequence[slice]) -> tuple[slice, ...]:
    """A box of the part `within` an array, as a box of the whole."""
    return tuple(slice(part.start + own.start, part.start + own.stop) for own, part in zip(box, within, strict=True))


def is_cut_off(box: Sequence[slice], window: Sequence[slice], shape: Sequence[int]) -> bool:
    """Whether the box reaches an end of the window beyond which the scan goes on."""
    return any(
        0 < part.start == own.start or own.stop == part.stop < size
        for own, part, size in zip(box, window, shape, strict=True)
    )


def widened(box: Sequence[slice], shape: Sequence[int], margin: float, least: Sequence[int] = ()) -> tuple[slice, ...]:
    """With the share `margin` of its side more at each end, and no smaller than `least`, as far as `shape` has room."""
    starts, stops = np.array([(span.start, span.stop) for span in box]).T
    sides = np.minimum(np.maximum(np.ceil((stops - starts) * (1 + 2 * margin)), least or 0), shape).astype(int)
    corners = np.clip((starts + stops - sides) // 2, 0, shape - sides)
    return tuple(map(slice, corners.tolist(), (corners + sides).tolist()))
