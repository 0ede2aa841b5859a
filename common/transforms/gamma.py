from torch import Tensor

from ..sampling.draws import per_sample
from .batch import IntensityTransform, darkest


class Gamma(IntensityTransform):
    """Raise each sample, scaled to the range 0 to 1, to a power within exp(+-`spread`), and scale it back."""

    def __init__(self, spread: float = 0.4) -> None:
        super().__init__()
        self.spread = spread

    def alter(self, image: Tensor) -> Tensor:
        low = darkest(image)
        span = -darkest(-image) - low + 1e-6
        power = per_sample(image, -self.spread, self.spread).exp()
        return low + span * (((image - low) / span + 1e-9).log() * power).exp()
