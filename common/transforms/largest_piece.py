from collections.abc import Sequence

import numpy as np
from monai.config import KeysCollection
from scipy import ndimage

from ..data.masks import connected_pieces
from .class_map import ClassMapTransform


class KeepLargestPieced(ClassMapTransform):
    """Keep only the largest connected piece of each of `classes`.

    It looks inside each class's bounding box alone, and needs no scikit-image, unlike MONAI's transform.
    """

    def __init__(self, keys: KeysCollection, classes: Sequence[int]) -> None:
        super().__init__(keys)
        self.classes = classes

    def clean(self, classes: np.ndarray, spacing: np.ndarray) -> None:
        for index, box in enumerate(ndimage.find_objects(classes) if self.classes else [], 1):
            if box and index in self.classes:
                pieces = connected_pieces(classes[box] == index)
                if pieces.max() > 1:
                    largest = np.bincount(pieces[pieces > 0]).argmax()
                    classes[box][(pieces > 0) & (pieces != largest)] = 0
