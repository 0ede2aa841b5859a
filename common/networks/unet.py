from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.nets.basic_unet import TwoConv
from torch import Tensor, nn

from .encoder_decoder import EncoderDecoder

SLOPE = 0.01
BACKGROUND_LEAD = 3.0  # structures are rare; a network that starts by knowing so finds them sooner


class UNet(EncoderDecoder):
    """A 2D U-Net with batch norm and leaky ReLU that can also return its last decoder features.

    Neighbouring slices enter as `in_channels`. Sizes must be multiples of 16. It is built from the blocks of MONAI's
    `BasicUNet`, whose own decoder does not compile as one graph.

    Args:
        folded: fold each 2x2 block of pixels into channels in place of the full-resolution level, which is the
            costliest, and unfold four logits a class at the end. The features then have half the resolution.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 5,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        dropout: float = 0.0,
        folded: bool = False,
    ) -> None:
        super().__init__()
        self.block = 2 if folded else 1
        if folded:
            widths, in_channels, out_channels = widths[1:], 4 * in_channels, 4 * out_channels
        self.fold = nn.PixelUnshuffle(2) if folded else nn.Identity()
        self.unfold = nn.PixelShuffle(2) if folded else nn.Identity()
        self.encoder = nn.ModuleList([_level(in_channels, widths[0])])
        self.decoder = nn.ModuleList()
        for fine, coarse in pairwise(widths):
            self.encoder.append(nn.Sequential(nn.MaxPool2d(2), _level(fine, coarse)))
            self.decoder.insert(0, _Up(coarse, fine))
        self.dropout = nn.Dropout2d(dropout)
        self.head = nn.Conv2d(widths[0], out_channels, 1)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module is not self.head:
                nn.init.kaiming_normal_(module.weight, a=SLOPE)
        assert self.head.bias is not None
        self.head.bias[0] = BACKGROUND_LEAD
        for parameter in self.head.parameters():  # a block's pixels start out alike, or self-training checkers them
            parameter.copy_(parameter[:: self.block**2].repeat_interleave(self.block**2, 0))

    def logits_and_features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.encode_and_decode(self.fold(image))
        return self.unfold(logits), features

    def forward(self, image: Tensor) -> Tensor:
        return self.logits_and_features(image)[0]


class _Up(nn.Module):
    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(coarse, fine, 2, stride=2, bias=False)
        self.level = _level(2 * fine, fine)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.level(torch.cat([skip, self.up(features)], 1))


def _level(in_channels: int, width: int) -> nn.Module:
    return TwoConv(
        2, in_channels, width, ("leakyrelu", {"negative_slope": SLOPE, "inplace": True}), "batch", False, 0.0
    )
