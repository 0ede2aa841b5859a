"""Running a network over a whole preprocessed scan."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer, sliding_window_inference
from monai.utils import convert_to_tensor
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from .data.components import is_cut_off, shifted, widened
from .data.masks import bounding_box
from .data.plan import PATCH_MULTIPLE
from .losses.sides import Pairs, pool_sides
from .runtime.devices import autocast, channels_last, has_onednn, number_format

MOST_UNROLLED_VOXELS = 2**21
PROBES = 8  # the least number of whole slices; each meniscus spans about a third of a knee
MARGIN = 3  # cells of context; with fewer, masks begin to differ from those of whole slices
SURE = 10.0  # the background's lead beyond a window


class WholeScanInferer(Inferer):
    """One pass over the whole scan; as few overlapping windows as possible when it does not fit.

    Args:
        patch_size: of training. A smaller scan is padded to it, and no window is smaller.
        most_voxels: the most that one pass takes. It is halved whenever a GPU runs out of memory.
    """

    def __init__(
        self, patch_size: Sequence[int], most_voxels: int = 2**24, overlap: float = 0.25, precision: str = "auto"
    ) -> None:
        self.patch_size, self.most_voxels, self.overlap, self.precision = patch_size, most_voxels, overlap, precision

    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        padded, crop = pad_for_network(convert_to_tensor(inputs, track_meta=False), self.patch_size)
        forward = fast_forward(network, self.precision)
        if padded.is_cpu and not has_onednn():
            self.most_voxels = min(self.most_voxels, MOST_UNROLLED_VOXELS)
        while True:
            window = self._window(padded.shape[2:])
            try:
                if window == list(padded.shape[2:]):
                    return forward(padded)[crop]
                logits = sliding_window_inference(padded, window, 1, forward, self.overlap, "gaussian", device="cpu")
                assert isinstance(logits, Tensor)
                return logits[crop]
            except torch.OutOfMemoryError:
                if window == list(self.patch_size):
                    raise
                self.most_voxels = math.prod(window) // 2

    def _window(self, shape: Sequence[int]) -> list[int]:
        window = list(shape)
        while math.prod(window) > self.most_voxels and window != list(self.patch_size):
            longest = max(range(len(window)), key=lambda axis: window[axis] / self.patch_size[axis])
            window[longest] -= PATCH_MULTIPLE
        return [self._tightened(*sides) for sides in zip(window, shape, self.patch_size, strict=True)]

    def _tightened(self, side: int, size: int, least: int) -> int:
        """The smallest side with which as many windows still cover `size`."""
        further = math.ceil((size - side) / (side * (1 - self.overlap)))
        return max(least, _rounded_up(size / (1 + further * (1 - self.overlap))))


class SliceInferer(Inferer):
    """Runs a 2D network over whole slices along the first axis, in batches of about `most_pixels`.

    Args:
        context: the offsets of the slices that make up the channels. The end slices stand in for those beyond them.
        pairs: classes (lateral, medial) that compete with the others as one. They lie around one joint, which is a
            small part of a slice. If there are no others, a CPU finds it in a few slices, and crops the rest to it.
    """

    def __init__(
        self,
        patch_size: Sequence[int],
        context: Sequence[int] = (0,),
        pairs: Pairs = (),
        most_pixels: int = 2**20,
        precision: str = "auto",
    ) -> None:
        self.patch_size, self.context, self.pairs = patch_size, context, pairs
        self.most_pixels, self.precision = most_pixels, precision

    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        padded, crop = pad_for_network(convert_to_tensor(inputs, track_meta=False), self.patch_size)
        forward, slices = fast_forward(network, self.precision), torch.arange(padded.shape[2])
        if self.pairs and padded.is_cpu and len(slices) >= 2 * PROBES:
            return torch.stack([self._around_joint(scan, forward) for scan in padded])[crop]
        return torch.stack([self._logits(scan, slices, forward) for scan in padded])[crop]

    def _logits(self, scan: Tensor, slices: Tensor, forward: Callable[[Tensor], Tensor]) -> Tensor:
        stacks = (slices[:, None] + torch.tensor(self.context)).clamp(0, scan.shape[1] - 1).to(scan.device)
        batches = stacks.split(max(1, self.most_pixels // math.prod(scan.shape[2:])))
        inputs = (scan[:, batch].transpose(0, 1).flatten(1, 2) for batch in batches)
        return torch.cat([pool_sides(forward(each), self.pairs).transpose(0, 1) for each in inputs], 1)

    def _around_joint(self, scan: Tensor, forward: Callable[[Tensor], Tensor]) -> Tensor:
        slices, shape = torch.arange(scan.shape[1]), scan.shape[2:]
        step = len(slices) // PROBES
        probed = slices % step == step // 2
        first, rest = self._logits(scan, slices[probed], forward), slices[~probed]
        logits = first.new_zeros(len(first), *scan.shape[1:])
        logits[0] = SURE
        logits[:, probed] = first
        unpaired = len(first) > 1 + 2 * len(self.pairs)  # such a structure may lie anywhere
        window = rows, columns = self._window(_found(first) | unpaired)
        logits[:, rest, rows, columns] = cropped = self._logits(scan[..., rows, columns], rest, forward)
        cut = [
            each.any() and is_cut_off(shifted(bounding_box(each), window), window, shape) for each in _found(cropped)
        ]
        if len(again := rest[np.array(cut, bool)]):
            logits[:, again] = self._logits(scan, again, forward)
        return logits

    def _window(self, found: np.ndarray) -> tuple[slice, ...]:
        """Around what is found, or else all. It is made of the cells that the network pools whole slices into."""
        side = PATCH_MULTIPLE
        _, height, width = found.shape
        cells = found.reshape(-1, height // side, side, width // side, side).max((0, 2, 4))
        near = bounding_box(ndimage.binary_dilation(cells, iterations=MARGIN) if cells.any() else ~cells)
        window = widened(near, cells.shape, 0, [size // side for size in self.patch_size])
        return tuple(slice(span.start * side, span.stop * side) for span in window)


def _found(logits: Tensor) -> np.ndarray:
    return (logits[1:].amax(0) > logits[0]).numpy()


def pad_for_network(images: Tensor, least: Sequence[int]) -> tuple[Tensor, tuple]:
    """Pad the last axes evenly to sizes that the networks take. Also returns the index that undoes it."""
    padding: list[int] = []
    crop = []
    for size, smallest in zip(images.shape[-len(least) :], least, strict=True):
        extra = max(smallest, _rounded_up(size)) - size
        padding = [extra // 2, extra - extra // 2, *padding]
        crop.append(slice(extra // 2, extra // 2 + size))
    return functional.pad(images.float(), padding), (..., *crop)


def _rounded_up(size: float) -> int:
    return math.ceil(size / PATCH_MULTIPLE) * PATCH_MULTIPLE


def fast_forward(network: Callable[..., Tensor], precision: str) -> Callable[[Tensor], Tensor]:
    def forward(images: Tensor) -> Tensor:
        with autocast(images.device, number_format(precision, images.device)):
            return network(channels_last(images))

    return forward
