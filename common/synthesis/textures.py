"""The grain of tissues: speckle, mottle, streaks and the lines between lobules."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from ..sampling.draws import axis_positions
from .tissues import STRUCTURES, Tissue

COUNT, SIDE = 48, 256
USUAL_STRENGTH = 0.2  # the most, as the standard deviation of the signal's logarithm
STRENGTHS = {
    **dict.fromkeys((Tissue.OUTER_FAT, Tissue.DEEP_FAT, Tissue.FAT_PAD, Tissue.JUNCTION, Tissue.LIGAMENT), 0.45),
    **dict.fromkeys((Tissue.CAPSULE, Tissue.RECESS, Tissue.BLOB, Tissue.OTHER_BLOB), 0.35),
    **dict.fromkeys((*STRUCTURES["meniscus", "lateral"], *STRUCTURES["meniscus", "medial"]), 0.3),
}


class Textures(nn.Module):
    """From tissues (B, H, W) to a factor on each pixel's signal. Each tissue of each patch has a grain of its own."""

    bank: Tensor
    strengths: Tensor

    def __init__(self) -> None:
        super().__init__()
        rng = np.random.default_rng(0)
        self.register_buffer("bank", torch.tensor(np.array([_texture(rng) for _ in range(COUNT)]), dtype=torch.float32))
        self.register_buffer("strengths", torch.tensor([STRENGTHS.get(tissue, USUAL_STRENGTH) for tissue in Tissue]))

    def forward(self, tissues: Tensor) -> Tensor:
        count, device = len(tissues), tissues.device
        rows, columns = (axis.long() for axis in axis_positions(tissues.shape[1:], device))
        down, back = torch.randint(SIDE, (2, count, 1, 1), device=device)
        pixel = ((rows + down) % SIDE * SIDE + (columns + back) % SIDE).flatten(1)
        kind = torch.randint(COUNT, (count, len(Tissue)), device=device) * SIDE**2
        strength = self.strengths * torch.rand(count, len(Tissue), device=device)
        grain = self.bank.take(kind.gather(1, tissues.flatten(1)) + pixel)
        return (strength.gather(1, tissues.flatten(1)) * grain).exp().view(tissues.shape)


def _texture(rng: np.random.Generator) -> np.ndarray:
    """A field of unit variance that tiles."""
    rows, columns = fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE)
    turn, size, stretch = rng.normal(0, 0.8), np.exp(rng.uniform(0.3, 2.8)), np.exp(2 * rng.random() ** 2)
    along, across = rows * np.cos(turn) + columns * np.sin(turn), columns * np.cos(turn) - rows * np.sin(turn)
    spectrum = (1 + size**2 * ((stretch * along) ** 2 + across**2) * 4) ** -rng.uniform(1, 3)
    field = fft.irfft2(spectrum * fft.rfft2(rng.standard_normal((SIDE, SIDE))))
    field = (field - field.mean()) / field.std()
    kind = rng.choice(["smooth", "lines", "spots"])
    if kind != "smooth":
        field = rng.choice([-1, 1]) * (np.exp(-((3 * field) ** 2)) if kind == "lines" else (field - 1).clip(0))
    return ((field - field.mean()) / field.std()).clip(-3.5, 3.5)
