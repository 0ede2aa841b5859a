from collections.abc import Sequence

from torch import Tensor

from .batch import IntensityTransform, random_box


class Cutout(IntensityTransform):
    """Zero one box a sample. `size` gives its sides in voxels; it spans any axes that are left out."""

    def __init__(self, size: Sequence[int] = (50, 50)) -> None:
        super().__init__()
        self.size = tuple(size)

    def alter(self, image: Tensor) -> Tensor:
        shape = image.shape[2:]
        sides = [min(side, size) for side, size in zip(self.size, shape, strict=False)] + list(shape[len(self.size) :])
        return image.masked_fill(random_box(image, sides), 0)
