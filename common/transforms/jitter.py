from torch import Tensor

from ..sampling.draws import per_sample
from .batch import IntensityTransform


class Jitter(IntensityTransform):
    """Multiply each sample by 1 +- `gain` and add +- `shift`."""

    def __init__(self, gain: float = 0.3, shift: float = 0.3) -> None:
        super().__init__()
        self.gain, self.shift = gain, shift

    def alter(self, image: Tensor) -> Tensor:
        return image * per_sample(image, 1 - self.gain, 1 + self.gain) + per_sample(image, -self.shift, self.shift)
