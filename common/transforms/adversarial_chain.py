import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..sampling.draws import per_sample, uniform
from ..sampling.geometry import centred_positions
from .batch import darkest

BIAS_KNOTS, WARP_KNOTS = 4, 12
SQUARINGS = 5


class Perturbation(NamedTuple):
    """Each slice's parameters. `noise` and `warp` have length 1, and `bias` and `affine` lie between -1 and 1."""

    noise: Tensor
    bias: Tensor
    warp: Tensor
    affine: Tensor

    @classmethod
    def draw(cls, image: Tensor) -> "Perturbation":
        shapes = (1, BIAS_KNOTS, BIAS_KNOTS), (2, WARP_KNOTS, WARP_KNOTS), (5, 1, 1)
        bias, warp, affine = (uniform(-1, 1, (len(image), *shape), image.device) for shape in shapes)
        return cls(_unit(torch.randn_like(image)), bias, _unit(warp), affine)

    def ascended(self, gradient: Sequence[Tensor]) -> "Perturbation":
        """After one step of projected gradient ascent, as long as each parameter's own limit."""
        noise, bias, warp, affine = (part.nan_to_num(0, 0, 0) for part in gradient)
        return Perturbation(
            _unit(self.noise + _unit(noise)),
            (self.bias + bias.sign()).clamp(-1, 1),
            _unit(self.warp + _unit(warp)),
            (self.affine + affine.sign()).clamp(-1, 1),
        )


def draw_links(image: Tensor) -> Tensor:
    """Which of the four transforms (B, 4, 1, 1) act on each slice: from one to all, each number as likely."""
    rank = uniform(0, 1, (len(image), 4, 1, 1), image.device).argsort(1)
    return rank <= per_sample(image, 0, 4)


class AdversarialChain(nn.Module):
    """AdvChain's noise, bias field, diffeomorphic warp and affine of slices, differentiable in their parameters.

    It returns the perturbed slices, and two grids for `resample`: from the slices to those, and back.

    Args:
        noise: its root mean square, as a share of the slice's range.
        bias: the greatest gain.
        warp: the length of the velocity field's knots, taken as one vector, in halves of the patch's side.
        rotate: in degrees.
        scale: of each axis.
        shift: in halves of the patch's side.
    """

    def __init__(
        self,
        noise: float = 0.005,
        bias: float = 0.3,
        warp: float = 1.5,
        rotate: float = 30,
        scale: float = 0.2,
        shift: float = 0.1,
    ) -> None:
        super().__init__()
        self.noise, self.bias, self.warp = noise, bias, warp
        self.rotate, self.scale, self.shift = rotate, scale, shift

    def forward(self, image: Tensor, perturbation: Perturbation, links: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        noise, bias, warp, affine = (part * on for part, on in zip(perturbation, links.split(1, 1), strict=True))
        low = darkest(image)
        span = (image - low).amax((1, 2, 3), keepdim=True)
        noisy = image + self.noise * span * math.sqrt(image[0].numel()) * noise
        field = functional.interpolate(bias, image.shape[2:], mode="bilinear", align_corners=True)
        biased = low + (noisy - low) * (math.log1p(self.bias) * field).exp()

        grid = _identity(image)
        onward, backward = _flow(self.warp * torch.cat([warp, -warp]), image.shape[2:]).chunk(2)
        there = _displaced(self._affine(grid, affine), onward)
        back = self._affine(_displaced(grid, backward), affine, inverse=True)
        return resample(biased, there, "zeros"), there, back

    def _affine(self, grid: Tensor, parameters: Tensor, inverse: bool = False) -> Tensor:
        angle, scale, shift = parameters.split([1, 2, 2], 1)
        angle, scale, shift = math.radians(self.rotate) * angle, 1 + self.scale * scale, self.shift * shift
        return _turned(grid - shift, -angle) / scale if inverse else _turned(grid * scale, angle) + shift


def resample(maps: Tensor, grid: Tensor, beyond: str = "border") -> Tensor:
    """Read maps (B, C, H, W) at a grid (B, 2, H, W) of x and y, which run from -1 to 1 over the patch."""
    return functional.grid_sample(maps.to(grid.dtype), grid.movedim(1, -1), padding_mode=beyond, align_corners=False)


def _identity(maps: Tensor) -> Tensor:
    (height, width), (rows, columns) = maps.shape[2:], centred_positions(maps.shape[2:], maps.device)
    return torch.stack(torch.broadcast_tensors(2 * columns / width, 2 * rows / height)).expand(len(maps), -1, -1, -1)


def _turned(grid: Tensor, angle: Tensor) -> Tensor:
    """Rigidly, also in an oblong patch."""
    (x, y), aspect = grid.split(1, 1), grid.shape[2] / grid.shape[3]
    return torch.cat([angle.cos() * x - angle.sin() * y * aspect, angle.sin() * x / aspect + angle.cos() * y], 1)


def _displaced(grid: Tensor, displacement: Tensor) -> Tensor:
    return grid + resample(displacement, grid)


def _flow(knots: Tensor, shape: Sequence[int]) -> Tensor:
    """The displacement along a smoothed velocity field, by scaling and squaring at a quarter of the resolution."""
    velocity = functional.avg_pool2d(functional.avg_pool2d(knots, 3, 1, 1), 3, 1, 1)
    displacement = functional.interpolate(velocity, [side // 4 for side in shape], mode="bilinear") / 2**SQUARINGS
    grid = _identity(displacement)
    for _ in range(SQUARINGS):
        displacement = displacement + resample(displacement, grid + displacement)
    return displacement


def _unit(tensor: Tensor) -> Tensor:
    return functional.normalize(tensor, dim=(1, 2, 3))  # type: ignore[arg-type]
