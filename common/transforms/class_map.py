from collections.abc import Mapping

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform

from ..data.grid import Grid
from ..data.masks import bounding_box
from .loading import current_grid


class ClassMapTransform(MapTransform):
    """A dictionary transform that cleans channel-first `MetaTensor`s of class indices."""

    def __call__(self, data: Mapping) -> dict:
        result = dict(data)
        for key in self.key_iterator(result):
            classes = data[key].as_tensor()[0].numpy().copy()
            if (occupied := classes[(box := bounding_box(classes))]).size:
                self.clean(occupied, current_grid(data[key]).cropped(box), result)
            result[key] = MetaTensor(torch.from_numpy(classes)[None], meta=data[key].meta)
        return result

    def clean(self, classes: np.ndarray, grid: Grid, data: dict) -> None:
        """Change `classes`, which is cut down to the box around its structures, in place. It may add to `data`."""
        raise NotImplementedError
