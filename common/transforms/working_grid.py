import math
from collections.abc import Mapping, Sequence

import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from torch import Tensor
from torch.nn import functional

from ..data.grid import Volume, contiguous
from ..data.reading import MOST_VOXELS
from ..runtime.errors import InputError
from .loading import current_grid


class ToWorkingGridd(MapTransform):
    """Reorient scans to `axcodes` and resample them to `spacing`, keeping their field of view.

    Separable interpolation makes this much faster than `Spacingd`, and `ToClassesd` undoes it exactly.

    Args:
        keep_thick_slices: leave slices that are thicker than `spacing` as they are. For a network that sees one slice
            at a time, blends of two would only be harder.
    """

    def __init__(
        self,
        keys: KeysCollection,
        axcodes: str,
        spacing: list[float],
        slice_axis: int | str | None = None,
        keep_thick_slices: bool = False,
    ) -> None:
        super().__init__(keys)
        self.axcodes, self.spacing, self.slice_axis = axcodes, spacing, slice_axis
        self.keep_thick_slices = keep_thick_slices

    def __call__(self, data: Mapping) -> dict:
        result = dict(data)
        for key in self.key_iterator(result):
            image = data[key]
            grid = current_grid(image)
            orientation = grid.orientation_to(self.axcodes, self.slice_axis)
            reoriented = grid.reoriented(orientation)
            depth, *sides = reoriented.shape_at(self.spacing)
            working = reoriented.resized((min(depth, reoriented.shape[0]) if self.keep_thick_slices else depth, *sides))
            if math.prod(working.shape) > MOST_VOXELS:
                raise InputError(
                    f"{image.meta['filename_or_obj']} would be {working.shape} voxels at {self.spacing} mm; "
                    f"the limit is {MOST_VOXELS:,}. Its header gives {grid.spacing.round(3).tolist()} mm."
                )
            arrays = (Volume(each, grid.affine).reoriented(orientation).array for each in image.as_tensor().numpy())
            channels = [resize(torch.from_numpy(contiguous(each))[None], working.shape) for each in arrays]
            voxels = torch.cat(channels) if channels[1:] else channels[0]
            result[key] = MetaTensor(voxels, meta=image.meta | {"affine": torch.from_numpy(working.affine)})
        return result


def resize(volume: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Resample a channel-first volume linearly, keeping its field of view."""
    if volume.shape[1:] == shape:
        return volume
    return functional.interpolate(volume[None].float(), shape, mode="trilinear")[0]


class ResizedPart:
    """The part of what `resize` makes of a volume that depends on the voxels in `box`.

    Attributes:
        source: the index of the voxels that it is made from, which is what a call takes.
        target: its index in the resized volume.
    """

    def __init__(self, old: Sequence[int], new: Sequence[int], box: Sequence[slice]) -> None:
        self.source: tuple[slice, ...] = ()
        self.target: tuple[slice, ...] = ()
        self.places = []
        for before, after, span in zip(old, new, box, strict=True):
            places = ((torch.arange(after) + 0.5) * (before / after) - 0.5).clamp(0, before - 1)
            first, last = int((places <= span.start - 1).sum()), int((places < span.stop).sum())
            self.source += (slice(start := max(0, span.start - 1), span.stop + 1),)
            self.target += (slice(first, last),)
            self.places.append(places[first:last] - start)

    def __call__(self, voxels: Tensor) -> Tensor:
        for axis in (2, 1, 0):  # gathering is slowest along the last, so it comes while the voxels are few
            places = self.places[axis].to(voxels.device)
            ends = (voxels.index_select(axis, index.long()) for index in (places.floor(), places.ceil()))
            voxels = next(ends).lerp_(next(ends), places.frac().view(-1, *[1] * (2 - axis)))
        return voxels
