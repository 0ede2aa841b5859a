import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .draws import axis_positions, smooth_field, uniform


class RandomAffine(nn.Module):
    """Move the positions at which a patch reads its scan, by one random transform a sample.

    Args:
        rotate: the greatest turn about each axis, in degrees. One angle for 2D patches.
        scale: the whole patch is scaled within exp(+-scale).
        stretch: each axis is scaled further within exp(+-stretch).
        flip: the axes that are mirrored half the time.
        elastic: the greatest smooth displacement, as a share of the patch's side.
    """

    def __init__(
        self,
        rotate: Sequence[float] = (),
        scale: float = 0.0,
        stretch: float = 0.0,
        flip: Sequence[int] = (),
        elastic: float = 0.0,
    ) -> None:
        super().__init__()
        self.rotate, self.scale, self.stretch = tuple(rotate), scale, stretch
        self.flip, self.elastic = tuple(flip), elastic

    def forward(self, count: int, positions: Sequence[Tensor]) -> list[Tensor]:
        """From positions about the patch's centre, one tensor an axis, to `count` moved copies: (count, ...) each."""
        dims, device = len(positions), positions[0].device

        def draw(spread: float) -> Tensor:
            return uniform(-spread, spread, (count,) + (1,) * dims, device)

        zoom = draw(self.scale)
        moved = [position * (zoom + draw(self.stretch)).exp() for position in positions]
        for axis in self.flip:
            moved[axis] = torch.where(draw(1) < 0, -moved[axis], moved[axis])
        planes = [(0, 1)] if dims == 2 else [(1, 2), (0, 2), (0, 1)]
        for (first, second), degrees in zip(planes, self.rotate, strict=False):
            if degrees:
                angle, a, b = draw(math.radians(degrees)), moved[first], moved[second]
                moved[first], moved[second] = angle.cos() * a - angle.sin() * b, angle.sin() * a + angle.cos() * b
        if self.elastic:
            field = self.elastic * smooth_field(count, dims, [len(position) for position in positions], 6, device)
            moved = [moved[axis] + field[:, axis] * 2 * positions[axis][-1] for axis in range(dims)]
        return moved


def centred_positions(shape: Sequence[int], device: torch.device) -> list[Tensor]:
    return [position - (size - 1) / 2 for position, size in zip(axis_positions(shape, device), shape, strict=True)]
