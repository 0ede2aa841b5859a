"""From logits on the working grid to a mask on the scan's own."""

from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from monai.utils import convert_to_tensor
from torch import Tensor

from ..data.grid import Volume
from ..data.labels import to_values
from ..data.masks import bounding_box
from .loading import reoriented_scan_grid, scan_grid
from .working_grid import ResizedPart


class ToClassesd(MapTransform):
    """Resample logits to the scan's resolution and take the likeliest class. The axes stay in working order."""

    def __init__(self, keys: KeysCollection, image_key: str = "image") -> None:
        super().__init__(keys)
        self.image_key = image_key

    def __call__(self, data: Mapping) -> dict:
        result, grid = dict(data), reoriented_scan_grid(data[self.image_key])
        for key in self.key_iterator(result):
            classes = likeliest_class(convert_to_tensor(data[key], track_meta=False), grid.shape)
            result[key] = MetaTensor(classes[None].cpu(), affine=torch.from_numpy(grid.affine))
        return result


class ToScanGridd(MapTransform):
    """Reorient class indices back to the scan's own axis order, with the values that `labels` gives them."""

    def __init__(self, keys: KeysCollection, labels: Mapping[str, int], image_key: str = "image") -> None:
        super().__init__(keys)
        self.labels, self.image_key = labels, image_key

    def __call__(self, data: Mapping) -> dict:
        result, image = dict(data), data[self.image_key]
        reoriented, original = reoriented_scan_grid(image), scan_grid(image)
        for key in self.key_iterator(result):
            classes = (
                Volume(data[key].as_tensor()[0].numpy(), reoriented.affine)
                .reoriented(reoriented.orientation_onto(original))
                .array
            )
            box = bounding_box(classes)
            values = to_values(classes[box], self.labels)
            mask = np.zeros(classes.shape, values.dtype, order="F")  # as files hold it
            mask[box] = values
            meta = image.meta | {"affine": torch.from_numpy(original.affine)}
            result[key] = MetaTensor(torch.from_numpy(mask)[None], meta=meta)
        return result


def likeliest_class(logits: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The argmax at another resolution. Only the box in which a structure leads the background is resampled."""
    background, *others = logits
    if background.shape == shape:
        return _argmax(background, others)
    classes = torch.zeros(shape, dtype=torch.uint8, device=logits.device)
    found = bounding_box((reduce(torch.maximum, others) > background).cpu().numpy())
    if found[0].stop:
        part = ResizedPart(background.shape, shape, found)
        leads = (part(channel[part.source].float() - background[part.source]) for channel in others)
        classes[part.target] = _argmax(torch.zeros_like(classes[part.target], dtype=torch.float32), leads)
    return classes


def _argmax(best: Tensor, others: Iterable[Tensor]) -> Tensor:
    """Going class by class bounds memory, and beats `argmax` on a CPU."""
    classes = torch.zeros_like(best, dtype=torch.uint8)
    for index, channel in enumerate(others, 1):
        classes = torch.maximum(classes, (channel > best).view(torch.uint8).mul_(index))
        best = torch.maximum(best, channel)
    return classes
