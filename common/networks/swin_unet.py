import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.nets.swin_unetr import SwinTransformerBlock, compute_mask, get_window_size
from torch import Tensor, nn
from torch.nn import functional

from .encoder_decoder import EncoderDecoder
from .unet import BACKGROUND_LEAD

TOKEN = 4  # pixels a side
WINDOW = (6, 6)  # tokens; it divides every level of the usual patches, of 96 and 192 pixels
HEAD_WIDTH = 16


class SwinUNet(EncoderDecoder):
    """A small Swin-Unet (Cao et al., 2021): a 2D U-Net of MONAI's Swin transformer blocks, for one `patch_size`.

    Each convolution here only merges, splits or projects tokens, so attention alone passes anything between neighbours.
    MONAI's `SwinUNETR` has a convolutional decoder, and needs einops.
    """

    def __init__(
        self, in_channels: int, out_channels: int, patch_size: Sequence[int], widths: Sequence[int] = (64, 128, 256)
    ) -> None:
        super().__init__()
        shapes = [[side // (TOKEN << level) for side in patch_size] for level in range(len(widths))]
        embedding = nn.Conv2d(in_channels, widths[0], TOKEN, TOKEN)
        self.encoder = nn.ModuleList([nn.Sequential(embedding, _Level(widths[0], shapes[0]))])
        self.decoder = nn.ModuleList()
        for level, (fine, coarse) in enumerate(pairwise(widths)):
            self.encoder.append(nn.Sequential(nn.Conv2d(fine, coarse, 2, 2), _Level(coarse, shapes[level + 1])))
            self.decoder.insert(0, _Up(coarse, fine, shapes[level]))
        self.dropout, self.head = nn.Identity(), nn.Conv2d(widths[0], out_channels * TOKEN**2, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[: TOKEN**2], BACKGROUND_LEAD)

    def forward(self, image: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.encode_and_decode(image)[0], TOKEN)


class _Level(nn.Module):
    """Attention within windows, and then within windows that are shifted by half."""

    mask: Tensor

    def __init__(self, width: int, shape: Sequence[int]) -> None:
        super().__init__()
        heads, half = math.gcd(width, max(1, width // HEAD_WIDTH)), [side // 2 for side in WINDOW]
        self.blocks = nn.ModuleList(SwinTransformerBlock(width, heads, WINDOW, shift) for shift in ([0, 0], half))
        self.norm = nn.LayerNorm(width)
        window, shift = get_window_size(shape, WINDOW, half)
        padded = [size + -size % side for size, side in zip(shape, window, strict=True)]
        self.register_buffer("mask", compute_mask(padded, window, shift, "cpu"), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.movedim(1, -1)
        for block in self.blocks:
            tokens = block(tokens, self.mask)
        return self.norm(tokens).movedim(-1, 1)


class _Up(nn.Module):
    def __init__(self, coarse: int, fine: int, shape: Sequence[int]) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(coarse, fine, 2, 2)
        self.level = nn.Sequential(nn.Conv2d(2 * fine, fine, 1), _Level(fine, shape))

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.level(torch.cat([skip, self.up(features)], 1))
