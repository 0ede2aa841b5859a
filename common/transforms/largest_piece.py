from collections.abc import Mapping, Sequence

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from scipy import ndimage

from ..data.survey import connected_pieces


class KeepLargestPieced(MapTransform):
    """Keep only the largest connected piece of each of `classes`, in channel-first class maps.

    It looks inside each class's bounding box alone, and needs no scikit-image, unlike MONAI's transform.
    """

    def __init__(self, keys: KeysCollection, classes: Sequence[int]) -> None:
        super().__init__(keys)
        self.classes = classes

    def __call__(self, data: Mapping) -> dict:
        result = dict(data)
        for key in self.key_iterator(result):
            mask = data[key][0].numpy().copy()
            for index, box in enumerate(ndimage.find_objects(mask), 1):
                if box and index in self.classes:
                    pieces = connected_pieces(mask[box] == index)
                    largest = np.bincount(pieces[pieces > 0]).argmax()
                    mask[box][(pieces > 0) & (pieces != largest)] = 0
            result[key] = torch.from_numpy(mask)[None]
        return result
