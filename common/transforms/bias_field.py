from torch import Tensor

from ..sampling.draws import smooth_field
from .batch import IntensityTransform, darkest


class BiasField(IntensityTransform):
    """Multiply the signal above each sample's darkest value by a smooth field within exp(+-`spread`)."""

    def __init__(self, spread: float = 0.25, knots: int = 3) -> None:
        super().__init__()
        self.spread, self.knots = spread, knots

    def alter(self, image: Tensor) -> Tensor:
        low = darkest(image)
        field = smooth_field(len(image), 1, image.shape[2:], self.knots, image.device)
        return low + (image - low) * (self.spread * field).exp()
