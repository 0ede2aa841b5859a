from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..runtime.devices import channels_last, has_onednn
from .encoder_decoder import EncoderDecoder


class VNet(EncoderDecoder):
    """The V-Net of the left-atrium literature: 3x3x3 kernels, batch norm and additive skips, 9.4M parameters.

    MONAI's `VNet` is a different network, with 5x5x5 kernels and five times the parameters.

    Args:
        folded: fold each 2x2x2 block of voxels into channels in place of the full-resolution level, and unfold eight
            logits a class at the end. That level holds few parameters, but is the costliest.
        dropout: the share of channels dropped at the bottom and before the last layer.

    Sizes must be multiples of 16 with the default five levels.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 2,
        widths: Sequence[int] = (16, 32, 64, 128, 256),
        depths: Sequence[int] = (1, 2, 3, 3, 3),
        folded: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.folded = folded
        if folded:
            widths, depths, in_channels, out_channels = widths[1:], depths[1:], in_channels * 8, out_channels * 8
        self.encoder = nn.ModuleList([_level(in_channels, widths[0], depths[0])])
        self.decoder = nn.ModuleList()
        for fine, coarse, fine_depth, coarse_depth in zip(widths, widths[1:], depths, depths[1:], strict=False):
            down = _unit(nn.Conv3d(fine, coarse, 2, stride=2, bias=False))
            self.encoder.append(nn.Sequential(down, _level(coarse, coarse, coarse_depth)))
            self.decoder.insert(0, _Up(coarse, fine, fine_depth))
        self.dropout = nn.Dropout3d(dropout)
        self.head = (_FoldedHead if folded else nn.Conv3d)(widths[0], out_channels, 1)

    def logits_and_features(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.encode_and_decode(fold(image) if self.folded else image)
        return unfold(logits) if self.folded else logits, features

    def forward(self, image: Tensor) -> Tensor:
        return self.logits_and_features(image)[0]


def fold(volume: Tensor) -> Tensor:
    """(B, C, X, Y, Z) to (B, 8C, X/2, Y/2, Z/2), stored channels last."""
    batch, channels, x, y, z = volume.shape
    blocks = volume.reshape(batch, channels, x // 2, 2, y // 2, 2, z // 2, 2).permute(0, 2, 4, 6, 1, 3, 5, 7)
    return blocks.reshape(batch, x // 2, y // 2, z // 2, channels * 8).permute(0, 4, 1, 2, 3)


def unfold(volume: Tensor) -> Tensor:
    """From channels last, so that the gradient goes back in that order too."""
    batch, channels, x, y, z = volume.shape
    blocks = volume.permute(0, 2, 3, 4, 1).reshape(batch, x, y, z, channels // 8, 2, 2, 2)
    blocks = blocks.permute(0, 4, 1, 5, 2, 6, 3, 7)
    return blocks.reshape(batch, channels // 8, x * 2, y * 2, z * 2)


class _FoldedHead(nn.Conv3d):
    @torch.no_grad()
    def reset_parameters(self) -> None:
        """A block's eight voxels start out alike. Else some lag, and self-training makes a checkerboard of them."""
        super().reset_parameters()
        for parameter in self.parameters():
            parameter.copy_(parameter[::8].repeat_interleave(8, 0))


class _Convolution(nn.Conv3d):
    """3x3x3, by whichever route is right and fast on this device."""

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  (TorchScript passes over this test only if it stands alone)
            if input.is_cpu and not has_onednn():
                return _by_slices(input, self.weight, self.bias)
        if input.shape[2] < 3 and input.is_cpu:
            # oneDNN's bfloat16 weight gradient is garbage when it pads a first axis that is shorter than the kernel.
            padded = functional.pad(input, (0, 0, 0, 0, 1, 1))
            return functional.conv3d(padded, self.weight, self.bias, padding=(0, 1, 1))
        if self.in_channels < 8 and input.is_cuda and torch.is_autocast_enabled():
            # cuDNN has no tensor-core kernel for so few channels, and would leave channels-last order.
            return functional.conv3d(_eight_channels(input), _eight_channels(self.weight), self.bias, padding=1)
        return functional.conv3d(input, self.weight, self.bias, padding=1)


def _by_slices(volume: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """One 2D convolution for all three planes of the kernel. Without oneDNN that takes a third of a 3D one's time."""
    planes = channels_last(kernel.permute(2, 0, 1, 3, 4).flatten(0, 1))
    slices = functional.conv2d(channels_last(volume.transpose(1, 2).flatten(0, 1)), planes, padding=1)
    for_next, own, for_last = slices.movedim(1, -1).unflatten(0, (len(volume), -1)).chunk(3, -1)
    result = own.clone() if bias is None else own + bias
    result[:, 1:] += for_next[:, :-1]
    result[:, :-1] += for_last[:, 1:]
    return result.movedim(-1, 1)


def _eight_channels(tensor: Tensor) -> Tensor:
    return functional.pad(tensor.movedim(1, -1), (0, 8 - tensor.shape[1])).movedim(-1, 1)


class _Up(nn.Module):
    def __init__(self, coarse: int, fine: int, depth: int) -> None:
        super().__init__()
        self.up = _unit(nn.ConvTranspose3d(coarse, fine, 2, stride=2, bias=False))
        self.level = _level(fine, fine, depth)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.level(self.up(features) + skip)


def _level(in_channels: int, width: int, depth: int) -> nn.Sequential:
    inputs = [in_channels] + [width] * (depth - 1)
    return nn.Sequential(*(_unit(_Convolution(channels, width, 3, padding=1, bias=False)) for channels in inputs))


def _unit(convolution: nn.Conv3d | nn.ConvTranspose3d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm3d(convolution.out_channels), nn.ReLU(inplace=True))
